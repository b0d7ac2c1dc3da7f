"""Models as others' converters write them, against the frameworks that they came from."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from program import compile_text
from reference_model import tool

import stickle
from oracle import assert_matches

pytestmark = pytest.mark.slow


def from_litert(source, folder, form):
    """The converted model, and a function that runs the original in LiteRT's reference kernels."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    converter = Path(sysconfig.get_path("scripts")) / "tosa-converter-for-tflite"
    subprocess.run([converter, source, form, "-o", folder / "model.mlir"], check=True)
    original = Interpreter(str(source), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    original.allocate_tensors()

    def run(x):
        original.set_tensor(original.get_input_details()[0]["index"], x)
        original.invoke()
        return [original.get_tensor(output["index"]) for output in original.get_output_details()]

    return stickle.compile(folder / "model.mlir"), run


@pytest.mark.parametrize("form", ["--text", "--bytecode"])
def test_int8_classifier_from_litert(form, tmp_path):
    from sklearn.datasets import load_digits

    model, original = from_litert(Path(__file__).with_name("digits_int8.tflite"), tmp_path, form)
    digits = load_digits()
    images = np.uint8(np.round(digits.images[:300, None, ..., None] / 16 * 255))
    scores = [model.run([image])[0] for image in images]
    # The converter's rounding is not quite LiteRT's: where the two differ, Arm's reference model
    # gives the converted module's answer.
    steps = np.abs(np.int32(scores) - [original(image)[0] for image in images])
    assert steps.max() <= 1
    assert steps.mean() < 0.01
    assert np.mean(np.argmax(scores, -1).ravel() == digits.target[:300]) > 0.9


def test_stateful_lstm_from_litert(tmp_path):
    examples = tool("tosa-opt").parents[1] / "assets/reference_model/examples"
    source = examples / "test_lstm_stateful_13x21x3_f32/model.tflite"
    model, original = from_litert(source, tmp_path, "--text")
    x = np.random.uniform(-0.1, 0.1, (13, 21, 3)).astype(np.float32)
    for _ in range(2):
        assert_matches(model.run([x]), original(x))


def check_torch(case, dialect, other_inputs=None):
    import torch

    from mlir_models import export_mlir

    model = compile_text(export_mlir(case, dialect, dynamic=other_inputs is not None))
    for inputs in filter(None, [case.inputs, other_inputs]):
        with torch.no_grad():
            expected = case.model(*inputs.values()).numpy()
        assert_matches(model.run([x.numpy() for x in inputs.values()]), [expected], 1e-4)


@pytest.mark.parametrize("dialect", ["tosa", "linalg-on-tensors"])
def test_mobilenet_from_torch_mlir(dialect):
    import transformers as hf

    from export import image_case

    config = hf.MobileNetV2Config(depth_multiplier=0.35, num_labels=10, initializer_range=0.2)
    check_torch(image_case(hf.MobileNetV2ForImageClassification(config), side=64), dialect)


@pytest.mark.parametrize(
    ("dialect", "dynamic"),
    [("tosa", False), ("linalg-on-tensors", False), ("linalg-on-tensors", True)],
)
def test_bert_from_torch_mlir(dialect, dynamic):
    import transformers as hf

    from export import text_case

    sizes = {"hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 128}
    bert = hf.BertModel(hf.BertConfig(num_hidden_layers=2, vocab_size=1000, **sizes))
    case = text_case(bert, length=16, batch=2)
    # With a dynamic sequence, torch-mlir writes layer norms whose sizes contradict each other.
    case.dynamic = {0: "batch"}
    check_torch(case, dialect, text_case(bert, length=16, batch=3).inputs if dynamic else None)


def from_torch(function, *inputs, **options):
    import torch
    from torch_mlir import fx

    class Wrapper(torch.nn.Module):
        def forward(self, *arguments):
            return function(*arguments)

    module = fx.export_and_import(Wrapper(), *inputs, **options)
    model = compile_text(module.operation.get_asm())
    assert_matches(model.run([x.numpy() for x in inputs]), [function(*inputs).numpy()])
    return model


@pytest.mark.parametrize("dialect", ["tosa", "linalg-on-tensors"])
@pytest.mark.parametrize("loss", ["nll_loss", "cross_entropy"])
def test_ignored_labels_from_torch_mlir(loss, dialect):
    import torch

    scores, labels = torch.randn(4, 5), torch.tensor([1, -100, 4, 0])
    function = getattr(torch.nn.functional, loss)
    model = from_torch(function, scores, labels, torch.rand(5), output_type=dialect)
    with pytest.raises(stickle.Error, match="index"):
        model.run([scores.numpy(), np.int64([1, -100, 50, 0]), np.ones(5, np.float32)])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_the_loss_that_torch_mlir_does_not_decompose(reduction):
    """Its body reads at the ignored label, and then selects zero."""
    import torch
    from torch_mlir import compiler_utils, ir
    from torch_mlir.dialects.torch import register_dialect

    x, y = "!torch.vtensor<[4,5],f32>", "!torch.vtensor<[4],si64>"
    loss = f"!torch.vtensor<[{'4' * (reduction == 'none')}],f32>"
    text = f"""func.func @main(%x: {x}, %y: {y}) -> {loss} {{
      %how = torch.constant.int {["none", "mean", "sum"].index(reduction)}
      %weights = torch.constant.none  %ignored = torch.constant.int -100
      %loss, %total = torch.aten.nll_loss_forward %x, %y, %weights, %how, %ignored
        : {x}, {y}, !torch.none, !torch.int, !torch.int -> {loss}, !torch.vtensor<[],f32>
      return %loss : {loss} }}"""
    with ir.Context() as context:
        register_dialect(context)
        linalg = compiler_utils.OutputType.LINALG_ON_TENSORS
        text = str(compiler_utils.lower_mlir_module(False, linalg, ir.Module.parse(text)))
    scores, labels = torch.randn(4, 5), torch.tensor([1, -100, 4, 0])
    expected = torch.nn.functional.nll_loss(scores, labels, reduction=reduction)
    assert_matches(compile_text(text).run([scores.numpy(), labels.numpy()]), [expected.numpy()])
