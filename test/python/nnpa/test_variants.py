"""Libraries that hold several placements, and choose one by each call's sizes."""

import itertools
import json
import subprocess

import numpy as np
import onnx
import pytest

import stickle
from emulated import run_emulated
from oracle import assert_matches, compile_model, parse, random, relative_error, run_onnxruntime
from stickle._compiler import EXECUTABLE

from .offloading import nodes_on
from .test_ibm_z import SIMULATOR

FEATURES, HIDDEN = 220, 200
TOGETHER = "all sizes together"


def fraud_lstm(steps=7):
    return parse(
        f"""(float[{steps},batch,{FEATURES}] x) => (y) {{
            [lstm] all, h = LSTM<hidden_size={HIDDEN}>(x, w, r)  [head] y = MatMul(h, m) }}""",
        w=random(1, 4 * HIDDEN, FEATURES) / 16,
        r=random(1, 4 * HIDDEN, HIDDEN) / 16,
        m=random(HIDDEN, 1),
    )


def transactions(batch, steps=7):
    return {"x": random(steps, batch, FEATURES)}


def is_rounded(outputs, model, inputs):
    """Whether the results have the accelerator's error, and not that of float32."""
    error = relative_error(outputs[0], run_onnxruntime(model, inputs)[0])
    assert error < 1e-2
    return error > 1e-5


def offloads(compiled, model, inputs):
    return is_rounded(compiled.run(inputs), model, inputs)


def first_offloaded(crossover):
    return next(part["from"] for part in crossover["ranges"] if part["variant"] > 0)


def test_the_crossover_is_where_calls_and_fixed_sizes_change_device():
    model = fraud_lstm()
    compiled = compile_model(model, nnpa="z16")
    described = compiled.inspect()
    (crossover,) = described["crossovers"]
    assert (crossover["size"], crossover["other_sizes"]) == ("batch", None)
    assert described["variants"][0]["offloaded_nodes"] == []
    assert "lstm" in [node["name"] for node in nodes_on("nnpa", compiled)]
    least = first_offloaded(crossover)
    assert 1 < least < 32
    for batch in 1, least - 1, least, 1, 300:
        assert offloads(compiled, model, transactions(batch)) == (batch >= least)
    assert compiled.run(transactions(0))[0].shape == (1, 0, 1)

    for batch in least - 1, least:
        fixed = compile_model(model, nnpa="z16", dims={"batch": batch})
        assert bool(nodes_on("nnpa", fixed)) == (batch == least)
        assert fixed.inspect()["variants"] == fixed.inspect()["crossovers"] == []


def test_each_of_several_sizes_counts_for_what_it_costs():
    """Each step of a long sequence starts the accelerator anew, so only a batch makes it pay."""
    model = fraud_lstm("steps")
    compiled = compile_model(model, nnpa="z16")
    assert not offloads(compiled, model, transactions(1, steps=200))
    assert offloads(compiled, model, transactions(50, steps=4))
    swept = {(each["size"], each["other_sizes"]) for each in compiled.inspect()["crossovers"]}
    assert swept == {(TOGETHER, None), *itertools.product(["batch", "steps"], [1, 32])}


def joined_columns(names):
    inputs = ", ".join(f"float[{name},8] x{index}" for index, name in enumerate(names))
    steps = " ".join(f"e{index} = Tanh(x{index})" for index in range(len(names)))
    columns = ", ".join(f"e{index}" for index in range(len(names)))
    return parse(
        f"""({inputs}) => (y) {{ {steps}  c = Concat<axis=1>({columns})
            p = MatMul(c, w)  q = Relu(p)  y = MatMul(q, v) }}""",
        w=random(8 * len(names), 64),
        v=random(64, 16),
    )


def test_a_batch_with_a_name_for_each_input_is_placed_like_one_with_a_single_name():
    (expected,) = compile_model(joined_columns(["batch"] * 6), nnpa="z16").inspect()["crossovers"]
    model = joined_columns([f"unk__{number}" for number in range(8, 14)])
    compiled = compile_model(model, nnpa="z16")
    together = compiled.inspect()["crossovers"][0]
    least = first_offloaded(together)
    assert (together["size"], least) == (TOGETHER, first_offloaded(expected))
    for rows in least - 1, least, 2000:
        inputs = {f"x{index}": random(rows, 8) for index in range(6)}
        assert offloads(compiled, model, inputs) == (rows >= least)


