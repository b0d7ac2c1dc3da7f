"""Models that are built to go wrong on the accelerator, each in one way, among sound nodes."""

import subprocess

import numpy as np
import onnx

import stickle
from oracle import parse, random, relative_error, run_onnxruntime
from stickle._compiler import EXECUTABLE

WIDTH = 128


def weights(scale=1.0):
    """They keep a vector's length, times `scale`."""
    return (np.linalg.qr(random(WIDTH, WIDTH))[0] * scale).astype(np.float32)


def sample(rows=64):
    return {"x": random(rows, WIDTH)}


def between_sound_layers(nodes, **initializers):
    """`nodes` make `b` of `a`."""
    return parse(
        f"""(float[N,{WIDTH}] x) => (y) {{
            [first] p = MatMul(x, w_first)  [tanh] a = Tanh(p)  {nodes}
            [last] y = MatMul(b, w_last) }}""",
        w_first=weights(),
        w_last=weights(),
        **initializers,
    )


def sound():
    return between_sound_layers("[middle] b = MatMul(a, w)", w=weights())


def overflowing():
    """The operands of `large` are in range, and its sums are not."""
    return between_sound_layers(
        "[grow] g = MatMul(a, up)  [large] h = MatMul(g, up)  [normalize] b = LpNormalization(h)",
        up=weights(3e5),
    )


def underflowing():
    return between_sound_layers(
        "[grow] g = MatMul(a, up)  [tiny] h = MatMul(g, down)  [regrow] b = MatMul(h, up)",
        up=weights(1e5),
        down=weights(3e-9),
    )


def saturating():
    """The CPU computes the large operand of `huge`."""
    return between_sound_layers(
        "[grow] g = Mul(a, up)  [huge] h = MatMul(g, down)  [shrink] b = MatMul(h, down)",
        down=weights(1e-5),
        up=np.float32(1e11),
    )


def cancelling():
    left = weights()
    return between_sound_layers(
        "[left] l = MatMul(a, wl)  [right] r = MatMul(a, wr)  [difference] b = Sub(l, r)",
        wl=left,
        wr=left + weights(1e-3),
    )


def drifting(layers=60):
    nodes = " ".join(f"[layer{n}] h{n + 1} = MatMul(h{n}, w{n})" for n in range(layers))
    return parse(
        f"(float[N,{WIDTH}] x) => (h{layers}) {{ h0 = Identity(x) {nodes} }}",
        **{f"w{n}": weights() for n in range(layers)},
    )


def check(model, inputs, **options):
    """Leaves the model in the working folder."""
    onnx.save(model, "model.onnx")
    return stickle.check("model.onnx", inputs, **{"nnpa": "z16", "placement": "all"} | options)


def run_check(model, *flags, status):
    """The finished command, on a sample in a.npz."""
    onnx.save(model, "model.onnx")
    np.savez("a.npz", **sample())
    command = [EXECUTABLE, "check", "model.onnx", *flags]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def by_name(report):
    return {node["name"]: node for node in report["nodes"]}


def moved_by(report):
    return {node["name"] for node in report["repair"]["moved"]}


def error_under(placement, inputs, model="model.onnx", nnpa="z16"):
    """Of the first output, against ONNX Runtime, without the check's help."""
    compiled = stickle.compile(model, nnpa=nnpa, placement=placement)
    return relative_error(compiled.run(inputs)[0], run_onnxruntime(model, inputs)[0])
