"""A ReLU with an upper bound is one call of zDNN, or none after a convolution."""

import re

import numpy as np
import pytest

from emulated import run_emulated
from interfaces.commands import BUILD
from oracle import assert_matches, compile_model, parse, random, run_onnxruntime

from .offloading import check_offloaded, emit_zhigh, rounded

BOUNDS = {"zero": 0, "six": 6, "half": 0.5, "minus": -1, "huge": 3e38}
BOUNDS = {name: np.float32(bound) for name, bound in BOUNDS.items()}


def calls_of(model):
    return re.findall(r'"zhigh\.(Relu|Min|Max|Conv2D)"', emit_zhigh(model))


@pytest.mark.parametrize(
    ("nodes", "calls"),
    [
        ("y = Clip(x, zero, six)", ["Relu"]),
        ("r = Relu(x)  y = Min(half, r)", ["Relu"]),
        ("m = Min(x, six)  y = Relu(m)", ["Relu"]),
        ("c = Clip(x, zero, half)  y = Clip(c, zero, six)", ["Relu", "Relu"]),
        ("c = Clip(x, zero, half)  y = Min(c, six)", ["Relu", "Min"]),
        # To zDNN, a clipping value of zero means none.
        ("y = Clip(x, zero, zero)", ["Relu", "Min"]),
        ("r = Relu(x)  y = Min(r, minus)", ["Relu", "Min"]),
        ("y = Clip(x, zero, huge)", ["Relu", "Min"]),
        ("y = Clip(x, minus, six)", ["Max", "Min"]),
    ],
)
def test_bounds_are_exact(nodes, calls):
    model = parse(f"(float[N,70] x) => (y) {{ {nodes} }}", **BOUNDS)
    x = rounded(random(33, 70) * 5)
    x[0, :6] = 0, 6, 0.5, -1, 2**30, -(2**30)
    check_offloaded(model, {"x": x}, tolerance=0)
    assert calls_of(model) == calls


def convolution(outputs, nodes):
    text = f"(float[1,3,6,6] x) => ({outputs}) {{ c = Conv(x, w, b)  {nodes} }}"
    return parse(text, w=random(5, 3, 3, 3), b=random(5), **BOUNDS)


@pytest.mark.parametrize(
    ("outputs", "nodes", "calls"),
    [
        ("y", "y = Clip(c, zero, six)", ["Conv2D"]),
        ("y", "r = Relu(c)  y = Min(r, six)", ["Conv2D"]),
        ("y, c", "y = Clip(c, zero, six)", ["Conv2D", "Relu"]),
        ("y", "y = HardSigmoid(c)", ["Conv2D", "Relu"]),
    ],
)
def test_a_convolution_clips_its_own_result(outputs, nodes, calls):
    model = convolution(outputs, nodes)
    check_offloaded(model, {"x": random(1, 3, 6, 6)})
    assert calls_of(model) == calls


def test_a_relu_that_others_read_stays_unclipped():
    model = convolution("y, r", "r = Relu(c)  y = Min(r, half)")
    check_offloaded(model, {"x": random(1, 3, 6, 6)})


def test_clipping_values_on_a_big_endian_machine(tmp_path):
    model = convolution("y, z", "y = Clip(c, zero, six)  z = Clip(y, zero, half)")
    library, x = tmp_path / "model.so", random(1, 3, 6, 6)
    compile_model(model, output=library, target="z15", nnpa="z16", placement="all")
    outputs = run_emulated(library, "z15", [x], BUILD / "lib/s390x/libzdnn-sim.so")
    assert_matches(outputs, run_onnxruntime(model, {"x": x}), 4e-3)
    assert [y.max() for y in outputs] == [6, 0.5]
