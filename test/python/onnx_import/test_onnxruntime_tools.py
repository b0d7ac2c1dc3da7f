"""Files that ONNX Runtime's own quantizers and optimizer write."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

import stickle
from oracle import check, parse, random, run_onnxruntime

GRAPH = """(float[N,4,6,6] x) => (float[N,5] y) {
    a = Conv<pads=[1, 1, 1, 1]>(x, filters, bias)
    b = Relu(a)
    c = Conv<pads=[1, 1, 1, 1], group=16>(b, taps)
    d = Add(b, c)
    e = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(d)
    rows = Reshape(e, shape)
    q = MatMul(rows, w)
    k = Transpose<perm=[0, 2, 1]>(q)
    scores = MatMul(q, k)
    shares = Softmax(scores)
    mixed = MatMul(shares, rows)
    flat = Flatten(mixed)
    y = Gemm<transB=1>(flat, last)
}"""
# A last-bit difference before a quantizer becomes a whole step after it.
TOLERANCE = 2e-2
# Without VNNI, ONNX Runtime's own sums saturate unless the weights have seven bits.
SEVEN_BITS = {"reduce_range": True}


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.samples = iter([{"x": random(8, 4, 6, 6)}])

    def get_next(self):
        return next(self.samples, None)


@pytest.fixture
def source(tmp_path):
    weights = {"filters": random(16, 4, 3, 3) / 6, "bias": random(16), "shape": [0, 16, 9]}
    weights |= {"taps": random(16, 1, 3, 3) / 3, "w": random(9, 8) / 20, "last": random(5, 144)}
    onnx.save(parse(GRAPH, **weights), tmp_path / "source.onnx")
    return tmp_path / "source.onnx"


def save_optimized(path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    options.log_severity_level = 4
    onnxruntime.InferenceSession(path, options)
    return path.with_name("optimized.onnx")


def compare(path, tolerance=TOLERANCE):
    check(path, {"x": random(7, 4, 6, 6)}, oracle=run_onnxruntime, tolerance=tolerance)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", QuantFormat)
def test_static_quantization(source, form, per_channel):
    path = source.with_name("quantized.onnx")
    options = {"activation_type": QuantType.QUInt8, "per_channel": per_channel} | SEVEN_BITS
    quantization.quantize_static(source, path, Samples(), form, **options)
    compare(path)
    if form == QuantFormat.QOperator:
        compare(save_optimized(path))


def test_dynamic_quantization(source):
    path = source.with_name("quantized.onnx")
    quantization.quantize_dynamic(source, path, weight_type=QuantType.QUInt8)
    compare(path)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantized_lstm(tmp_path, per_channel):
    graph = """(float[T,N,12] x) => (float[T,2,N,8] y) {
        y = LSTM<hidden_size=8, direction="bidirectional">(x, w, r, b)
    }"""
    model = parse(graph, w=random(2, 32, 12) / 4, r=random(2, 32, 8) / 3, b=random(2, 64))
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(model, path, per_channel=per_channel, **SEVEN_BITS)
    assert [node.op_type for node in onnx.load(path).graph.node] == ["DynamicQuantizeLSTM"]
    check(path, {"x": random(5, 3, 12)}, oracle=run_onnxruntime, tolerance=TOLERANCE)


@pytest.mark.parametrize("kind", [MatMulBnb4Quantizer.FP4, MatMulBnb4Quantizer.NF4])
def test_bitsandbytes_weights(kind):
    model = parse("(float[N,45] x) => (float[N,21] y) { y = MatMul(x, w) }", w=random(45, 21))
    quantizer = MatMulBnb4Quantizer(model, kind, block_size=16)
    quantizer.process()
    assert quantizer.model.model.graph.node[0].op_type == "MatMulBnb4"
    check(quantizer.model.model, {"x": random(3, 45)}, oracle=run_onnxruntime)


def test_weights_that_were_laid_out_for_one_cpu_are_refused_with_the_remedy():
    model = parse("(float[1,8,4,4] x) => (y) { y = com.microsoft.nchwc.ReorderInput(x) }")
    with pytest.raises(stickle.Error, match=r"(?s)nchwc.ReorderInput.*ORT_ENABLE_EXTENDED"):
        check(model, {"x": np.zeros((1, 8, 4, 4), np.float32)})
