"""IOBinding and OrtValue, against ONNX Runtime's."""

import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import stickle
from oracle import assert_matches, parse, random

f32 = np.float32


def where(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


@pytest.mark.parametrize("module", [stickle, onnxruntime])
def test_each_call_reads_and_writes_the_bound_memory(module, scorer):
    session, inputs = module.InferenceSession(scorer.onnx), scorer.inputs()
    binding, score = session.io_binding(), np.empty((5, 4), f32)
    binding.bind_input("amounts", *where(inputs["amounts"]))
    binding.bind_ortvalue_input("ids", module.OrtValue.ortvalue_from_numpy(inputs["ids"]))
    binding.bind_output("negated")
    binding.bind_output("score", "cpu", 0, onnx.TensorProto.FLOAT, (5, 4), score.ctypes.data)
    for _ in range(2):
        inputs["amounts"] += 1
        inputs["ids"] += 1
        session.run_with_iobinding(binding)
        assert_matches([score], scorer.expected(inputs)[:1])
        assert_matches(binding.copy_outputs_to_cpu()[::-1], scorer.expected(inputs))
    assert binding.get_outputs()[1].data_ptr() == score.ctypes.data


def test_values_are_described_as_onnx_runtimes_are(scorer):
    def observe(module):
        ids = module.OrtValue.ortvalue_from_shape_and_type([2], np.int64)
        ids.update_inplace(np.array([3, 4]))
        amounts = module.OrtValue.ortvalue_from_numpy(np.zeros((2, 3), f32), "cpu", 0)
        session, feed = module.InferenceSession(scorer.onnx), {"amounts": amounts, "ids": ids}
        facts = "shape", "data_type", "element_type", "device_name", "is_tensor", "has_value"
        return session.run(["negated"], feed)[0].tolist(), [
            (value.numpy().tolist(), [getattr(value, fact)() for fact in facts])
            for value in session.run_with_ort_values(None, feed)
        ]

    assert observe(stickle) == observe(onnxruntime)


def test_types_that_numpy_lacks():
    value = stickle.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.FLOAT8E4M3FN)
    assert value.numpy().dtype == ml_dtypes.float8_e4m3fn
    assert value.data_type() == "tensor(float8e4m3fn)"


@pytest.fixture
def binding():
    model = parse("(float[N,M] x) => (float[M,N] y) { y = Transpose(x) }")
    return stickle.InferenceSession(model.SerializeToString()).io_binding()


def transpose(binding, x, y):
    binding.bind_cpu_input("x", x)
    value = stickle.OrtValue.ortvalue_from_numpy(y)
    binding.bind_ortvalue_output("y", value)
    binding._session.run_with_iobinding(binding)
    return value.numpy()


def test_the_library_writes_straight_into_the_buffer(binding):
    x, y = random(300, 400), np.empty((400, 300), f32)
    [result] = binding._session._run(None, {"x": x}, None, {"y": y})
    assert result.ctypes.data == y.ctypes.data
    tracemalloc.start()
    transpose(binding, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    np.testing.assert_array_equal(y, x.T)


@pytest.mark.parametrize("module", [stickle, onnxruntime])
def test_the_address_of_a_strided_value_is_of_dense_elements(module, scorer):
    session, inputs = module.InferenceSession(scorer.onnx), scorer.inputs()
    value = module.OrtValue.ortvalue_from_numpy(np.asfortranarray(inputs["amounts"]))
    binding = session.io_binding()
    binding.bind_input("amounts", "cpu", 0, f32, value.shape(), value.data_ptr())
    binding.bind_cpu_input("ids", inputs["ids"])
    binding.bind_output("score")
    session.run_with_iobinding(binding)
    assert_matches(binding.copy_outputs_to_cpu(), scorer.expected(inputs)[:1])


def test_buffers_that_are_strided_empty_or_also_the_input(binding):
    x = random(5, 5)
    np.testing.assert_array_equal(transpose(binding, x, np.empty((5, 10), f32)[:, ::2]), x.T)
    assert transpose(binding, random(0, 5), np.empty((5, 0), f32)).shape == (5, 0)
    expected = x.T.copy()
    np.testing.assert_array_equal(transpose(binding, x, x), expected)


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (np.empty((3, 1), f32), r"'y' has shape \[3, 2] and needs 24 bytes"),
        (np.empty((2, 3), f32), r"'y' is \[3, 2], but its buffer is \[2, 3]"),
        (np.empty((3, 2), np.int32), r"but its buffer is tensor\(int32\)"),
        (np.broadcast_to(np.empty((3, 2), f32), (3, 2)), "read-only"),
    ],
)
def test_a_wrong_buffer_is_refused(binding, buffer, message):
    with pytest.raises(stickle.capi.onnxruntime_pybind11_state.InvalidArgument, match=message):
        transpose(binding, random(2, 3), buffer)


def test_other_mistakes_are_named(binding, scorer):
    for message, action in {
        "no input 'z'": lambda: binding.bind_cpu_input("z", random(1, 1)),
        "no output 'z'": lambda: binding.bind_output("z"),
        "no device 'cuda'": lambda: binding.bind_output("y", "cuda"),
        "address 0": lambda: binding.bind_input("x", "cpu", 0, f32, (1, 1), 0),
        "no output is bound": lambda: binding._session.run_with_iobinding(binding),
        "another session": lambda: stickle.InferenceSession(scorer.onnx).run_with_iobinding(
            binding
        ),
    }.items():
        with pytest.raises(stickle.Error, match=message):
            action()
