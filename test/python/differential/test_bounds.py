"""The bounds accept what rounding explains, and refuse a result that has lost its meaning."""

import numpy as np
import pytest

from differential.awkward import AwkwardGraph
from differential.bounds import assert_within, compare_with_bounds, find_bounds
from differential.graph import RUNS, Case, Setting
from differential.operands import reduce
from differential.shrink import find_fault, shrink


@pytest.fixture
def g():
    graph = AwkwardGraph(0)
    graph.setting, graph.opset, graph.max_elements = Setting(21), 21, 10**6
    return graph


def given(g, array):
    return g.given([np.float32(array)] * RUNS)


def accepts(g, value, result, precision=None):
    [interval] = find_bounds(Case(g.setting, [value]).with_precision(precision), 0)
    try:
        assert_within(np.broadcast_to(np.float32(result), value.shape), interval, value.name)
    except AssertionError:
        return False
    return True


def test_an_epsilon_survives(g):
    y = g.op("Log", g.op("Add", g.op("Sigmoid", given(g, [-200, -30])), 1e-6))
    assert accepts(g, y, np.log(1e-6))
    assert not accepts(g, y, [np.log(1e-6), -30])


def test_a_rounding_trick_survives(g):
    y = g.op("Sub", g.op("Add", g.op("Exp", given(g, [1])), 12582912.0), 12582912.0)
    assert [accepts(g, y, result) for result in (3, 2, np.e)] == [True, False, False]


def test_whole_numbers_cancel_exactly_unless_a_scale_is_folded(g):
    product = g.op("MatMul", given(g, [[1, 2]]), given(g, [[3], [-1]]))
    zero = g.op("Add", product, -1.0)
    assert not accepts(g, g.op("Add", zero, 1e-9), 0)
    scaled = g.op("Mul", zero, 0.1)
    assert accepts(g, scaled, 1e-8)
    assert not accepts(g, scaled, 1e-8, "strict")


def test_only_a_contraction_flushes(g):
    product = g.op("MatMul", given(g, [[1e-40]]), given(g, [[1]]))
    assert accepts(g, product, 0)
    assert not accepts(g, product, -1e-40)
    assert not accepts(g, product, 0, "strict")
    assert not accepts(g, g.op("Max", product, 1e-40), 0)


def test_a_long_sum_may_be_regrouped_but_must_not_drift(g):
    terms = np.full(10**6, 0.1, np.float32)
    y = reduce(g, "ReduceSum", given(g, terms), [0])
    assert accepts(g, y, terms.reshape(1000, 1000).cumsum(1)[:, -1].cumsum()[-1])
    assert not accepts(g, y, terms.cumsum()[-1])


@pytest.mark.parametrize("is_learned", [False, True])
def test_only_learned_filters_may_blur_a_hole(g, is_learned):
    mask = np.ones([1, 32, 5, 5])
    mask[..., :3, :3] = 0
    filters = np.random.standard_normal([2, 32, 3, 3]) if is_learned else np.ones([2, 32, 3, 3])
    y = g.op("Conv", given(g, mask), g.constant(filters, np.float32))
    hole = g.op("Slice", y, [0, 0], [1, 1], [2, 3])
    assert accepts(g, hole, 1e-5) == is_learned
    assert not accepts(g, hole, 1e-5, "strict")


def test_only_an_undecided_comparison_is_open(g):
    y = g.op("Greater", g.op("Exp", given(g, [1e-8, 1])), 1.0)
    assert accepts(g, y, [False, True])
    assert accepts(g, y, [True, True])
    assert not accepts(g, y, [True, False])


def test_a_far_leader_of_a_softmax_may_be_overtaken(g):
    coin = g.op("Cast", g.op("Greater", g.op("Exp", given(g, [1e-8, -1])), 1.0), to=1)
    y = g.op("Softmax", g.op("Add", g.op("Mul", coin, 1e4), given(g, [0, 5e3])))
    assert accepts(g, y, [0, 1])
    assert accepts(g, y, [1, 0])


def test_one_wrong_element_is_found_and_reduced_to_its_node(g):
    epsilons = g.constant(np.full(100, 1e-9), np.float32)
    culprit = g.op("Add", g.op("Relu", given(g, np.arange(100))), epsilons)
    case = Case(g.setting, [g.op("Sqrt", culprit)])
    assert find_fault(case, compare_with_bounds) is None

    def compare_without_an_epsilon(smaller):
        damaged = smaller.model()
        for tensor in damaged.graph.initializer:
            tensor.raw_data = bytes(4) + tensor.raw_data[4:]
        smaller.model = lambda: damaged
        compare_with_bounds(smaller)

    fault = find_fault(case, compare_without_an_epsilon)
    smallest, fault = shrink(case, fault, compare_without_an_epsilon)
    assert "1 of 100 are wrong" in fault
    assert smallest.computed == [culprit]
