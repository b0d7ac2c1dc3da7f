"""`--nnpa-fallback`: the CPU variant answers whenever the accelerator cannot, and says so."""

import ctypes
import json
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int64, c_void_p

import numpy as np
import onnx
import pytest

import stickle
from emulated import run_emulated
from interfaces.commands import BUILD, EXECUTABLE, execute, fail, succeed
from oracle import assert_matches, compile_model, parse, random, relative_error, run_onnxruntime
from PyRuntime import OMExecutionSession

OFFLOAD = {"nnpa": "z17", "placement": "all"}
FALLBACK = OFFLOAD | {"nnpa_fallback": True}
OVERFLOWING, SATURATING = 1e9, 1e11


class Scorer:
    """Its first output is written before the accelerator can fail. A z16 lacks GELU."""

    def __init__(self, folder):
        np.random.seed(0)
        self.model = parse(
            """(float[N,70] x) => (early, y) {
                early = Floor(x)  [dense] p = Gemm(x, w, b)  g = Gelu(p)  y = Gemm(g, v) }""",
            w=random(70, 90),
            b=random(90),
            v=random(90, 5),
        )
        self.source, self.library = folder / "model.onnx", folder / "model.so"
        onnx.save(self.model, self.source)
        stickle.compile(self.source, output=self.library, **FALLBACK)

    def load(self):
        return stickle.load(self.library)

    def ran_on_cpu(self, x, outputs):
        """Checks the outputs, and tells from their precision alone which variant gave them."""
        expected = run_onnxruntime(self.model, {"x": x})
        assert_matches(outputs, expected, 4e-3)
        return relative_error(outputs[1], expected[1]) < 1e-5

    def run(self, compiled, x):
        outputs = compiled.run([x])
        assert outputs.fell_back == self.ran_on_cpu(x, outputs)
        return outputs.fallback_reason


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    return Scorer(tmp_path_factory.mktemp("fallback"))


def sample(rows, scale=1.0):
    return random(rows, 70) * np.float32(scale)


def test_only_calls_out_of_range_are_repeated(scorer):
    compiled = scorer.load()
    for rows in 1, 70, 3:
        assert scorer.run(compiled, sample(rows)) is None
        reason = scorer.run(compiled, sample(rows, OVERFLOWING))
        assert reason.startswith("Gemm 'dense': range violation")
        reason = scorer.run(compiled, sample(rows, SATURATING))
        assert reason.startswith("Gemm 'dense': an operand is past 8.6e9")

    x = sample(2)
    x[0, 0] = np.nan
    assert_matches(compiled.run([x]), run_onnxruntime(scorer.model, {"x": x}))
    with pytest.raises(stickle.Error, match="input 'x'"):
        compiled.run([random(2, 69)])


@pytest.mark.parametrize("real", ["float", "float16"])
def test_an_infinity_falls_back_but_a_pools_padding_does_not(real):
    model = parse(
        f"""({real}[1,3,8,8] x) => (y) {{
            y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x) }}"""
    )
    compiled = compile_model(model, **FALLBACK)
    x = random(1, 3, 8, 8, dtype=np.float32 if real == "float" else np.float16) - 5
    for corner, falls_back in (-5, False), (np.inf, True), (-np.inf, True):
        x[0, 0, :2, :2] = corner
        outputs = compiled.run([x])
        assert outputs.fell_back == falls_back
        # ONNX Runtime's maximum starts from -3.4e38, and so is never -inf.
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        assert_matches(outputs, [windows[:, :, ::2, ::2].max((4, 5))], 4e-3)


@pytest.mark.parametrize("machine, complaint", [("none", "has none"), ("z16", "is older")])
def test_loading_on_a_lesser_machine(scorer, simulate, machine, complaint):
    simulate(machine=machine)
    assert complaint in scorer.run(scorer.load(), sample(3))


@pytest.mark.parametrize(
    "machine, complaint", [("none", "lost its NNPA"), ("z16", "ZDNN_UNAVAILABLE_FUNCTION")]
)
def test_moving_to_a_lesser_machine_and_back(scorer, simulate, machine, complaint):
    compiled, unprepared = scorer.load(), stickle.compile(scorer.source, **OFFLOAD)
    assert scorer.run(compiled, sample(3)) is None
    simulate(machine=machine)
    assert complaint in scorer.run(compiled, sample(3))
    with pytest.raises(stickle.Error, match=complaint):
        unprepared.run([sample(3)])
    simulate(machine="z17")
    assert scorer.run(compiled, sample(3)) is None


def test_concurrent_callers_fall_back_apart(scorer):
    compiled = scorer.load()
    scales = [1, OVERFLOWING, 1, SATURATING] * 10
    inputs = [sample(1 + 7 * index, scale) for index, scale in enumerate(scales)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: compiled.run([x]), inputs))
    for scale, x, outputs in zip(scales, inputs, results, strict=True):
        assert outputs.fell_back == scorer.ran_on_cpu(x, outputs) == (scale != 1)
        assert ("operand is past" in str(outputs.fallback_reason)) == (scale == SATURATING)


