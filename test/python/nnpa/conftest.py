"""Lets these tests run on any release of zDNN, as in `STICKLE_SIM_ZDNN=1.0.1 pytest nnpa`."""

import ctypes
import os

import pytest

import stickle
from interfaces.commands import BUILD

ON_OLD_RELEASE = os.environ.get("STICKLE_SIM_ZDNN") == "1.0.1"
NEEDS_NEWER = "it needs a function that zDNN 1.0.1 lacks"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except stickle.Error as error:
        if ON_OLD_RELEASE and "zDNN 1.1.1 or later for" in str(error):
            pytest.skip(NEEDS_NEWER)
        raise


@pytest.fixture
def simulate():
    """Changes the simulator's `machine` or its `zdnn`, in this process and in its children."""
    simulator = ctypes.CDLL(BUILD / "lib/libzdnn-sim.so")
    with pytest.MonkeyPatch.context() as patch:

        def change(**settings):
            for name, value in settings.items():
                patch.setenv(f"STICKLE_SIM_{name.upper()}", value)
            simulator.zdnn_init()

        yield change
    simulator.zdnn_init()


@pytest.fixture(scope="session")
def newer_zdnn():
    """For a test that a refusal would not end, since its library falls back or is in a child."""
    if ON_OLD_RELEASE:
        pytest.skip(NEEDS_NEWER)
