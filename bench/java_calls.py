"""Measures what Java adds to a call on direct buffers, beside the same call from C."""

import statistics
import subprocess
import tempfile
from pathlib import Path

import onnx

import stickle

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
CALLS, BLOCKS, TURNS = 50_000, 20, 5


def make_sums(inputs: int, outputs: int) -> onnx.ModelProto:
    """A model that does next to nothing, so that its tensors are all that costs."""
    names = [f"x{index}" for index in range(inputs)]
    results = [f"y{index}" for index in range(outputs)]
    parameters = ", ".join(f"float[1,8] {name}" for name in names)
    nodes = "\n".join(f"{y} = Sum({', '.join(names[i:])})" for i, y in enumerate(results))
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(
        f"{header} sums ({parameters}) => ({', '.join(results)}) {{ {nodes} }}"
    )


def time_blocks(*command: str | Path) -> list[float]:
    """Microseconds a call in each of the later blocks, by which the JIT has done its work."""
    printed = subprocess.check_output([*command, str(CALLS), str(BLOCKS)], text=True)
    return [float(nanoseconds) / 1000 for nanoseconds in printed.split()[BLOCKS // 2 :]]


def main(folder: Path) -> None:
    jar, library, from_c = BUILD / "java/stickle.jar", folder / "model.so", folder / "c_calls"
    flags = [f"-I{HERE.parent}/runtime/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.check_call(
        ["clang-22", "-O2", HERE / "c_calls.c", *flags, "-lstickle", "-o", from_c]
    )
    subprocess.check_call(["javac", "-cp", jar, "-d", folder, HERE / "JavaCalls.java"])

    print("| Inputs | Outputs | From C, µs | From Java, µs | Added, µs |\n|---|---|---|---|---|")
    for inputs, outputs in (1, 1), (4, 2), (16, 4):
        onnx.save(make_sums(inputs, outputs), folder / "model.onnx")
        stickle.compile(folder / "model.onnx", output=library)
        # They take turns, so that a change in the machine's load reaches both.
        c_blocks, java_blocks = [], []
        for _ in range(TURNS):
            c_blocks += time_blocks(from_c, library)
            java_blocks += time_blocks("java", "-cp", f"{jar}:{folder}", "JavaCalls", library)
        c, java = statistics.median(c_blocks), statistics.median(java_blocks)
        print(f"| {inputs} | {outputs} | {c:.2f} | {java:.2f} | {java - c:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
