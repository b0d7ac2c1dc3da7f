"""Sessions on the simulated NNPA, whose calls may change device or be repeated on the CPU."""

import numpy as np
import onnx.reference
import pytest

import stickle
from oracle import assert_matches, compile_model, random, relative_error

from .streams import (
    STATE,
    ByHand,
    compile_stream,
    follow,
    grouped_attention,
    grouped_tokens,
    lstm,
    stateful,
)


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


def history():
    """The whole history meets the weights, so the accelerator pays once that is long."""
    return stateful(
        """(float[P,64] past_all, float[1,64] past_sum, float[S,64] x)
            => (present_all, present_sum, y, sum) {
            present_all = Concat<axis=0>(past_all, x)  y = MatMul(present_all, w)
            more = ReduceSum(x, zero)  present_sum = Add(past_sum, more)
            sum = Identity(present_sum) }""",
        w=random(64, 64),
        zero=[0],
    )


@pytest.mark.parametrize("falls_back", [False, True])
def test_the_length_of_a_cache_chooses_the_variant(falls_back):
    source = history()
    model = compile_stream(source, in_place=[True, False], nnpa="z17", nnpa_fallback=falls_back)
    assert "P" in {crossover["size"] for crossover in model.inspect()["crossovers"]}
    session, oracle = model.session(), ByHand(source, all=(0, 64), sum=(1, 64))
    for count, is_offloaded in (1, False), (1, False), (2000, True), (1, True):
        inputs = {"x": random(count, 64)}
        outputs, expected = session.run(inputs), oracle.run(inputs)
        assert_matches(outputs, expected, 4e-3)
        assert (relative_error(outputs[0], expected[0]) > 1e-5) == is_offloaded
    if falls_back:
        inputs = {"x": np.full((1, 64), 1e30, np.float32)}
        outputs = session.run(inputs)
        assert outputs.fell_back
        assert_matches(outputs, oracle.run(inputs))


@pytest.mark.parametrize(("count", "is_offloaded"), [(1, False), (2000, True)])
def test_check_takes_the_variant_of_a_first_call(count, is_offloaded, tmp_path):
    onnx.save(history(), tmp_path / "model.onnx")
    inputs = {"x": random(count, 64)}
    report = stickle.check(tmp_path / "model.onnx", inputs, state=STATE, nnpa="z17")
    assert [output["name"] for output in report["outputs"]] == ["y", "sum"]
    assert (report["outputs"][0]["relative_error"] > 1e-5) == is_offloaded
