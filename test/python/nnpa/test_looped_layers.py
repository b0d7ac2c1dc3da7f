"""LSTM and GRU layers that arrive as a Loop, in the shapes that Keras 3 and tf2onnx give them."""

import re
from pathlib import Path

import numpy as np
import pytest

import stickle
from emulated import run_emulated
from interfaces.commands import BUILD
from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime

from .offloading import emit_zhigh, offloaded_share

FEATURES, HIDDEN = 6, 10
OFFLOAD = {"nnpa": "z16", "placement": "all"}

LSTM = """a = MatMul(row, w)  e = MatMul(h, r)  ae = Add(a, e)  sums = Add(ae, bias)
    gi, gf, gc, go = Split<axis=1>(sums)
    i = Sigmoid(gi)  f = Sigmoid(gf)  o = Sigmoid(go)  g = Tanh(gc)
    kept = Mul(f, c)  added = Mul(i, g)  fresh_c = Add(kept, added)
    squashed = Tanh(fresh_c)  fresh_h = Mul(o, squashed)"""
GRU = """b0, b1 = Split<axis=0>(bias)  bx = Squeeze(b0, first)  bh = Squeeze(b1, first)
    xw = MatMul(row, w)  a = Add(xw, bx)  hr = MatMul(h, r)  e = Add(hr, bh)
    az, ar, an = Split<axis=-1>(a)  ez, er, en = Split<axis=-1>(e)
    gz = Add(az, ez)  z = Sigmoid(gz)  gr = Add(ar, er)  reset = Sigmoid(gr)
    recalled = Mul(reset, en)  gn = Add(an, recalled)  n = Tanh(gn)
    rest = Sub(one, z)  kept = Mul(z, h)  added = Mul(rest, n)  fresh_h = Add(kept, added)
    fresh_c = Identity(c)"""

UNMASKED = "next_h = Identity(fresh_h)  next_c = Identity(fresh_c)  next_out = Identity(fresh_h)"
# tf2onnx writes a choice as two products.
MASKED = """m = Gather(mask, t)  not_m = Not(m)  on = Cast<to=1>(m)  off = Cast<to=1>(not_m)
    h1 = Mul(on, fresh_h)  h0 = Mul(h, off)  next_h = Add(h1, h0)
    c1 = Mul(on, fresh_c)  c0 = Mul(c, off)  next_c = Add(c1, c0)
    o0 = Mul(out, off)  next_out = Add(h1, o0)"""
CHOSEN = """m = Gather(mask, t)  next_h = Where(m, fresh_h, h)  next_c = Where(m, fresh_c, c)
    next_out = Where(m, fresh_h, zero)"""


def looped(cell, ending=UNMASKED, outputs="stack", steps="T", batch="B", start=0):
    """The states start as the inputs `h_in` and `c_in`, and `x` and `mask` are time-major."""
    gates = 3 if "reset" in cell else 4
    state = f"float[{batch},{HIDDEN}]"
    return parse(
        f"""(float[{steps},{batch},{FEATURES}] x, bool[{steps},{batch},1] mask, {state} h_in,
             {state} c_in) => ({outputs}) {{
            shape = Shape(x)  length = Gather(shape, origin)  real_length = Cast<to=1>(length)
            starts = Less(zero, real_length)  zeros = Mul(h_in, zero)
            end, last_out, last_h, last_c, stack = Loop(length, starts, start, zeros, h_in, c_in) <
                body = step (int64 count, bool going, int32 t, float[?,?] out, float[?,?] h,
                             float[?,?] c) => (bool goes_on, int32 next_t, float[?,?] next_out,
                             float[?,?] next_h, float[?,?] next_c, float[?,?] piece) {{
                    row = Gather(x, t)  {cell}  {ending}  piece = Identity(next_out)
                    next_t = Add(t, stride)  real_t = Cast<to=1>(next_t)
                    real_count = Cast<to=1>(count)  within = Less(real_t, real_length)
                    allowed = Less(real_count, real_length)  goes_on = And(allowed, within)
                }}>
            final = Slice(stack, last, beyond, first) }}""",
        opset=17,
        w=random(FEATURES, gates * HIDDEN) / 2,
        r=random(HIDDEN, gates * HIDDEN) / 2,
        bias=random(2, 3 * HIDDEN) if gates == 3 else random(4 * HIDDEN),
        magic=np.float32(3 << 22),
        square=random(HIDDEN, HIDDEN) / 2,
        **{"zero": np.float32(0), "one": np.float32(1), "origin": 0, "stride": np.int32(1)},
        **{"start": np.int32(start), "first": [0], "last": [-1], "beyond": [2**31 - 1]},
    )


