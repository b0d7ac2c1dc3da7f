"""Downloads published ONNX models that are slow to compile, for costs.py.

They have dynamic sizes and many different layers: RapidOCR's three, a Piper voice and Kokoro.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from sweep_graphs import Array

# For each of RapidOCR's models, a part of its file's name and the shape of an image.
OCR_SHAPES = {"det": (1, 3, 480, 640), "cls": (1, 3, 48, 192), "rec": (1, 3, 48, 320)}
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"


def save(folder: Path, model: Path | str, inputs: dict[str, Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/published")
    folder, random = parser.parse_args().folder, np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as package:
        install = ["install", "--quiet", "--no-deps", "--target", package, "rapidocr"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        for part, shape in OCR_SHAPES.items():
            (model,) = Path(package).rglob(f"*_{part}_*.onnx")
            save(folder / f"rapidocr_{part}", model, {"x": random.standard_normal(shape, "f")})

    phonemes = random.integers(1, 100, (1, 20))
    # The first and the last scale are those of the noise.
    settings = {"input_lengths": np.array([20]), "scales": np.array([0, 1, 0], "f")}
    save(folder / "piper", hf_hub_download(*PIPER), {"input": phonemes, **settings})
    settings = {"style": random.standard_normal((1, 256), "f") / 8, "speed": np.ones(1, "f")}
    save(folder / "kokoro", hf_hub_download(*KOKORO), {"input_ids": phonemes, **settings})


if __name__ == "__main__":
    main()