def test_the_sizes_that_cost_most_are_followed_alone():
    light = "abcde"
    model = parse(
        f"""(float[rows,64] x, {", ".join(f"float[{name}] {name}_in" for name in light)})
            => (y, {", ".join(f"{name}_out" for name in light)}) {{ y = MatMul(x, w)
            {" ".join(f"{name}_out = Tanh({name}_in)" for name in light)} }}""",
        w=random(64, 64),
    )
    compiled = compile_model(model, nnpa="z16")
    sizes = [each["size"] for each in compiled.inspect()["crossovers"]]
    assert sizes[:3] == [TOGETHER, "rows", "rows"] and len(set(sizes)) == 5
    for rows in 1, 1000:
        inputs = {"x": random(rows, 64)} | {f"{name}_in": random(1) for name in light}
        assert offloads(compiled, model, inputs) == (rows > 1)


def test_a_small_model_is_offloaded_for_a_large_batch():
    model = parse("(float[N,16] x) => (y) { y = MatMul(x, w) }", w=random(16, 64))
    compiled = compile_model(model, nnpa="z16")
    ranges = compiled.inspect()["crossovers"][0]["ranges"]
    for before, after in itertools.pairwise(ranges):
        for rows, variant in (after["from"] - 1, before), (after["from"], after):
            assert offloads(compiled, model, {"x": random(rows, 16)}) == bool(variant["variant"])
    assert ranges[1]["from"] > 32 and offloads(compiled, model, {"x": random(5000, 16)})


def test_one_placement_that_serves_all_sizes_stays_alone():
    model = parse("(float[N,1024] x) => (y) { y = MatMul(x, w) }", w=random(1024, 1024))
    compiled = compile_model(model, nnpa="z16")
    assert compiled.inspect()["variants"] == [] and nodes_on("nnpa", compiled)


@pytest.mark.parametrize("device", ["cpu", "nnpa"])
def test_rules_pin_the_placement(tmp_path, device):
    path = tmp_path / "pinned.json"
    rules = [{"op": "LSTM", "device": device}, {"op": "MatMul", "device": "cpu"}]
    path.write_text(json.dumps({"rules": rules}))
    model = fraud_lstm()
    compiled = compile_model(model, nnpa="z16", placement=path)
    assert compiled.inspect()["variants"] == []
    for batch in 1, 64:
        assert offloads(compiled, model, transactions(batch)) == (device == "nnpa")


def test_a_fallback_serves_small_calls_without_being_reported():
    model = fraud_lstm()
    compiled = compile_model(model, nnpa="z16", nnpa_fallback=True)
    small, large, huge = transactions(1), transactions(64), transactions(64)
    huge["x"][0, 3, 0] = 1e12
    for inputs, rounded, fell_back in (
        (small, False, False),
        (large, True, False),
        (huge, False, True),
    ):
        outputs = compiled.run(inputs)
        assert (is_rounded(outputs, model, inputs), outputs.fell_back) == (rounded, fell_back)


def test_every_variant_counts_what_saturates():
    model = parse(
        """(float[N,1024] x, float[N,32] z) => (y, small) {
            y = MatMul(x, w)  small = MatMul(z, v) }""",
        w=random(1024, 256) / 1e3,
        v=random(32, 64),
    )
    compiled = compile_model(model, nnpa="z16", placement="auto")
    variants = [len(each["offloaded_nodes"]) for each in compiled.inspect()["variants"]]
    assert variants == [1, 2]
    for rows in 1, 1024:
        inputs = {"x": random(rows, 1024), "z": random(rows, 32)}
        inputs["x"][0, :3] = 1e12
        outputs = compiled.run(inputs)
        assert outputs.saturated == 3
        exact = relative_error(outputs[1], inputs["z"] @ onnx_weights(model, "v")) < 1e-5
        assert exact == (rows == 1)