def sample(steps, batch):
    """The first sequence is all masked, the second not at all, and the others have holes."""
    mask = np.random.random((steps, batch, 1)) < 0.6
    if batch > 2:
        mask[:, 0], mask[:, 1] = False, True
    states = {"h_in": np.tanh(random(batch, HIDDEN)), "c_in": random(batch, HIDDEN)}
    return {"x": random(steps, batch, FEATURES), "mask": mask} | states


def layers_of(model):
    return re.findall(r'"zhigh\.(LSTM|GRU|MatMul)"', emit_zhigh(model))


def check_whole(model, layer, *samples):
    compiled = check(model, *samples, oracle=run_onnxruntime, tolerance=5e-3, **OFFLOAD)
    assert layers_of(model) == [layer]
    return compiled


@pytest.mark.parametrize("ending", [UNMASKED, MASKED, CHOSEN], ids=["plain", "masked", "chosen"])
@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_any_number_of_steps(layer, ending):
    cell, outputs = (LSTM, "last_c") if layer == "LSTM" else (GRU, "end")
    model = looped(cell, ending, f"stack, last_h, final, {outputs}")
    check_whole(model, layer, sample(7, 5), sample(1, 1), sample(3, 40))


@pytest.mark.parametrize("ending", [UNMASKED, MASKED, CHOSEN], ids=["plain", "masked", "chosen"])
def test_only_the_last_of_a_fixed_number_of_steps(ending):
    model = looped(LSTM, ending, "final, last_out", steps=7, batch=1 if ending is MASKED else 4)
    check_whole(model, "LSTM", sample(7, 1 if ending is MASKED else 4))
    assert ("return_all_steps = 0" in emit_zhigh(model)) == (ending is UNMASKED)


@pytest.mark.parametrize(
    ("cell", "old", "new"),
    [
        (GRU, "fresh_h = Add(kept, added)", "d = Sub(h, n)  zd = Mul(d, z)  fresh_h = Add(n, zd)"),
        (GRU, "kept = Mul(z, h)  added = Mul(rest, n)", "kept = Mul(rest, h)  added = Mul(z, n)"),
        (LSTM, "f = Sigmoid(gf)", "raised = Add(gf, one)  f = Sigmoid(raised)"),
        (LSTM, "gi, gf, gc, go", "go, gc, gi, gf"),
    ],
    ids=["difference", "flipped", "forget bias", "gate order"],
)
def test_other_spellings(cell, old, new):
    model = looped(cell.replace(old, new), steps=5)
    check_whole(model, "GRU" if cell is GRU else "LSTM", sample(5, 3))


@pytest.mark.parametrize("steps", [5, "T"])
@pytest.mark.parametrize("backwards", [0, 1])
def test_a_scan_in_either_direction(steps, backwards):
    state = f"float[B,{HIDDEN}]"
    model = parse(
        f"""(float[{steps},B,{FEATURES}] x, {state} h_in, {state} c_in) => (last_c, stack) {{
            last_h, last_c, stack = Scan(h_in, c_in, x) <num_scan_inputs = 1,
                scan_input_directions = [{backwards}], scan_output_directions = [{backwards}],
                body = step ({state} h, {state} c, float[B,{FEATURES}] row)
                    => ({state} fresh_h, {state} fresh_c, {state} piece) {{
                    {LSTM}  piece = Identity(fresh_h) }}> }}""",
        opset=17,
        w=random(FEATURES, 4 * HIDDEN) / 2,
        r=random(HIDDEN, 4 * HIDDEN) / 2,
        bias=random(4 * HIDDEN),
    )
    inputs = sample(5, 3)
    del inputs["mask"]
    check_whole(model, "LSTM", inputs)


@pytest.mark.parametrize("shared", ["x", "mask"])
def test_an_input_that_all_sequences_share(shared):
    model, inputs = looped(LSTM, CHOSEN, "stack, last_c", steps=4, batch=3), sample(4, 3)
    inputs[shared] = inputs[shared][:, 2:]
    declared = next(each for each in model.graph.input if each.name == shared)
    declared.type.tensor_type.shape.dim[1].dim_value = 1
    check(model, inputs, oracle=run_onnxruntime, tolerance=5e-3, **OFFLOAD)


