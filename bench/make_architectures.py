"""Exports small models of families outside the zoo, with seeded random weights. Downloads nothing.

They are written by both of PyTorch's exporters, as NAME.torchscript and NAME.dynamo, and show
whether the compiler's results and speed hold beyond the models it was tuned on.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers as hf
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from export import Case, by_keyword, image_case, main, text_case

# The sizes of a small encoder-decoder, in the spelling that Whisper and DETR share.
ENCODER_DECODER = {
    "d_model": 192,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 6,
    "decoder_attention_heads": 6,
    "encoder_ffn_dim": 768,
    "decoder_ffn_dim": 768,
}
ENCODER = {
    "hidden_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "intermediate_size": 688,
}
# The dynamo exporter fails on the fused attention of Swin and T5, so they spell it out.
EAGER = {"attn_implementation": "eager"}


class UNet(nn.Module):
    """Halves an image twice, then restores it with the help of each level's features."""

    def __init__(self, widths: tuple[int, ...] = (3, 24, 48, 96)) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.down = nn.ModuleList(self.block(*level) for level in levels)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 4, 2, 1) for a, b in levels[:0:-1])
        self.merge = nn.ModuleList(self.block(2 * a, a) for a, _ in levels[:0:-1])
        self.head = nn.Conv2d(widths[1], 5, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.down[0](x)]
        for down in self.down[1:]:
            levels.append(down(nn.functional.max_pool2d(levels[-1], 2)))
        x = levels.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([up(x), levels.pop()], 1))
        return self.head(x)


class SteppedLstm(nn.Module):
    """Steps an LSTM cell in Python, which exporters unroll."""

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.head = nn.LSTMCell(100, 150), nn.Linear(150, 3)

    def forward(self, x: Tensor) -> Tensor:
        state = None
        for step in x.unbind(0):
            state = self.cell(step, state)
        return self.head(state[0]).softmax(-1)


class GatedLoop(nn.Module):
    """A gated recurrence, which the dynamo exporter writes as a Loop."""

    def __init__(self) -> None:
        super().__init__()
        self.input, self.recurrent = nn.Linear(100, 300), nn.Linear(150, 300)

    def forward(self, x: Tensor) -> Tensor:
        def advance(step: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            gates = self.input(x.index_select(0, step[None])[0]) + self.recurrent(state)
            keep = gates[:, :150].sigmoid()
            return step + 1, keep * state + (1 - keep) * gates[:, 150:].tanh()

        start = torch.tensor(0), torch.zeros(x.size(1), 150)
        return torch.while_loop(lambda step, _: step < x.size(0), advance, start)[1]


class Recommender(nn.Module):
    """Scores the pairwise products of embedded categories, as DLRM does."""

    def __init__(self, fields: int = 13) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(1000, 24) for _ in range(fields))
        self.register_buffer("pairs", torch.tril_indices(fields, fields, -1))
        hidden = nn.Linear(fields * (fields - 1) // 2, 200)
        self.top = nn.Sequential(hidden, nn.BatchNorm1d(200), nn.PReLU(200), nn.Linear(200, 1))

    def forward(self, categories: Tensor) -> Tensor:
        rows = torch.stack([table(categories[:, i]) for i, table in enumerate(self.tables)], 1)
        products = rows @ rows.transpose(1, 2)
        return self.top(products[:, self.pairs[0], self.pairs[1]]).sigmoid()


class OnnxNode(torch.autograd.Function):
    """An ONNX operator that the TorchScript exporter has no function for."""

    @staticmethod
    def symbolic(graph: Any, operator: str, attributes: dict[str, int], *inputs: Any) -> Any:
        return graph.op(operator, *inputs, **{f"{k}_i": v for k, v in attributes.items()})

    @staticmethod
    def forward(_: Any, operator: str, attributes: dict[str, int], *inputs: Tensor) -> Tensor:
        feeds = {f"x{i}": tensor.detach().numpy() for i, tensor in enumerate(inputs)}
        node = onnx.helper.make_node(operator, list(feeds), ["y"], **attributes)
        return torch.from_numpy(ReferenceEvaluator(node, {"": 17}).run(None, feeds)[0].copy())


def convolve(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=1.0), nn.SiLU())


