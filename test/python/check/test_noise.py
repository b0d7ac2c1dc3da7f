"""Dynamically quantized models, whose outputs move when a last bit does."""

import json
from pathlib import Path

import numpy as np
import pytest

from oracle import parse, random, relative_error, run_onnxruntime

from . import models
from .models import WIDTH, check, moved_by, run_check, sample, weights
from .test_page import Outline

LAYERS = 12
FUSED = "{y} = com.microsoft.DynamicQuantizeMatMul({x}, {w}, step)"
PLAIN = """{y}q, {y}s, {y}z = DynamicQuantizeLinear({x})  {y}i = MatMulInteger({y}q, {w}, {y}z)
    {y}f = Cast<to=1>({y}i)  {y}t = Mul({y}s, step)  {y} = Mul({y}f, {y}t)"""


def quantized(
    layer=PLAIN,
    first="[first] h0 = MatMul(x, w)",
    last="y = Identity(z)",
    outputs="y",
    **initializers,
):
    """A float product, and then quantized ones that end in `z`."""
    names = [*(f"h{n}" for n in range(LAYERS)), "z"]
    layers = [layer.format(x=names[n], y=names[n + 1], w=f"w{n}") for n in range(LAYERS)]
    return parse(
        f"""(float[N,{WIDTH}] x) => ({outputs}) {{
            {first}  {" ".join(layers)}  {last} }}""",
        w=weights(),
        step=np.float32(1 / 256),
        **{f"w{n}": np.int8(np.round(weights(256))) for n in range(LAYERS)},
        **initializers,
    )


def placing(*names):
    """A file that offloads those products, whatever that costs."""
    rules = [{"node": name, "device": "nnpa"} for name in names]
    Path("given.json").write_text(json.dumps({"rules": rules}))
    return "given.json"


@pytest.mark.parametrize("layer", [PLAIN, FUSED], ids=["plain", "fused"])
def test_no_node_is_blamed_or_moved_for_noise(layer):
    model, inputs = quantized(layer), sample(2)
    report = check(model, inputs, placement=placing("first"), save_placement="same.json")
    assert not report.passed and report["fault"] is None and report["noise"]["explains_failures"]
    assert report["repair"]["moved"] == [] and not report["repair"]["passed"]
    assert "no node is at fault" in str(report)


def test_the_noise_is_what_a_last_bit_does_in_onnx_runtime():
    """The input's steps are 1, and one element lies on the tie between two of them."""
    model = quantized(first="h0 = Identity(x)")
    x = np.clip(np.round(40 * random(1, WIDTH)), -120, 120)
    x[0, :3] = -128, 127, 10.5
    nudged = x.copy()
    nudged[0, 2] = np.nextafter(x[0, 2], np.float32(11))
    (exact,), (moved,) = (run_onnxruntime(model, {"x": each}) for each in (x, nudged))

    (noise,) = check(model, [x], placement="auto")["noise"]["outputs"]
    assert 0.7 < noise["relative_error"] / relative_error(moved, exact) < 2
    assert 0.5 < noise["absolute_error"] / np.abs(moved - exact).max() < 3


def test_a_fault_beyond_the_noise_is_still_found():
    model = quantized(
        last="[grow] g = MatMul(z, up)  [tiny] t = MatMul(g, down)  [regrow] y = MatMul(t, up)",
        up=weights(1e5),
        down=weights(3e-10),
    )
    placement = placing("first", "grow", "tiny", "regrow")
    report = check(model, sample(2), placement=placement, save_placement="fixed.json")
    assert not report["noise"]["explains_failures"]
    assert report["fault"]["name"] == "tiny" and moved_by(report) == {"tiny"}


def test_one_outputs_noise_does_not_excuse_another():
    model = quantized(outputs="y, h0")
    report = check(model, sample(2), placement=placing("first"), max_relative_error=1e-4)
    noise = {output["name"]: output["relative_error"] for output in report["noise"]["outputs"]}
    assert noise["h0"] == 0 and noise["y"] > 1e-3
    assert report["fault"]["name"] == "first" and not report["noise"]["explains_failures"]


def test_the_text_and_the_page_give_the_noise_of_a_model_that_passes():
    flags = ["--precision=16bit", "--input=a.npz", "--max-relative-error=1", "--html=page.html"]
    text = run_check(quantized(), *flags, status=0).stdout
    for shown in " ".join(text.split()), " ".join(Outline("page.html").texts):
        assert (
            "a last bit can tip one to the next step. That moves output 'y' by up to" in shown
            and "no node is" not in shown
        )


def test_other_models_have_no_noise():
    assert check(models.sound(), sample())["noise"] is None
