"""Whole models, as exporters write them, give ONNX Runtime's results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from nnpa.offloading import offloaded_share
from oracle import check, load_onnxruntime, parse, random, relative_error, run_onnxruntime
from samples import draw_inputs, dynamic_axes, read_inputs
from stickle._compiler import EXECUTABLE
from timing import SIXTEEN_BIT_TOLERANCES

ROOT = Path(__file__).parents[3]
ZOO = Path(os.environ.get("STICKLE_ZOO", ROOT / "build/zoo"))

ZOO_TOLERANCES = {
    "fraud_mlp": 1e-4,
    "fraud_lstm": 1e-4,
    "fraud_gru": 1e-4,
    "resnet50": 1e-4,
    "mobilenet_v2": 1e-4,
    "minilm": 1e-4,
    # A last-bit difference before a quantizer becomes a whole step after it.
    "minilm_int8": 2e-2,
    "bert_base": 1e-4,
    "vit_base": 1e-4,
    "distilgpt2": 1e-4,
}
FAMILIES = (
    *("convnext", "regnet", "swin", "deeplab", "segformer", "unet", "detr"),
    *("whisper", "wav2vec2", "hifigan", "t5", "llama", "deberta", "recommender", "unrolled_lstm"),
)
ARCHITECTURES = [f"{name}.{how}" for name in FAMILIES for how in ("torchscript", "dynamo")]
ARCHITECTURES += ["loop_rnn.dynamo", "yolo.torchscript", "vocos.torchscript"]
OTHER_SIZES = (
    {"batch": 1, "sequence": 1},
    {"batch": 3, "sequence": 17},
    {"batch": 7, "sequence": 50},
)


def export(script, folder, names):
    if not all((folder / name / "inputs.npz").exists() for name in names):
        subprocess.run([sys.executable, ROOT / "bench" / script, folder], check=True)
    return folder


@pytest.fixture(scope="session")
def zoo():
    return export("make_zoo.py", ZOO, ZOO_TOLERANCES)


@pytest.fixture(scope="session")
def architectures():
    return export("make_architectures.py", ZOO / "architectures", ARCHITECTURES)


def check_exported(folder, tolerance, **options):
    """Compares one library on the sample inputs, and at three more shapes if axes are dynamic."""
    is_dynamic = any(any(names) for names in dynamic_axes(folder).values())
    others = [draw_inputs(folder, sizes) for sizes in OTHER_SIZES if is_dynamic]
    session = load_onnxruntime(folder / "model.onnx")
    check(
        folder / "model.onnx",
        read_inputs(folder),
        *others,
        oracle=lambda _, inputs: session.run(None, inputs),
        tolerance=tolerance,
        **options,
    )
    # Random weights can bury the input under the biases, and then a match would show little.
    sample, redrawn = (
        session.run(None, i)[0] for i in (read_inputs(folder), draw_inputs(folder, {}))
    )
    assert relative_error(redrawn, sample) > 10 * tolerance, (
        "the output hardly depends on the input"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ZOO_TOLERANCES)
def test_zoo(zoo, name):
    check_exported(zoo / name, ZOO_TOLERANCES[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture(architectures, name):
    check_exported(architectures / name, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", SIXTEEN_BIT_TOLERANCES)
def test_zoo_in_sixteen_bits(zoo, name):
    # The fraud models' scores vary too little for the zoo's limit to show much.
    tolerance = 1e-4 if name.startswith("fraud") else SIXTEEN_BIT_TOLERANCES[name]
    check_exported(zoo / name, tolerance, precision="16bit")


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_architecture_in_sixteen_bits(architectures, name):
    check_exported(architectures / f"{name}.dynamo", 2e-3, precision="16bit")


@pytest.mark.slow
def test_fraud_mlp_on_the_simulator_is_close_to_the_cpu(zoo):
    folder = zoo / "fraud_mlp"
    cpu = stickle.compile(folder / "model.onnx")
    simulated = stickle.compile(folder / "model.onnx", nnpa="z16", placement="all")
    for batch in 1, 33, 256:
        inputs = draw_inputs(folder, {"batch": batch})
        error = relative_error(simulated.run(inputs)[0], cpu.run(inputs)[0])
        # DLFLOAT16 has ten significant bits, so agreement to float32 means the CPU did the work.
        assert 1e-6 < error <= 1e-2


@pytest.mark.parametrize(
    ("name", "input_name"),
    [
        ("ibm_gru_keras2onnx", "gru_2_input"),
        ("ibm_lstm_tf2onnx", "input"),
        ("ibm_lstm_loop_tf2onnx", "input"),
    ],
)
def test_trained_fraud_model(test_data, name, input_name):
    path = test_data / "models" / f"{name}.onnx"
    check(path, {input_name: random(7, 16, 220)}, oracle=run_onnxruntime, tolerance=1e-4)


@pytest.mark.parametrize(
    ("flags", "product", "weights_at"),
    [
        (["--nnpa=off"], r"cpu\.gemm ins\((.*?) :", 1),
        (["--nnpa=z16", "--placement=all"], r'"stickleZdnnMatMul" ins\((.*?) :', -2),
    ],
    ids=["packed", "stickified"],
)
def test_weights_are_laid_out_before_their_loop(tmp_path, flags, product, weights_at):
    # The loop of an LSTM would become the accelerator's own layer.
    graph = """(int64 turns, float[7,200] x) => (y) {
      y = Loop(turns, , x) <body = g(int64 i, bool go, float[7,200] now) => (bool on, next) {
        on = Identity(go)  a = MatMul(now, v)  b = Cos(a)  next = MatMul(b, w) }> }"""
    path = tmp_path / "loop.onnx"
    onnx.save(parse(graph, v=random(200, 160), w=random(160, 200)), path)
    command = [EXECUTABLE, "compile", path, *flags, "--emit=evaluate", "-o", "-"]
    text = subprocess.check_output(command, text=True)
    constants = dict(re.findall(r"^    (%\w+) = arith.constant .* tensor<(\w+)>$", text, re.M))
    in_loops = "\n".join(line for line in text.splitlines() if line.startswith(" " * 6))
    weights = [operands.split(", ")[weights_at] for operands in re.findall(product, in_loops)]
    assert len(weights) == 2
    for name in weights:
        # A constant of the function, and in panels or sticks rather than a matrix.
        assert constants[name].count("x") > 2


def test_the_loop_of_products_is_offloaded(test_data):
    path = test_data / "models/ibm_lstm_loop_tf2onnx.onnx"
    assert offloaded_share(stickle.compile(path, nnpa="z16")) >= 0.95


def test_magika(test_data):
    batches = [{"bytes": np.random.randint(0, 257, (n, 2048), np.int32)} for n in (1, 2, 5)]
    check(
        test_data / "models/magika_tf2onnx.onnx", *batches, oracle=run_onnxruntime, tolerance=1e-4
    )


def test_mnist_whose_weights_are_also_inputs(test_data):
    inputs = {"Input3": random(1, 1, 28, 28)}
    check(test_data / "models/mnist_cntk.onnx", inputs, oracle=run_onnxruntime, tolerance=1e-4)


def test_squeezenet_in_half_precision(test_data):
    path = test_data / "models/squeezenet_f16_caffe2.onnx"
    inputs = {"data_0": 50 * random(1, 3, 224, 224, dtype=np.float16)}
    # float16 has eleven significant bits, and engines differ in where they round to it.
    check(path, inputs, oracle=run_onnxruntime, tolerance=1e-2)


def test_an_xgboost_pipeline(test_data, tmp_path, monkeypatch):
    monkeypatch.setenv("STICKLE_CACHE_DIR", str(tmp_path))
    path = test_data / "models/xgboost_skl2onnx.onnx"
    ours, theirs = stickle.InferenceSession(path), load_onnxruntime(path)
    (port,) = theirs.get_inputs()
    feed = {port.name: 3 + 2 * random(200, port.shape[1])}
    (labels, scores), (expected_labels, expected_scores) = (
        s.run(None, feed) for s in (ours, theirs)
    )
    assert len(set(expected_labels)) > 1
    np.testing.assert_array_equal(labels, expected_labels)
    assert scores == [pytest.approx(row, abs=1e-5) for row in expected_scores]