class CrossStage(nn.Module):
    """Takes half of its channels through a residual block, and mixes them with the rest."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.split, self.mix = convolve(inputs, outputs, 1), convolve(3 * half, outputs, 1)
        self.block = nn.Sequential(convolve(half, half), convolve(half, half))

    def forward(self, x: Tensor) -> Tensor:
        kept, taken = self.split(x).chunk(2, 1)
        return self.mix(torch.cat([kept, taken, taken + self.block(taken)], 1))


class Detector(nn.Module):
    """Has the layers and widths of a small YOLOv8, and gives the best boxes after suppression."""

    CLASSES, BINS, MOST_PER_CLASS, REPORTED = 80, 16, 100, 20

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128, 256)) -> None:
        super().__init__()
        self.stem = convolve(3, widths[0], stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(convolve(a, b, stride=2), CrossStage(b, b)) for a, b in pairwise(widths)
        )
        top, levels = widths[-1], list(pairwise(widths[2:]))
        self.reduce, self.pooled = convolve(top, top // 2, 1), convolve(2 * top, top, 1)
        self.to_finer = nn.ModuleList(CrossStage(a + b, a) for a, b in levels[::-1])
        self.shrink = nn.ModuleList(convolve(a, a, stride=2) for a, _ in levels)
        self.to_coarser = nn.ModuleList(CrossStage(a + b, b) for a, b in levels)
        self.sides = nn.ModuleList(self.head(width, 4 * self.BINS) for width in widths[2:])
        self.classes = nn.ModuleList(self.head(width, self.CLASSES) for width in widths[2:])
        self.least_score = 0.0

    @staticmethod
    def head(inputs: int, outputs: int) -> nn.Module:
        last = nn.Conv2d(outputs, outputs, 1)
        return nn.Sequential(convolve(inputs, outputs), convolve(outputs, outputs), last)

    def pyramid(self, x: Tensor) -> list[Tensor]:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pools = [self.reduce(levels.pop())]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        merged = [self.pooled(torch.cat(pools, 1))]
        for merge in self.to_finer:
            larger = nn.functional.interpolate(merged[-1], scale_factor=2)
            merged.append(merge(torch.cat([larger, levels.pop()], 1)))
        levels = [merged.pop()]
        for shrink, merge in zip(self.shrink, self.to_coarser, strict=True):
            levels.append(merge(torch.cat([shrink(levels[-1]), merged.pop()], 1)))
        return levels

    def propose(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Gives each cell's box as [1, cells, 4], and its scores as [1, classes, cells]."""
        boxes, scores = [], []
        for level, sides, classes in zip(self.pyramid(x), self.sides, self.classes, strict=True):
            height, width = int(level.size(2)), int(level.size(3))
            centres = torch.from_numpy(np.mgrid[:height, :width].reshape(1, 2, -1) + 0.5).float()
            chances = sides(level).view(1, 4, self.BINS, -1).softmax(2)
            before, after = (chances * torch.arange(self.BINS)[:, None]).sum(2).chunk(2, 1)
            stride = int(x.size(2)) // height
            boxes.append(torch.cat([centres - before, centres + after], 1) * stride)
            scores.append(classes(level).flatten(2))
        return torch.cat(boxes, 2).transpose(1, 2), torch.cat(scores, 2).sigmoid()

    def fit(self, image: Tensor) -> None:
        """Keeps the scores from saturating, and lets a few hundred pass, as training would."""
        self.train().propose(image)
        self.least_score = self.eval().propose(image)[1].quantile(0.997).item()

    def forward(self, x: Tensor) -> Tensor:
        boxes, scores = self.propose(x)
        limits = map(torch.tensor, ([self.MOST_PER_CLASS], [0.45], [self.least_score]))
        kept = OnnxNode.apply("NonMaxSuppression", {}, boxes, scores, *limits)
        best, order = scores[0][kept[:, 1], kept[:, 2]].topk(self.REPORTED)
        _, label, cell = kept[order].unbind(1)
        return torch.cat([boxes[0][cell], best[:, None], label[:, None].float()], 1)