def onnx_weights(model, name):
    return next(onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.name == name)


def test_inspect_prints_the_crossover_of_a_library(tmp_path):
    compiled = compile_model(fraud_lstm(), nnpa="z16", output=tmp_path / "m.so")
    least = first_offloaded(compiled.inspect()["crossovers"][0])
    command = [EXECUTABLE, "inspect", tmp_path / "m.so"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"crossover in batch: variant 0 up to {least - 1}, variant 1 from {least}" in text
    assert "variant 0 offloads 0 nodes" in text and "by size" in text


def test_a_big_endian_library_chooses_alike(tmp_path):
    model, library = fraud_lstm(steps=2), tmp_path / "m.so"
    least = first_offloaded(compile_model(model, nnpa="z16").inspect()["crossovers"][0])
    compile_model(model, target="z15", nnpa="z16", output=library)
    for batch in least - 1, least:
        inputs = transactions(batch, steps=2)
        outputs = run_emulated(library, "z15", [inputs["x"]], SIMULATOR)
        assert is_rounded(outputs, model, inputs) == (batch == least)


def test_a_wrong_input_is_refused_in_any_variant():
    model = parse(
        "(float[N,64] x, float[N,64] z) => (y) { p = MatMul(x, w)  y = Add(p, z) }",
        w=random(64, 64),
    )
    compiled = compile_model(model, nnpa="z16")
    assert compiled.inspect()["variants"]
    for rows in 2, 2000:
        with pytest.raises(stickle.Error, match="'z' has size 3"):
            compiled.run({"x": random(rows, 64), "z": random(3, 64)})


def looping(most, condition, **initializers):
    """Carries a counter `n` from 0, besides the Loop's own `i`. `condition` computes `more`."""
    return parse(
        f"""(float[N,64] x, bool go) => (y) {{
            last, y = Loop(most, go, zero, x) <body = step (int64 i, bool c, int32 n, float[N,64] h)
                    => (bool more, int32 m, float[N,64] g) {{
                m = Add(n, one)  [product] g = MatMul(h, w)  {condition} }}> }}""",
        most=np.int64(most),
        zero=np.int32(0),
        one=np.int32(1),
        w=np.linalg.qr(random(64, 64))[0].astype(np.float32),
        **initializers,
    )


STAYS_SMALL = "top = ReduceMax<keepdims=0>(g)  more = Less(top, bound)"


@pytest.mark.parametrize(
    "most, condition, bound, trips",
    [
        (100, "more = Identity(c)", 0, 100),
        (2**63 - 1, "more = Less(m, bound)", np.int32(7), 7),
        (2**31 - 1, "more = GreaterOrEqual(bound, m)", np.int32(200), 201),
        (5, "more = Less(m, bound)", np.int32(7), 5),
        (90, "more = Less(i, bound)", np.int64(49), 50),
        (3, STAYS_SMALL, np.float32(1e3), 3),
        (2**63 - 1, STAYS_SMALL, np.float32(0), 32),
    ],
)
def test_a_loop_is_costed_by_its_trips(most, condition, bound, trips):
    model = looping(most, condition, bound=bound)
    compiled = compile_model(model, nnpa="z16", dims={"N": 1})
    (product,) = (node for node in compiled.inspect()["nodes"] if node["name"] == "product")
    assert product["flops"] == trips * 2 * 64 * 64
    # 35 ps for each multiply-add, and 60 for each element that is loaded.
    assert f"{trips * (64 * 64 * 35 + 65 * 64 * 60) / 1e6:.1f} us on the CPU" in product["reason"]
    inputs = {"x": random(1, 64), "go": np.array(True)}
    assert_matches(compiled.run(inputs), run_onnxruntime(model, inputs), 1e-4)


def test_the_batch_that_a_loop_carries_chooses_its_variant():
    model = looping(2**63 - 1, "more = Less(m, bound)", bound=np.int32(3))
    compiled = compile_model(model, nnpa="z16")
    for rows in 1, 512:
        inputs = {"x": random(rows, 64), "go": np.array(True)}
        assert offloads(compiled, model, inputs) == (rows > 1)
