"""What a session promises: to fail without harm, to be copied and saved, and to keep to itself."""

import copy
import pickle
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import stickle
from oracle import assert_matches, compile_model, random

from .streams import (
    STATE,
    ByHand,
    compile_stream,
    decoder,
    decoder_by_hand,
    follow,
    grouped_attention,
    grouped_tokens,
    lstm,
    stateful,
    tokens,
)


@pytest.fixture(scope="module")
def model():
    return compile_model(decoder(), state=STATE, threads=2)


@pytest.fixture
def begun(model):
    """A session after some tokens, with its oracle."""
    session, oracle = model.session(), decoder_by_hand(batch=2)
    follow(session, oracle, [tokens(5, 2), tokens(1, 2)])
    return session, oracle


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


def test_saved_bytes_are_as_documented(begun):
    session, oracle = begun
    saved = session.save()
    magic, version, _, count = struct.unpack_from("<8sq64sq", saved)
    assert (magic, version, count) == (b"STKLSESS", 1, 2)
    position = 88
    for expected in oracle.state.values():
        assert struct.unpack_from("<6q", saved, position) == (onnx.TensorProto.FLOAT, 4, 2, 2, 6, 8)
        elements = np.frombuffer(saved, "<f4", expected.size, position + 48)
        assert_matches([elements], [expected.ravel()])
        position += 48 + expected.nbytes
    assert saved[position:] == struct.pack("<q", zlib.crc32(saved[:position]))


def test_a_saved_session_serves_other_options_of_its_model(begun):
    session, oracle = begun
    pairs = {"past.v": "present.v", "past.k": "present.k"}
    other = compile_model(decoder(), state=pairs, precision="strict", dims={"B": 2}).session()
    new = other.save()
    other.restore(bytearray(session.save()))
    follow(other, oracle, [tokens(1, 2), tokens(20, 2)])

    session.restore(new)
    follow(session, decoder_by_hand(3), [tokens(2, 3)])
    with pytest.raises(stickle.Error, match=r"'past.k' has size 3 on axis 0, .* compiled for 2"):
        other.restore(session.save())


def test_damaged_bytes_are_refused(begun):
    session, oracle = begun
    saved = session.save()

    def sealed(body):
        return body + struct.pack("<q", zlib.crc32(body))

    def with_number(position, number):
        return sealed(saved[:position] + struct.pack("<q", number) + saved[position + 8 : -8])

    cut = [saved[:length] for length in range(len(saved))]
    flipped = [
        saved[:i] + bytes([byte ^ 1 << i % 8]) + saved[i + 1 :] for i, byte in enumerate(saved)
    ]
    # These have a right checksum.
    forged = [with_number(at, n) for at in range(80, 136, 8) for n in (-1, 5, 2**40, 2**63 - 1)]
    for damaged in *cut, *flipped, *forged, saved + b"\0", sealed(saved), sealed(saved[:-9]):
        with pytest.raises(stickle.Error, match="cannot restore the session"):
            session.restore(damaged)
    with pytest.raises(stickle.Error, match="version 2, but this runtime reads up to version 1"):
        session.restore(with_number(8, 2))
    with pytest.raises(TypeError):
        session.restore("text")
    follow(session, oracle, [tokens(1, 2)])


def test_another_models_bytes_are_refused_though_only_its_external_weights_differ(tmp_path):
    sessions = []
    for name in "ab":
        source = stateful(
            "(float[4] past_x, float[4] x) => (present_x, y) {"
            "y = Mul(past_x, w)  present_x = Add(y, x) }",
            w=random(4),
        )
        (tmp_path / name).mkdir()
        path = tmp_path / name / "model.onnx"
        onnx.save(source, path, save_as_external_data=True, location="data", size_threshold=0)
        sessions.append(stickle.compile(path, state=STATE).session())
    assert (tmp_path / "a/model.onnx").read_bytes() == path.read_bytes()
    with pytest.raises(stickle.Error, match="belongs to another model"):
        sessions[0].restore(sessions[1].save())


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
        one = Constant<value_float=1>()  present_n = Add(past_n, one)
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


def test_a_fallback_advances_the_state_once():
    source = stateful(
        """(float[1,P,64] past_all, float[1,4,64] past_ring, float[1,1,64] past_sum,
            float[1,1,64] x, int64[1] at) => (present_all, present_ring, present_sum, y, z) {
            present_all = Concat<axis=1>(past_all, x)  present_sum = Add(past_sum, x)
            present_ring = TensorScatter<mode="circular">(past_ring, x, at)
            y = MatMul(present_all, w)  z = MatMul(present_ring, w) }""",
        opset=24,
        w=random(64, 64),
    )
    options = {"nnpa": "z17", "placement": "all", "nnpa_fallback": True}
    session = compile_stream(source, in_place=[True, True, False], **options).session()
    oracle = ByHand(
        source, onnx.reference.ReferenceEvaluator, all=(1, 0, 64), ring=(1, 4, 64), sum=(1, 1, 64)
    )
    scales = [1, 1, 1, 1, 1, 1e9, 1, 1]
    for step, scale in enumerate(scales):
        inputs = {"x": random(1, 1, 64) * np.float32(scale), "at": np.array([step])}
        outputs = session.run(inputs)
        assert_matches(outputs, oracle.run(inputs), 4e-3)
        assert outputs.fell_back == (1e9 in scales[: step + 1])
    total = np.frombuffer(session.save()[-8 - 256 : -8], "<f4")
    assert_matches([total], [oracle.state["past.sum"].ravel()], 4e-3)

    # Without the CPU variant, the call fails and the session goes on.
    session = compile_model(source, state=STATE, nnpa="z17", placement="all").session()
    session.run({"x": random(1, 1, 64), "at": [0]})
    before = session.save()
    with pytest.raises(stickle.Error, match="range violation"):
        session.run({"x": random(1, 1, 64) * np.float32(1e9), "at": [0]})
    assert session.save() == before


@pytest.mark.parametrize("nnpa", ["z16", "z17"])
def test_caches_and_recurrent_layers_on_the_accelerator(nnpa):
    steps = [grouped_tokens(count, [total]) for count, total in [(5, 5), (1, 6), (30, 36), (1, 37)]]
    for source, shapes, inputs in (
        (grouped_attention(), {"k": (1, 2, 0, 8), "v": (1, 2, 0, 8)}, steps),
        (lstm(), {"h": (1, 3, 12), "c": (1, 3, 12)}, [{"x": random(n, 3, 5)} for n in (4, 1, 2)]),
    ):
        compiled = compile_model(source, state=STATE, nnpa=nnpa, placement="all")
        assert "nnpa" in {node["device"] for node in compiled.inspect()["nodes"]}
        follow(compiled.session(), ByHand(source, **shapes), inputs, 1e-2)
