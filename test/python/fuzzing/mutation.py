"""Damages ONNX's node tests in ways that still parse, so that the operators see the damage."""

import random
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

NUMBERS = [0, 0, 1, 1, -1, -1, 2, 3, -2, 5, -7, 64, 2**31 - 1, 2**40, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 0.5, 3.0, 1e30, 1e-30, float("inf"), float("nan")]


def node_test_models():
    with warnings.catch_warnings(action="ignore"):
        return dict(sorted((case.name, case.model) for case in load_model_tests(kind="node")))


def change_list(rng, values, pool):
    match rng.randrange(4):
        case 0:
            values.append(rng.choice(pool))
        case 1 if values:
            del values[rng.randrange(len(values))]
        case _ if values:
            values[rng.randrange(len(values))] = rng.choice(pool)


def change_attribute(rng, model, node):
    """Changes an attribute that the node has, or gives it another of its operator's."""
    if onnx.defs.has(node.op_type, node.domain) and rng.random() < 0.5:
        for name, schema in onnx.defs.get_schema(node.op_type, node.domain).attributes.items():
            if rng.random() < 0.3:
                node.attribute.add(name=name, type=int(schema.type))
    if node.attribute:
        attribute = rng.choice(node.attribute)
        attribute.i, attribute.f = rng.choice(NUMBERS), rng.choice(REALS)
        change_list(rng, attribute.ints, NUMBERS)


def change_wiring(rng, model, node):
    names = ["", *(value.name for value in model.graph.input)]
    change_list(
        rng, *rng.choice([(node.input, names), (node.input, names), (node.output, ["", "z"])])
    )


def change_input(rng, model, node):
    if not model.graph.input:
        return
    tensor = rng.choice(model.graph.input).type.tensor_type
    dims = tensor.shape.dim
    match rng.randrange(5):
        case 0:
            tensor.elem_type = rng.randrange(1, 29)
        case 1:
            dims.add(dim_value=rng.choice([0, 1, 2]))
        case 2 if dims:
            del dims[rng.randrange(len(dims)) :]
        case 3 if dims:
            rng.choice(dims).dim_param = rng.choice("MN")
        case 4 if dims:
            rng.choice(dims).dim_value = rng.choice(NUMBERS)


def make_constant(rng, model, node):
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value for dim in tensor.shape.dim]
        is_small = all(0 <= size < 9 for size in shape) and len(shape) < 3
        if is_small and tensor.elem_type in (1, 6, 7, 9) and rng.random() < 0.6:
            pool = REALS if tensor.elem_type == 1 else NUMBERS
            array = np.array(rng.choices(pool, k=int(np.prod(shape)))).reshape(shape)
            array = array.astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))


def change_opset(rng, model, node):
    model.opset_import[0].version = rng.randrange(1, 30)


CHANGES = [change_attribute, change_input, change_input, make_constant, change_wiring, change_opset]


def write_damaged_models(folder, count, seed):
    rng = random.Random(seed)
    by_operator = {}
    for model in node_test_models().values():
        if len(model.graph.node) == 1:
            by_operator.setdefault(model.graph.node[0].op_type, []).append(model)
    families = list(by_operator.values())
    for number in range(count):
        model = onnx.ModelProto()
        model.CopyFrom(rng.choice(rng.choice(families)))
        node = model.graph.node[0]
        for change in rng.choices(CHANGES, k=rng.randint(1, 4)):
            change(rng, model, node)
        Path(folder, f"{number}.{node.op_type}.onnx").write_bytes(model.SerializeToString())
