"""Models of one node, whose inputs are declared from examples.

model, feed = one_node("StringConcat", strings("a", "b"), strings("!"))
check(model, feed, oracle=run_onnxruntime)
"""

import numpy as np
import onnx
from onnx import helper

ML = "ai.onnx.ml"


def strings(*rows):
    return np.array(rows, object)


def type_of(example):
    """Every size is dynamic. A dict stands for a map of its first entry's types."""
    if isinstance(example, dict):
        key, value = next(iter(example.items()))
        codes = {str: onnx.TensorProto.STRING, int: onnx.TensorProto.INT64}
        held = helper.make_tensor_type_proto(codes.get(type(value), onnx.TensorProto.FLOAT), [])
        return helper.make_map_type_proto(codes[type(key)], held)
    code = helper.np_dtype_to_tensor_dtype(example.dtype)
    return helper.make_tensor_type_proto(code, [None] * example.ndim)


def model_of(nodes, feed, ml_opset=4):
    """The outputs are those of all the nodes."""
    inputs = [helper.make_value_info(name, type_of(value)) for name, value in feed.items()]
    outputs = [onnx.ValueInfoProto(name=name) for node in nodes for name in node.output]
    opsets = {"": 21, ML: ml_opset, "com.microsoft": 1}
    return helper.make_model(
        helper.make_graph(nodes, "test", inputs, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        ir_version=10,
    )


def one_node(op, *examples, results=1, ml_opset=4, **attributes):
    """Gives the model, and the examples by the names of its inputs: x0, x1 and so on."""
    feed = {f"x{place}": example for place, example in enumerate(examples)}
    domain, _, name = op.rpartition(".")
    outputs = [f"y{place}" for place in range(results)]
    node = helper.make_node(name, list(feed), outputs, domain=domain, **attributes)
    return model_of([node], feed, ml_opset), feed
