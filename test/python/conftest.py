"""Fixtures and markers for all Python tests."""

import os
from pathlib import Path

import numpy as np
import pytest

from stickle._compiler import EXECUTABLE

# Clang and LLVM's other tools, as they came with the MLIR of this build.
os.environ["PATH"] = f"{EXECUTABLE.parents[1] / 'llvm-tools'}:{os.environ['PATH']}"


def pytest_addoption(parser):
    parser.addoption("--seeds", default="0:40", help="FIRST:END, the random graphs to test")
    parser.addoption("--precision", help="what the random graphs are compiled with")
    parser.addoption("--fuzz-minutes", type=int, help="how long each fuzzer runs")


def pytest_collectstart():
    """For the random numbers that a file draws as it is imported."""
    np.random.seed(0)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """For those of a fixture that several tests share, which is made before `_seed` runs."""
    np.random.seed(0)


@pytest.fixture(autouse=True)
def _seed():
    """Gives each test the same random numbers, whichever tests ran before it."""
    np.random.seed(0)


@pytest.fixture(scope="session")
def test_data():
    """The folder of other projects' models and recorded vectors, which is not distributed."""
    if "STICKLE_TEST_DATA" not in os.environ:
        pytest.skip("STICKLE_TEST_DATA is not set")
    return Path(os.environ["STICKLE_TEST_DATA"])
