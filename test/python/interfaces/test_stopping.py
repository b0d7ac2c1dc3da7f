"""Ending a call early, and giving back the memory that a call left."""

import copy
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import stickle
from oracle import compile_model, parse

# More turns than any test could wait for.
ENDLESS = np.array(1 << 60)
BODIES = {
    "kernels": ("float[64]", "next = Cos(now)", np.zeros(64, np.float32)),
    "scalars": ("int64", "square = Mul(now, now)  next = Add(square, i)", np.array(0)),
}


def looping(body="kernels"):
    kind, step, start = BODIES[body]
    model = parse(
        f"""(int64 turns, {kind} x) => ({kind} y) {{
          y = Loop(turns, , x) <body = g(int64 i, bool go, {kind} now) => (bool on, {kind} next) {{
            on = Identity(go)  {step} }}> }}"""
    )
    return model, {"x": start, "turns": ENDLESS}


def assert_works_afterwards(session, model, feed, options=None):
    feed = feed | {"turns": np.array(3)}
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    np.testing.assert_allclose(session.run(None, feed, options), expected, rtol=1e-6)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("module", [stickle, onnxruntime])
def test_terminate_stops_a_call_in_another_thread(body, module):
    model, feed = looping(body)
    session, options = stickle.InferenceSession(model.SerializeToString()), module.RunOptions()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.run, None, feed, options)
        with pytest.raises(TimeoutError):
            call.result(0.1)
        options.terminate = True
        with pytest.raises(stickle.Error, match="stopped"):
            call.result()
    with pytest.raises(stickle.Error, match="stopped"):
        session.run(None, feed | {"turns": np.array(1)}, options)
    options.terminate = False
    assert_works_afterwards(session, model, feed, options)


def test_a_copy_of_the_options_stops_only_its_own_calls():
    template = stickle.RunOptions()
    template.terminate = False
    copy.copy(template).terminate = True
    assert not template.terminate


@pytest.fixture
def send():
    """Has a signal arrive, with a handler, once the test's call is under way."""
    before = signal.getsignal(signal.SIGINT)

    def start(handler):
        signal.signal(signal.SIGINT, handler)
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()

    yield start
    signal.signal(signal.SIGINT, before)


def test_control_c_stops_a_call(send):
    model, feed = looping()
    session = stickle.InferenceSession(model.SerializeToString())
    send(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        session.run(None, feed)
    assert_works_afterwards(session, model, feed)


def test_a_handler_that_raises_nothing_runs_during_the_call(send):
    model, feed = looping()
    session, options = stickle.InferenceSession(model.SerializeToString()), stickle.RunOptions()
    send(lambda *_: setattr(options, "terminate", True))
    with pytest.raises(stickle.Error, match="stopped"):
        session.run(None, feed, options)


def test_a_stopped_call_leaves_its_session_as_it_was(send):
    session = compile_model(looping()[0], state={"x": "y"}).session()
    session.run({"turns": 1})
    send(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        session.run({"turns": ENDLESS})
    saved = session.save()
    session.reset()
    session.run({"turns": 1})
    assert session.save() == saved


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def assert_memory_returns(way):
    graph = """(float[N,1] x) => (y) {
      t = Transpose(x)  outer = Add(x, t)  sums = CumSum(outer, axis)  y = ReduceMax(sums) }"""
    model = parse(graph, axis=np.array(0))
    session, options = stickle.InferenceSession(model.SerializeToString()), stickle.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    small, huge = ({"x": np.ones((rows, 1), np.float32)} for rows in (4, 4096))
    before = resident_bytes()
    assert session.run(None, huge) == [8192]
    assert resident_bytes() > before + (50 << 20)
    if way == "trim":
        session.trim()
    else:
        session.run(None, small, options)
    assert resident_bytes() < before + (10 << 20)
    assert session.run(None, small) == [8]


@pytest.mark.parametrize("way", ["trim", "run options"])
def test_a_huge_call_need_not_keep_its_memory(way):
    """In a new process, since this one may serve the call from memory that other tests freed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(assert_memory_returns, way).result()