class Vocoder(nn.Module):
    """Follows Vocos: from sound to mel bands, through ConvNeXt blocks, and back by inverse STFT."""

    FRAME, HOP, BANDS = 1024, 256, 100

    def __init__(self, width: int = 256, depth: int = 4) -> None:
        super().__init__()
        bins = self.FRAME // 2 + 1
        self.register_buffer("window", torch.hann_window(self.FRAME))
        mels = hf.audio_utils.mel_filter_bank(bins, self.BANDS, 0, 12000, 24000)
        self.register_buffer("mels", torch.from_numpy(mels).float())
        self.embed = nn.Conv1d(self.BANDS, width, 7, padding=3)
        self.mixers = nn.ModuleList(
            nn.Conv1d(width, width, 7, padding=3, groups=width) for _ in range(depth)
        )
        self.blocks = nn.ModuleList(self.block(width) for _ in range(depth))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * bins))

    @staticmethod
    def block(width: int) -> nn.Module:
        widen, narrow = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)
        return nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)

    def overlap_add(self, frames: Tensor) -> Tensor:
        parts = frames.chunk(self.FRAME // self.HOP, 2)
        padded = (
            nn.functional.pad(part, (0, 0, shift, len(parts) - 1 - shift))
            for shift, part in enumerate(parts)
        )
        return reduce(torch.add, padded).flatten(1)

    def forward(self, sound: Tensor) -> Tensor:
        padded = nn.functional.pad(sound, (self.FRAME // 2, self.FRAME // 2), "reflect")
        spectrum = OnnxNode.apply(
            "STFT", {}, padded[..., None], torch.tensor(self.HOP), self.window
        )
        bands = spectrum.square().sum(3).sqrt() @ self.mels
        x = self.embed(bands.clamp(min=1e-7).log().transpose(1, 2))
        for mix, block in zip(self.mixers, self.blocks, strict=True):
            x = x + block(mix(x).transpose(1, 2)).transpose(1, 2)
        loudness, phase = self.head(x.transpose(1, 2)).chunk(2, 2)
        loudness = loudness.exp().clamp(max=100)
        spectrum = torch.stack([loudness * phase.cos(), loudness * phase.sin()], 3)
        frames = OnnxNode.apply("DFT", {"axis": 2, "inverse": 1, "onesided": 1}, spectrum)
        frames = frames[..., 0] * self.window
        # At this hop, the squares of Hann windows add up to 1.5.
        return self.overlap_add(frames)[:, self.FRAME // 2 : -self.FRAME // 2] / 1.5


def convnext() -> Case:
    """7x7 depthwise convolutions, and layer norms across channels."""
    config = hf.ConvNextConfig(
        hidden_sizes=[40, 80, 160, 320], depths=[2, 2, 2, 2], layer_scale_init_value=1.0
    )
    return image_case(hf.ConvNextModel(config))


def regnet() -> Case:
    """Grouped convolutions and squeeze-and-excitation."""
    config = hf.RegNetConfig(hidden_sizes=[48, 104, 208, 440], depths=[1, 2, 3, 2], groups_width=8)
    return image_case(hf.RegNetModel(config))


def swin() -> Case:
    """Attention in shifted windows."""
    config = hf.SwinConfig(embed_dim=64, depths=[2, 2, 2], num_heads=[2, 4, 8], **EAGER)
    return image_case(hf.SwinModel(config))


def deeplab() -> Case:
    """Segmentation: dilated convolutions on an odd size, and computed padding."""
    config = hf.MobileNetV2Config(depth_multiplier=0.5, output_stride=8, num_labels=21)
    return image_case(hf.MobileNetV2ForSemanticSegmentation(config), side=193)


def segformer() -> Case:
    """Segmentation: attention to a reduced grid, and bilinear resizing."""
    config = hf.SegformerConfig(depths=[1, 1, 1, 1], decoder_hidden_size=128, num_labels=19)
    return image_case(hf.SegformerForSemanticSegmentation(config))


def unet() -> Case:
    """Transposed convolutions and group norms."""
    return Case(UNet(), {"x": torch.randn(1, 3, 92, 116)}, {0: "batch"})


def detr() -> Case:
    """Detection: a convolutional backbone under an encoder-decoder with object queries."""
    backbone = hf.ResNetConfig(
        embedding_size=32, hidden_sizes=[64, 128, 256, 512], depths=[1, 1, 1, 1]
    )
    config = hf.DetrConfig(
        backbone_config=backbone, num_labels=20, init_std=0.08, **ENCODER_DECODER
    )
    return by_keyword(hf.DetrForObjectDetection(config), pixel_values=torch.randn(1, 3, 230, 310))


def whisper() -> Case:
    """Speech: 1-D convolutions, attention over 1,500 frames, and a decoder."""
    return by_keyword(
        hf.WhisperModel(hf.WhisperConfig(use_cache=False, **ENCODER_DECODER)),
        input_features=torch.randn(1, 80, 3000),
        decoder_input_ids=torch.randint(1, 1000, (1, 11)),
        decoder_attention_mask=torch.ones(1, 11, dtype=torch.int64),
    )


def wav2vec2() -> Case:
    """Speech: strided and grouped 1-D convolutions on the waveform."""
    config = hf.Wav2Vec2Config(conv_dim=[128] * 7, **ENCODER)
    return by_keyword(hf.Wav2Vec2ForCTC(config), input_values=torch.randn(1, 32000))


def hifigan() -> Case:
    """A vocoder: transposed and dilated 1-D convolutions."""
    config = hf.SpeechT5HifiGanConfig(upsample_initial_channel=128, initializer_range=0.06)
    return Case(hf.SpeechT5HifiGan(config), {"spectrogram": torch.randn(1, 37, 80)})


def vocos() -> Case:
    """A vocoder between an STFT and its inverse, on two seconds of sound."""
    return Case(Vocoder(), {"sound": torch.randn(1, 48128)})


def yolo() -> Case:
    """Detection: a feature pyramid, 80 classes for each of 2,100 boxes, and suppression."""
    return Case(Detector(), {"image": torch.randn(1, 3, 320, 320)})


def t5() -> Case:
    """An encoder-decoder with RMS norms and bucketed relative positions."""
    config = hf.T5Config(
        vocab_size=4001, d_model=256, d_kv=32, d_ff=1024, num_layers=2, use_cache=False, **EAGER
    )
    return by_keyword(
        hf.T5ForConditionalGeneration(config),
        input_ids=torch.randint(1, 1000, (2, 77)),
        decoder_input_ids=torch.randint(1, 1000, (2, 19)),
    )


def llama() -> Case:
    """A decoder with grouped-query attention, rotary positions and RMS norms."""
    config = hf.LlamaConfig(vocab_size=4001, num_key_value_heads=2, use_cache=False, **ENCODER)
    return text_case(hf.LlamaForCausalLM(config), length=100, batch=2)


def deberta() -> Case:
    """An encoder whose attention gathers scores by relative position."""
    config = hf.DebertaV2Config(
        vocab_size=4001,
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        **ENCODER,
    )
    return text_case(hf.DebertaV2Model(config), length=90, batch=2, dynamic=False)


def recommender() -> Case:
    """Embedding tables and advanced indexing."""
    return Case(Recommender(), {"categories": torch.randint(1000, (50, 13))}, {0: "batch"})


def unrolled_lstm() -> Case:
    return Case(SteppedLstm(), {"x": torch.randn(20, 9, 100)}, {1: "batch"})


def loop_rnn() -> Case:
    return Case(GatedLoop(), {"x": torch.randn(40, 9, 100)}, {1: "batch"})


def write(build: Callable[[], Case], dynamo: bool, folder: Path) -> None:
    case = build()
    # Fresh biases are zeros and fresh scales are ones, which would hide a misplaced one.
    with torch.no_grad():
        for parameter in case.model.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
        if isinstance(case.model, Detector):
            case.model.fit(**case.inputs)
    case.export(folder, dynamo)


BUILDERS = [
    convnext,
    regnet,
    swin,
    deeplab,
    segformer,
    unet,
    detr,
    yolo,
    whisper,
    wav2vec2,
    hifigan,
    vocos,
    t5,
    llama,
    deberta,
    recommender,
    unrolled_lstm,
    loop_rnn,
]

if __name__ == "__main__":
    writers = {
        f"{build.__name__}.{exporter}": partial(write, build, exporter == "dynamo")
        for build in BUILDERS
        for exporter in ("torchscript", "dynamo")
    }
    del writers["loop_rnn.torchscript"]  # That exporter has no while_loop.
    del writers["yolo.dynamo"], writers["vocos.dynamo"]  # That one has no OnnxNode.
    main(writers, "build/zoo/architectures", __doc__)
