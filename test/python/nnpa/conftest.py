"""Repeats each call of a model in these tests on zDNN 1.0.1, without compiling it again."""

import contextlib
import copy
import ctypes
import os
import threading
import weakref

import pytest

import stickle
from interfaces.commands import BUILD
from oracle import assert_matches

SETTINGS = "STICKLE_SIM_MACHINE", "STICKLE_SIM_ZDNN"
NEEDS_NEWER = "zDNN 1.1.1 or later for"


@contextlib.contextmanager
def simulating():
    simulator = ctypes.CDLL(BUILD / "lib/libzdnn-sim.so")

    def change(**settings):
        for name, value in settings.items():
            patch.setenv(f"STICKLE_SIM_{name.upper()}", value)
        simulator.zdnn_init()

    try:
        with pytest.MonkeyPatch.context() as patch:
            yield change
    finally:
        simulator.zdnn_init()


@pytest.fixture
def simulate():
    """Changes the simulator's `machine` or its `zdnn`, in this process and in its children."""
    with simulating() as change:
        yield change


@pytest.fixture(autouse=True)
def _on_both_releases(monkeypatch, simulate):
    """A test that chooses its own machine or release, or that uses threads, is left alone."""
    run, copies = stickle.Model.run, weakref.WeakKeyDictionary()

    def run_on_old_release(model, inputs):
        """Gives None for a model that is refused there."""
        with simulating() as change:
            change(zdnn="1.0.1")
            try:
                # A library binds zDNN's functions when it loads, and a copy loads anew.
                if model not in copies:
                    copies[model] = copy.copy(model)
            except stickle.Error as error:
                if NEEDS_NEWER not in str(error):
                    raise
                return None
            outputs = run(copies[model], inputs)
        return None if NEEDS_NEWER in (outputs.fallback_reason or "") else outputs

    def run_on_both(model, inputs):
        outputs, level = run(model, inputs), model.inspect()["nnpa"]
        is_chosen = any(os.environ.get(name) for name in SETTINGS)
        if level == "off" or is_chosen or threading.current_thread() != threading.main_thread():
            return outputs
        old = run_on_old_release(model, inputs)
        assert old is not None or level == "z17"
        if old is not None:
            # That release knows only the z16's limits, so it may split a z17's sums.
            assert_matches(old, outputs, 4e-3 if level == "z17" else 0)
        return outputs

    simulate(zdnn="")
    monkeypatch.setattr(stickle.Model, "run", run_on_both)