@pytest.mark.parametrize(
    ("cell", "ending", "old", "new"),
    [
        (LSTM, UNMASKED, "g = Tanh(gc)", "g = Relu(gc)"),
        (LSTM, UNMASKED, "Mul(f, c)", "Mul(f, h)"),
        (LSTM, UNMASKED, "MatMul(h, r)", "MatMul(c, r)"),
        (LSTM, UNMASKED, "Tanh(fresh_c)", "Tanh(c)"),
        (LSTM, UNMASKED, "o = Sigmoid(go)", "peeped = Add(go, c)  o = Sigmoid(peeped)"),
        (LSTM, UNMASKED, "next_out = Identity(fresh_h)", "next_out = Identity(fresh_c)"),
        (LSTM, UNMASKED, "g = Tanh(gc)", "u = Add(gc, magic)  v = Sub(u, magic)  g = Tanh(v)"),
        (LSTM, MASKED, "next_c = Add(c1, c0)", "next_c = Identity(fresh_c)"),
        (LSTM, CHOSEN, "Where(m, fresh_h, h)", "Where(m, fresh_h, zero)"),
        (LSTM, CHOSEN, "Where(m, fresh_h, zero)", "Where(m, fresh_h, one)"),
        (GRU, CHOSEN, "Where(m, fresh_h, h)", "Identity(fresh_h)"),
        (
            GRU,
            UNMASKED,
            "recalled = Mul(reset, en)",
            "q = Mul(reset, h) recalled = MatMul(q, square)",
        ),
        (GRU, UNMASKED, "Mul(reset, en)  gn = Add(an,", "Mul(reset, an)  gn = Add(en,"),
        (GRU, UNMASKED, "Sub(one, z)", "Sub(one, reset)"),
    ],
    ids=lambda value: value[:24].replace("\n", ""),
)
def test_near_misses_stay_loops(cell, ending, old, new):
    assert (cell + ending).count(old) == 1
    model = looped(cell.replace(old, new), ending.replace(old, new), steps=4, batch=4)
    check(model, sample(4, 4), oracle=run_onnxruntime, tolerance=1e-2, **OFFLOAD)
    assert set(layers_of(model)) == {"MatMul"}


def test_a_loop_that_starts_late_keeps_its_checks():
    compiled = check_whole(looped(GRU, start=2), "GRU", sample(6, 3), sample(3, 3))
    with pytest.raises(stickle.Error, match=r"Gather .*index 2 is outside the range \[-2, 1\]"):
        compiled.run(sample(2, 3))


def test_no_steps_leave_the_states():
    compiled = compile_model(looped(LSTM, MASKED, "last_h, last_c"), **OFFLOAD)
    inputs = sample(0, 3)
    assert_matches(compiled.run(inputs), [inputs["h_in"], inputs["c_in"]], 1e-3)


def test_the_cpu_variant_of_a_masked_layer():
    model, inputs = looped(LSTM, MASKED, "stack, last_h, last_c"), sample(6, 4)
    inputs["x"][2, 1, 0] = 1e12
    outputs = compile_model(model, nnpa_fallback=True, **OFFLOAD).run(inputs)
    assert outputs.fell_back
    assert_matches(outputs, run_onnxruntime(model, inputs))


def test_a_masked_layer_on_a_big_endian_machine(tmp_path):
    model, inputs = looped(LSTM, MASKED, "stack, last_c"), sample(5, 4)
    compile_model(model, output=tmp_path / "model.so", target="z15", **OFFLOAD)
    simulator = BUILD / "lib/s390x/libzdnn-sim.so"
    outputs = run_emulated(tmp_path / "model.so", "z15", list(inputs.values()), simulator)
    assert_matches(outputs, run_onnxruntime(model, inputs), 5e-3)


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        # GRU(16, return_sequences=True), GRU(12)
        ("stacked_gru", ["GRU", "GRU"]),
        # Masking(), LSTM(16), Dense(1, "sigmoid")
        ("masked_lstm", ["LSTM", "MatMul"]),
        # Embedding(50, 12, mask_zero=True), Bidirectional(LSTM(16, return_sequences=True))
        ("bidirectional_lstm", ["LSTM", "LSTM"]),
    ],
)
def test_what_keras_exports(name, layers):
    """The files are untrained models, as `export(format="onnx")` of Keras 3.16 wrote them."""
    path = Path(__file__).with_name("keras_exports") / f"{name}.onnx"
    offloaded = stickle.compile(path, **OFFLOAD)
    # Layers this small stay on the CPU, though they are no longer loops.
    raised = stickle.compile(path, nnpa="z16")
    [port] = offloaded.inputs
    tokens = np.random.randint(0, 3, (9, 7), np.int32)
    tokens[0] = 0
    rows = random(9, 7, 20) * (tokens[..., None] > 0)
    inputs = {port.name: tokens if port.dtype == np.int32 else rows}
    expected = run_onnxruntime(path, inputs)
    assert_matches(offloaded.run(inputs), expected, 3e-3)
    assert_matches(raised.run(inputs), expected)
    assert layers_of(path) == layers


def test_ibms_looped_lstm_is_offloaded_like_its_twin(test_data):
    path = test_data / "models/ibm_lstm_loop_tf2onnx.onnx"
    compiled = stickle.compile(path, **OFFLOAD)
    inputs = {compiled.inputs[0].name: (np.random.random((7, 16, 220)) < 0.03).astype(np.float32)}
    assert_matches(compiled.run(inputs), run_onnxruntime(path, inputs), 5e-2)
    assert layers_of(path) == ["LSTM", "LSTM", "MatMul"]
    assert offloaded_share(compiled) > 0.999