def test_the_c_interface_with_the_callers_buffers(scorer):
    def tensors(*arrays):
        """Each is a stickle_tensor of float32."""
        fields = [[a.ctypes.data, a.nbytes, 1, 2, *a.shape, *[0] * 14] for a in arrays]
        return np.array(fields, np.int64).ctypes

    api, model = ctypes.CDLL(BUILD / "lib/libstickle.so"), c_void_p()
    api.stickle_last_error.restype = c_char_p
    assert api.stickle_load(os.fsencode(scorer.library), None, byref(model)) == 0
    for scale in OVERFLOWING, 1:
        x, outputs = sample(6, scale), [np.zeros((6, width), np.float32) for width in (70, 5)]
        details = np.array([40, 0, 0, 0, 0], np.int64)
        arguments = tensors(x), c_int64(1), tensors(*outputs), c_int64(2), details.ctypes
        assert api.stickle_run(model, *arguments) == 0
        assert details[-1] == scorer.ran_on_cpu(x, outputs) == (scale != 1)
    assert b"range violation" in api.stickle_last_error()
    api.stickle_release(model)


def test_the_interface_of_onnx_mlir(scorer):
    session = OMExecutionSession(str(scorer.library))
    for scale in 1, OVERFLOWING:
        x = sample(4, scale)
        assert scorer.ran_on_cpu(x, session.run([x])) == (scale != 1)


def test_the_commands_tell(scorer, tmp_path):
    assert "and a CPU fallback" in succeed("inspect", scorer.library)
    assert json.loads(succeed("inspect", scorer.library, "--json"))["options"]["nnpa_fallback"]
    for scale in 1, OVERFLOWING:
        np.save(tmp_path / "x.npy", sample(4, scale))
        arguments = scorer.library, "--input", tmp_path / "x.npy"
        warning = execute(EXECUTABLE, "run", *arguments).stderr
        assert ("CPU variant gave these outputs: Gemm 'dense'" in warning) == (scale != 1)
        report = json.loads(succeed("bench", *arguments, "--seconds", "0", "--profile", "--json"))
        assert report["fell_back"] == (0 if scale == 1 else report["calls"])
        assert "dense (NNPA)" in [row["name"] for row in report["profile"]]


@pytest.mark.parametrize("target", ["z15", "z16", "z17"])
def test_a_library_for_ibm_z_runs_on_a_z15(scorer, tmp_path, target):
    library, x = tmp_path / "model.so", sample(3)
    stickle.compile(scorer.source, output=library, target=target, **FALLBACK)
    assert scorer.ran_on_cpu(x, run_emulated(library, "z15", [x]))
    if target == "z15":
        simulator = BUILD / "lib/s390x/libzdnn-sim.so"
        assert not scorer.ran_on_cpu(x, run_emulated(library, "z15", [x], simulator))
        x = sample(3, OVERFLOWING)
        assert scorer.ran_on_cpu(x, run_emulated(library, "z15", [x], simulator))


def test_weights_in_one_form_are_stored_once(tmp_path):
    table, packed, offloaded = random(2000, 256), random(256, 2048), random(2048, 256)
    model = parse(
        """(int64[N] ids) => (y) {
            e = Gather(table, ids)  [kept] h = MatMul(e, packed)  y = MatMul(h, offloaded) }""",
        table=table,
        packed=packed,
        offloaded=offloaded,
    )
    rules = tmp_path / "rules.json"
    rules.write_text(json.dumps({"mode": "all", "rules": [{"node": "kept", "device": "cpu"}]}))
    library = tmp_path / "model.so"
    compiled = compile_model(model, output=library, **FALLBACK | {"placement": rules})
    weight_bytes = table.nbytes + packed.nbytes + 1.5 * offloaded.nbytes
    assert weight_bytes < library.stat().st_size < weight_bytes + packed.nbytes / 4
    inputs = {"ids": np.array([5, 1999])}
    assert_matches(compiled.run(inputs), run_onnxruntime(model, inputs), 4e-3)


def test_a_repeated_call_updates_variables_once(tmp_path):
    source = tmp_path / "model.mlir"
    source.write_text("""
        tosa.variable @total = dense<0.0> : tensor<4xf32>
        func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
          %old = tosa.variable_read @total : tensor<4xf32>
          %new = tosa.add %old, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
          tosa.variable_write @total, %new : tensor<4xf32>
          return %new : tensor<4xf32>
        }""")
    compiled, total = stickle.compile(source, **FALLBACK), 0
    for step, falls_back in (3, False), (2**33, True), (2**40, True), (2**40, True):
        outputs = compiled.run([np.full(4, step, np.float32)])
        total += step
        assert outputs.fell_back == falls_back
        np.testing.assert_allclose(outputs[0], total, rtol=1e-6)


def test_what_can_have_no_fallback_is_refused(scorer, tmp_path):
    output = "-o", tmp_path / "model.so"
    assert "needs --nnpa" in fail("compile", scorer.source, "--nnpa-fallback", *output)
    source = tmp_path / "model.mlir"
    source.write_text("""
        func.func @main(%x: tensor<3x9xf32>) -> tensor<*xf32> {
          %s = "zhigh.Stick"(%x) {layout = "2D"} : (tensor<3x9xf32>) -> tensor<*xf16>
          %y = "zhigh.Unstick"(%s) : (tensor<*xf16>) -> tensor<*xf32>
          return %y : tensor<*xf32>
        }""")
    assert "no CPU variant" in fail("compile", source, "--nnpa", "z16", "--nnpa-fallback", *output)
