"""Long and wide graphs give the right results, from code that grows no faster than they do.

bench/long_graphs.py has the graphs, and times their compiling.
"""

import numpy as np
import pytest

from long_graphs import GRAPHS, make_model
from oracle import check, parse, random
from stages import emit

# Past each count at which the compiler changes its way.
SIZE = 70


def draw_inputs(model):
    """Axes of one name get one size. The first is long, and some of the others are empty."""
    named, inputs = {}, {}
    for port in model.graph.input:
        shape = [
            axis.dim_value or named.setdefault(axis.dim_param, len(named) % 4 if named else 150)
            for axis in port.type.tensor_type.shape.dim
        ]
        inputs[port.name] = random(*shape)
    return inputs


@pytest.mark.parametrize("name", GRAPHS)
def test_results(name):
    model = make_model(name, SIZE)
    inputs = draw_inputs(model)
    if name == "split":
        inputs["x"] = random(3, 2 * SIZE)
    if name == "split_by_data":
        inputs["sizes"] = np.random.multinomial(len(inputs["x"]), [1 / SIZE] * SIZE)
    if name == "sum_of_unrelated_sizes":
        inputs = {port: random(150 if step % 9 == 8 else 1, 4) for step, port in enumerate(inputs)}
    check(model, inputs)


@pytest.mark.parametrize(
    "name",
    [name for name in GRAPHS if name.startswith("concat")]
    + ["chain_of_concats", "sum_of_unrelated_sizes"],
)
def test_code_grows_in_proportion(name, tmp_path):
    small, large = (
        emit(make_model(name, size), tmp_path, "llvm").read_text().count("\n")
        for size in (SIZE, 4 * SIZE)
    )
    assert large < 4.4 * small


@pytest.mark.parametrize(
    "name", ["concat_of_columns", "chain_of_concats", "split", "unrolled_loop"]
)
def test_equal_steps_share_kernels(name, tmp_path):
    kernels = emit(make_model(name, SIZE), tmp_path, "kernels").read_text()
    assert kernels.count("func.func private") <= 5


def test_a_concat_that_others_read_or_that_turns_stays_whole():
    graph = """(float[N,M] a, float[K,M] b, float[L,M] c) => (shared, long, turned, folded) {
        shared = Concat<axis=0>(a, b)
        middle = Concat<axis=0>(c, shared)
        long = Concat<axis=0>(b, middle, a, c)
        tall = Concat<axis=0>(b, a)
        turned = Concat<axis=1>(tall, shared)
        both = Concat<axis=0>(a, a)
        pairs = Reshape(both, two)
        other = Reshape(c, two)
        folded = Concat<axis=0>(pairs, other)
    }"""
    sizes = (1, 2, 3, 4), (3, 0, 1, 2)
    inputs = [{"a": random(n, m), "b": random(k, m), "c": random(i, m)} for n, k, i, m in sizes]
    check(parse(graph, two=[-1, 2]), *inputs)
