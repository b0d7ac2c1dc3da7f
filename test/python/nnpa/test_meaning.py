"""The accelerator rounds each step, but no rewrite for it drops a part of the formula."""

import numpy as np
import pytest

from mlir_input.program import compile_text
from oracle import compile_model, parse

from .offloading import reasons_for_cpu

OFFLOAD = {"nnpa": "z16", "placement": "all"}


def run(nodes, x, **constants):
    """The result, and the operators that stay on the CPU."""
    constants = {name: np.float32(value) for name, value in constants.items()}
    model = parse(f"(float[N,{len(x)}] x) => (y) {{ {nodes} }}", **constants)
    compiled = compile_model(model, **OFFLOAD)
    return compiled.run([np.float32([x, x])])[0][1], set(reasons_for_cpu(compiled))


@pytest.mark.parametrize("operator", ["Max", "Add"])
@pytest.mark.parametrize("count", [1, 3, 3000])
def test_an_epsilon_below_the_range_survives(operator, count):
    epsilon = np.linspace(1e-12, 2e-12, count)
    y, on_cpu = run(f"y = {operator}(x, epsilon)", np.zeros(max(count, 3)), epsilon=epsilon)
    np.testing.assert_allclose(y, np.broadcast_to(epsilon, y.shape), rtol=1e-6)
    assert on_cpu == {operator}


def test_a_bias_with_a_tiny_element_and_a_distant_bound_are_offloaded():
    y, on_cpu = run("s = Add(x, b)  y = Max(s, low)", [1, 2], b=[1e-12, 3], low=-1e30)
    assert (list(y), on_cpu) == ([1, 5], set())


def test_an_epsilon_is_not_added_to_the_shift_before_it():
    nodes = "r = Relu(x)  s = Add(r, shift)  y = Add(s, epsilon)"
    y, on_cpu = run(nodes, [3, 5], shift=[-3, -5], epsilon=[1e-6, 2e-6])
    np.testing.assert_allclose(y, [1e-6, 2e-6], rtol=1e-3)
    assert not on_cpu


def test_a_difference_of_equal_numbers_stays_zero_when_scaled():
    mean, scale = np.linspace(1, 900, 50), np.linspace(0.3, 7, 50)
    y, on_cpu = run("d = Sub(x, mean)  y = Mul(d, scale)", mean, mean=mean, scale=scale)
    assert (np.count_nonzero(y), on_cpu) == (0, set())


def test_rounding_by_a_large_constant():
    x = [0.5, 1.5, -2.25, 7.75]
    y, _ = run("s = Add(x, magic)  y = Sub(s, magic)", x, magic=1.5 * 2**23)
    np.testing.assert_array_equal(y, np.round(x))


def run_body(body, x):
    kind = f"tensor<{len(x)}xf32>"
    text = f"""func.func @main(%x: {kind}) -> {kind} {{
      %y = linalg.map ins(%x : {kind}) outs(%x : {kind}) (%a: f32, %old: f32) {{
        {body}  linalg.yield %r : f32 }}
      return %y : {kind} }}"""
    compiled = compile_text(text, **OFFLOAD)
    return compiled.run([np.float32(x)])[0], set(reasons_for_cpu(compiled))


def test_the_logarithm_of_one_plus_a_small_number():
    x = np.concatenate([np.geomspace(1e-8, 1e8, 200), -np.geomspace(1e-8, 0.5, 100), [0]])
    y, on_cpu = run_body("%r = math.log1p %a : f32", x)
    np.testing.assert_allclose(y, np.log1p(x), rtol=4e-3)
    assert not on_cpu


def test_what_a_narrower_type_drops():
    body = """%t = arith.truncf %a : f32 to bf16  %w = arith.extf %t : bf16 to f32
        %r = arith.subf %a, %w : f32"""
    assert list(run_body(body, [257, 513, 3])[0]) == [1, 1, 0]
