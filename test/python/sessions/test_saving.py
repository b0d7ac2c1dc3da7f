"""Sessions as bytes: what they hold, which libraries take them, and which bytes are refused."""

import hashlib
import struct
import zlib

import numpy as np
import onnx
import pytest

import stickle
from emulated import run_session_emulated
from oracle import assert_matches, compile_model, random

from .streams import STATE, decoder, decoder_by_hand, follow, stateful, tokens


def sealed(body):
    return body + struct.pack("<q", zlib.crc32(body))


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


def test_states_that_do_not_fit_each_other_fail_the_next_call(model):
    def cache(batch, length):
        fields = struct.pack("<6q", onnx.TensorProto.FLOAT, 4, batch, 2, length, 8)
        return fields + bytes(batch * 2 * length * 8 * 4)

    session = model.session()
    header = session.save()[:80] + struct.pack("<q", 2)
    for values in cache(1, 2), cache(1, 900), cache(0, 5), cache(3, 5):
        session.restore(sealed(header + cache(1, 5) + values))
        with pytest.raises(stickle.Error, match="size"):
            session.run(tokens(1))


def test_a_model_is_known_by_all_of_its_files(tmp_path):
    source = stateful(
        """(float[2] past_x, float[2] x, bool twice) => (present_x, y) {
            y = If(twice) <
                then_branch = t () => (a) { inner = Constant<value=float[2] {2, 3}>()
                                            a = Mul(x, inner) },
                else_branch = e () => (b) { b = Mul(x, outer) }>
            present_x = Add(y, past_x) }""",
        outer=np.float32([4, 5]),
    )
    inner = source.graph.node[0].attribute[0].g.node[0].attribute[0].t
    for tensor, location in (source.graph.initializer[0], "b"), (inner, "a"):
        (tmp_path / location).write_bytes(onnx.numpy_helper.to_array(tensor).tobytes())
        tensor.ClearField("float_data")
        tensor.ClearField("raw_data")
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    path = tmp_path / "model.onnx"
    path.write_bytes(source.SerializeToString())

    def digest(contents):
        return hashlib.sha256(contents).hexdigest().encode()

    saved = stickle.compile(path, state=STATE).session().save()
    files = b"".join(digest((tmp_path / name).read_bytes()) for name in (path.name, "a", "b"))
    assert saved[16:80] == digest(files + b"past.x\0present.x\0")

    def assert_refused(state):
        with pytest.raises(stickle.Error, match="belongs to another model"):
            stickle.compile(path, state=state).session().restore(saved)

    assert_refused({"x": "present.x"})
    (tmp_path / "a").write_bytes(random(2).tobytes())
    assert_refused(STATE)


def test_elements_of_each_width_cross_to_the_other_byte_order(tmp_path):
    types = {"bool": "?", "float16": "f2", "int32": "i4", "double": "f8"}
    inputs = ", ".join(f"{name}[2,P] past_{name}, {name}[2,S] x_{name}" for name in types)
    outputs = ", ".join(f"present_{name}, y_{name}" for name in types)
    nodes = "  ".join(
        f"present_{name} = Concat<axis=1>(past_{name}, x_{name})  y_{name} = Identity(past_{name})"
        for name in types
    )
    source = stateful(f"({inputs}) => ({outputs}) {{ {nodes} }}")
    session = compile_model(source, state=STATE).session()
    compile_model(source, state=STATE, target="z15", output=tmp_path / "z15.so")

    first, second = ([random(2, count, dtype=code) for code in types.values()] for count in (2, 1))
    session.run(first)
    outputs, saved = run_session_emulated(tmp_path / "z15.so", "z15", second, session.save())
    assert [output.tobytes() for output in outputs] == [x.tobytes() for x in first]
    session.run(second)
    assert saved == session.save()
