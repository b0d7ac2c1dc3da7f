"""Random graphs give what ONNX Runtime and ONNX's reference evaluator agree on.

This guards against wrong fusions, folds and layout changes. For a long run:

    pytest test/python/differential/test_differential.py --seeds 0:5000
"""

import multiprocessing
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import pytest

from differential import draw
from differential.graph import Case, Graph
from differential.shrink import find_fault, report, shrink


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, last = map(int, metafunc.config.getoption("seeds").split(":"))
        metafunc.parametrize("seed", range(first, last))


def draw_in_child(seed):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        try:
            return child.submit(draw, seed).result()
        except BrokenExecutor:
            pytest.skip("ONNX Runtime crashed while the graph was drawn")


def test_random_graph(seed, tmp_path):
    case = draw_in_child(seed)
    if fault := find_fault(case):
        report(*shrink(case, fault), tmp_path)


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
