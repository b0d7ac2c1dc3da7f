"""What a session promises: to fail without harm, to be copied, and to keep to itself."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import stickle
from oracle import compile_model, random

from .streams import (
    STATE,
    ByHand,
    compile_stream,
    decoder_by_hand,
    follow,
    grouped_attention,
    grouped_tokens,
    lstm,
    stateful,
    tokens,
)


def test_a_call_of_the_model_starts_afresh(model):
    for batch in 2, 1, 1:
        follow(model, decoder_by_hand(batch), [tokens(4, batch)])


def test_reset_forgets_the_batch_too(begun):
    session, _ = begun
    session.reset()
    follow(session, decoder_by_hand(3), [tokens(2, 3), tokens(1, 3)])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (tokens(1, 2, pick=8), "index 8 is outside"),
        (tokens(500, 2, pick=8), "index 8 is outside"),
        (tokens(1, 3), r"input 'x' has size 3 on axis 0 .* expects 2.* input 'past.k'"),
        (tokens(1, 2) | {"x": random(2, 2, 1, 7)}, "input 'x' has shape"),
        (tokens(1, 2) | {"past.k": random(2, 2, 1, 8)}, "no input 'past.k'"),
    ],
)
def test_a_refused_call_changes_nothing(begun, inputs, message):
    session, oracle = begun
    before = session.save()
    with pytest.raises(stickle.Error, match=message):
        session.run(inputs)
    assert session.save() == before
    follow(session, oracle, [tokens(1, 2), tokens(30, 2)])


def test_a_first_call_that_fails_leaves_the_batch_open(model):
    session = model.session()
    with pytest.raises(stickle.Error, match="index 8"):
        session.run(tokens(3, batch=4, pick=8))
    follow(session, decoder_by_hand(), [tokens(3), tokens(1)])


def test_entries_that_a_failed_call_overwrote_come_back():
    source = grouped_attention()
    session = compile_model(source, state=STATE).session()
    oracle = ByHand(source, k=(1, 2, 0, 8), v=(1, 2, 0, 8))
    follow(session, oracle, [grouped_tokens(12, [12])])
    before = session.save()
    for count, total in (1, 4), (3, 13), (60, 65):
        with pytest.raises(stickle.Error, match="index 2 is outside"):
            session.run(grouped_tokens(count, [total], pick=2))
        assert session.save() == before
    follow(session, oracle, [grouped_tokens(1, [13])])


@pytest.mark.parametrize(
    "duplicate",
    [stickle.Session.copy, copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))],
)
def test_a_copy_goes_on_by_itself(begun, duplicate):
    session, oracle = begun
    other, its_oracle = duplicate(session), copy.copy(oracle)
    for count in 1, 40, 1:
        follow(session, oracle, [tokens(count, 2)])
        follow(other, its_oracle, [tokens(count + 1, 2)])


def test_a_session_keeps_its_model_loaded():
    session = compile_model(lstm(), state=STATE).session().copy()
    oracle = ByHand(lstm(), h=(1, 2, 12), c=(1, 2, 12))
    follow(session, oracle, [{"x": random(3, 2, 5)}])
    follow(session.copy(), oracle, [{"x": random(3, 2, 5)}])


def test_eight_sessions_on_eight_threads(model):
    streams = [[tokens(count, 1 + n % 3) for count in [60 + n, *[1] * 80]] for n in range(8)]

    def converse(steps, start=lambda: None):
        session = model.session()
        start()
        return [session.run(inputs)[0].tobytes() for inputs in steps]

    alone = list(map(converse, streams))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(converse, streams, [threading.Barrier(8).wait] * 8)) == alone


def test_threads_that_share_a_session_are_served_or_refused():
    source = stateful("""(float[100000] past_n) => (present_n, y) {
        one = Constant<value_float=1.0>()  present_n = Add(past_n, one)
        y = ReduceMin(present_n) }""")
    session = compile_stream(source, in_place=[False]).session()

    def count(_):
        try:
            return session.run([])[0].item()
        except stickle.Error as error:
            assert "in use by another thread" in str(error)
            return None

    with ThreadPoolExecutor(4) as pool:
        served = sorted(filter(None, pool.map(count, range(400))))
    assert served == list(range(1, len(served) + 1))
    assert count(0) == len(served) + 1
