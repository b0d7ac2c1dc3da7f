"""`--state` in the commands, in C, and in the interfaces that know nothing of sessions."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from emulated import run_emulated, run_session_emulated
from interfaces.commands import BUILD, REPOSITORY, execute, fail, succeed
from oracle import assert_matches, compile_model, random
from PyRuntime import OMExecutionSession

from .streams import (
    STATE,
    ByHand,
    decoder,
    decoder_by_hand,
    follow,
    lstm,
    stateful,
    tokens,
)

FLAG = "--state=past.*=present.*"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STICKLE_CACHE_DIR", str(tmp_path / "cache"))
    onnx.save(decoder(), "decoder.onnx")


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("past.k", "is not of the form INPUT=OUTPUT"),
        ("past.*=present.k", "one * on each side or none"),
        ("*.*=*.*", "one * on each side or none"),
        ("old.*=new.*", "matches no input; the model's inputs are: past.k, x, past.v, pick"),
        ("past.*=new.*", "'new.k', but the model's outputs are: present.k, y, present.v"),
        ("past.k=present.v", "it is paired with 'present.k' already"),
        ("x=y", "the first is float32[B, 2, S, 8], but the second is float32[B, 2, S]"),
        ("pick=y", "the first is int64[]"),
    ],
)
def test_a_bad_pair_gets_a_message(pair, message):
    assert message in fail("compile", "decoder.onnx", FLAG, f"--state={pair}")


def test_strings_are_no_state_but_may_stand_beside_one():
    source = stateful("""(string[N] words, float[1] past_n, string[N] past_s)
        => (present_n, echo, present_s, y) {
        one = Constant<value_float=1.0>()  present_n = Add(past_n, one)  y = Neg(present_n)
        echo = Identity(words)  present_s = Identity(past_s) }""")
    with pytest.raises(stickle.Error, match="a state must be a tensor of numbers"):
        compile_model(source, state=STATE)
    session = compile_model(source, state={"past.n": "present.n"}).session()
    for count in 1, 2:
        outputs = session.run([["é", "b"], ["c", "d"]])
        assert [output.tolist() for output in outputs] == [["é", "b"], ["c", "d"], [-count]]


def test_a_sequence_may_follow_a_state():
    source = stateful("""(float[2] past_x, seq(float[2]) rows) => (present_x, y) {
        all = ConcatFromSequence<axis=0, new_axis=1>(rows)  zero = Constant<value_ints=[0]>()
        more = ReduceSum<keepdims=0>(all, zero)  present_x = Add(past_x, more)
        y = Identity(present_x) }""")
    session, rows = compile_model(source, state=STATE).session(), list(np.float32([[1, 2], [3, 5]]))
    assert [session.run([rows])[0].tolist() for _ in range(2)] == [[4, 7], [8, 14]]


def test_a_start_that_is_unlikely_to_be_meant_gets_a_warning():
    graph = (
        "(float[{}] past_x, float[S] x) => (present_x, y) {{ present_x = {}  y = Neg(present_x) }}"
    )
    with pytest.warns(UserWarning, match=r"'past.x' grows, yet it will not start empty"):
        model = compile_model(stateful(graph.format("S", "Concat<axis=0>(past_x, x)")), state=STATE)
    assert model.run([[1.0, 2.0]])[0].tolist() == [0, 0, -1, -2]
    with pytest.warns(UserWarning, match=r"'past.x' grows, yet it will not start empty"):
        compile_model(stateful(graph.format("S", "Concat<axis=0>(x, past_x)")), state=STATE)
    with pytest.warns(
        UserWarning, match=r"axis 0 \('P'\) of state 'past.x' starts empty and never"
    ):
        compile_model(stateful(graph.format("P", "Cos(past_x)")), state=STATE)


def test_a_session_needs_state():
    for model in compile_model(lstm()), stickle.load(REPOSITORY / "test/python/released/0.1.0.so"):
        with pytest.raises(stickle.Error, match="no state for a session to keep"):
            model.session()
    with pytest.raises(TypeError, match="state must be a dict"):
        stickle.compile("decoder.onnx", state="past.*=present.*")


def test_inspect():
    described = json.loads(succeed("inspect", "decoder.onnx", FLAG, "--json"))
    assert described["options"]["state"] == ["past.*=present.*"]
    assert described["state"][1] == {
        "name": "past.v",
        "type": "float32",
        "shape": ["B", 2, "P", 8],
        "output": "present.v",
        "in_place": True,
    }
    assert "updated in place as present.k" in succeed("inspect", "decoder.onnx", FLAG)


def test_bench_gives_each_call_its_mask_and_positions():
    # The lookup fails unless the mask covers the cache, and the last position is that of its end.
    source = stateful(
        """(int64[B,S] input_ids, int64[B,T] attention_mask, int64[B,S] position_ids,
            int64[B,P] past_ids) => (present_ids, y) {
            present_ids = Concat<axis=1>(past_ids, input_ids)  y0 = Mul(present_ids, attention_mask)
            length = ReduceSum(attention_mask, one)  last = ReduceMax(position_ids, one)
            gap = Sub(length, last)  excess = Sub(gap, one)  index = Mul(excess, excess)
            factor = Gather(one, index)  y = Mul(y0, factor) }""",
        one=[1],
    )
    onnx.save(source, "model.onnx")
    succeed("compile", "model.onnx", FLAG)
    flags = ["--seconds=0", "--prompt=9", "--tokens=4", "--callers=2", "--profile"]
    report = json.loads(succeed("bench", "model.so", *flags, "--json"))
    assert [shape["shape"] for shape in report["inputs"]] == [[1, 1], [1, 10], [1, 1]]
    assert (report["prefill"]["tokens"], report["decode"]["tokens"], report["calls"]) == (9, 4, 8)
    assert report["prefill"]["tokens_per_second"] > 0 < report["decode"]["tokens_per_second"]
    assert "tokens a second, over 128 tokens" in succeed("bench", "model.so", "--seconds=0")


def test_bench_steps_through_time():
    onnx.save(lstm(), "model.onnx")
    report = json.loads(succeed("bench", "model.onnx", FLAG, "--seconds=0", "--size=B=3", "--json"))
    assert report["inputs"][0]["shape"] == [1, 3, 5]
    assert "compiled with --state" in fail("bench", "model.onnx", "--prompt=4", status=2)


def test_check_takes_state():
    report = stickle.check("decoder.onnx", tokens(9), state=STATE, nnpa="z16", placement="all")
    assert report.passed
    assert [output["name"] for output in report["outputs"]] == ["y"]
    assert 0 < report["outputs"][0]["relative_error"] < 1e-2


class Positional:
    def __init__(self, session):
        self.run = lambda inputs: session.run(None, inputs)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_an_inference_session_keeps_its_state(is_compiled):
    if is_compiled:
        succeed("compile", "decoder.onnx", FLAG)
        session = stickle.InferenceSession("decoder.so")
    else:
        session = stickle.InferenceSession("decoder.onnx", state=STATE)
    assert [port.name for port in session.get_inputs() + session.get_outputs()] == [
        "x",
        "pick",
        "y",
    ]
    for batch in 2, 1:
        oracle = decoder_by_hand(batch)
        follow(Positional(session), oracle, [tokens(3, batch)])
        with pytest.raises(stickle.Error, match="index 8"):
            session.run(None, tokens(1, batch, pick=8))
        with pytest.raises(stickle.Error, match=r"no output 'present\.k'"):
            session.run(["y", "present.k"], tokens(1, batch))
        follow(Positional(session), oracle, [tokens(1, batch)])
        session.reset_state()


def test_an_inference_session_takes_its_state_to_another_variant():
    source = stateful(
        """(float[2] past_x, float[2] x, float[1] scale) => (present_x, y) {
            scaled = Mul(x, scale)  present_x = Add(past_x, scaled)  y = Neg(present_x) }""",
        scale=np.float32([2]),
    )
    session = stickle.InferenceSession(source.SerializeToString(), state=STATE)
    steps = [{"x": random(2)}, {"x": random(2), "scale": np.float32([5])}, {"x": random(2)}]
    follow(Positional(session), ByHand(source, x=2), steps)


def test_onnx_mlirs_entry_point_starts_afresh():
    succeed("compile", "decoder.onnx", FLAG)
    session = OMExecutionSession("decoder.so")
    assert [port["name"] for port in json.loads(session.input_signature())] == ["x", "pick"]
    for inputs in tokens(3), tokens(2):
        assert_matches(session.run(list(inputs.values())), decoder_by_hand().run(inputs))


@pytest.mark.parametrize("target", ["z15", "aarch64"])
def test_a_session_moves_between_architectures(target, tmp_path):
    session, oracle = compile_model(decoder(), state=STATE).session(), decoder_by_hand(2)
    follow(session, oracle, [tokens(3, 2)])
    library = tmp_path / "other.so"
    compile_model(decoder(), state=STATE, target=target, output=library)
    inputs = tokens(2, 2)
    outputs, saved = run_session_emulated(library, target, list(inputs.values()), session.save())
    assert_matches(outputs, oracle.run(inputs))
    session.restore(saved)
    follow(session, oracle, [tokens(1, 2)])

    # This is all of the descriptor that the loader of release 0.1.0 knows.
    outputs = run_emulated(library, target, list(inputs.values()))
    assert_matches(outputs, decoder_by_hand(2).run(inputs))


def test_the_c_example():
    source = stateful("""(float[1] past_sum, float[1] x) => (present_sum, y) {
        present_sum = Add(past_sum, x)  y = Identity(present_sum) }""")
    compile_model(source, state=STATE, output="sum.so")
    linking = [f"-L{BUILD}/lib", "-lstickle", f"-Wl,-rpath,{BUILD}/lib", "-o", "stream"]
    execute(
        "clang", f"-I{REPOSITORY}/runtime/include", REPOSITORY / "examples/c/stream.c", *linking
    )

    def feed(numbers):
        command = ["./stream", "sum.so", "saved"]
        return subprocess.check_output(command, input=numbers, text=True).split()

    assert feed("1 2 3") == ["1", "3", "6"]
    assert feed("10") == ["16"]
    session = stickle.load("sum.so").session()
    session.restore(Path("saved").read_bytes())
    assert session.run([[4.0]])[0] == 20
