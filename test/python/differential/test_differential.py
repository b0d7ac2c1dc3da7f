"""Random graphs give what ONNX's evaluators agree on, and awkward ones stay within their bounds.

This guards against wrong fusions, folds and layout changes. For a long run:

    pytest test/python/differential/test_differential.py --seeds 0:5000
"""

import pytest

from differential import draw
from differential.bounds import compare_with_bounds
from differential.graph import Case, Graph
from differential.growth import draw_awkward, draw_in_child
from differential.shrink import compare_with_oracles, find_fault, report, shrink


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, last = map(int, metafunc.config.getoption("seeds").split(":"))
        metafunc.parametrize("seed", range(first, last))


def check_seed(draw_case, compare, seed, config, folder):
    case = draw_in_child(draw_case, seed, config.getoption("precision"))
    if case is None:
        pytest.skip("ONNX Runtime crashed while the graph was drawn")
    if fault := find_fault(case, compare):
        report(*shrink(case, fault, compare), folder)


def test_random_graph(seed, pytestconfig, tmp_path):
    check_seed(draw, compare_with_oracles, seed, pytestconfig, tmp_path)


def test_awkward_graph(seed, pytestconfig, tmp_path):
    check_seed(draw_awkward, compare_with_bounds, seed, pytestconfig, tmp_path)


def test_a_wrong_result_is_found_and_reduced_to_its_node():
    g = Graph(0)
    x = g.op("Relu", g.input([3, 4]))
    culprit = g.op("Mul", g.op("Neg", x), x)
    case = Case(g.setting, [x, culprit])
    assert find_fault(case) is None
    culprit.arrays = [array + 1 for array in culprit.arrays]
    smallest, fault = shrink(case, find_fault(case))
    assert "output 0" in fault
    assert smallest.computed == [culprit]
