"""Element-by-element comparisons, and refusals, for single operators."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import stickle
from oracle import compile_model, parse, run_reference


def type_name(dtype):
    """As ONNX's text syntax spells it."""
    return TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(np.dtype(dtype))).lower()


def model_of(nodes, inputs, opset=29, outputs="y", dynamic=True, **constants):
    """A model whose inputs are like these arrays, with unknown sizes if it is `dynamic`."""

    def declare(name, array):
        sizes = ",".join("?" if dynamic else str(size) for size in array.shape)
        return type_name(array.dtype) + (f"[{sizes}] " if sizes else " ") + name

    ports = ", ".join(declare(*entry) for entry in inputs.items())
    return parse(f"({ports}) => ({outputs}) {{ {nodes} }}", opset, **constants)


def assert_close(actual, expected, rtol=0, atol=0):
    """Without a tolerance, the signs of zeros count too."""
    for ours, theirs in zip(actual, map(np.asarray, expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if "float" not in ours.dtype.name:
            np.testing.assert_array_equal(ours, theirs)
            continue
        ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        np.testing.assert_allclose(ours, theirs, rtol, atol)
        if rtol == atol == 0:
            np.testing.assert_array_equal(*(np.signbit(y[theirs == 0]) for y in (ours, theirs)))


def agree(nodes, *input_sets, rtol=0, atol=0, **options):
    """Compares with the reference evaluator."""
    model = model_of(nodes, input_sets[0], **options)
    compiled = compile_model(model)
    for inputs in input_sets:
        assert_close(compiled.run(inputs), run_reference(model, inputs), rtol, atol)


def run(nodes, inputs, **options):
    return compile_model(model_of(nodes, inputs, **options)).run(inputs)


def refused(message, nodes, inputs, **options):
    with pytest.raises(stickle.Error, match=message):
        run(nodes, inputs, **options)
