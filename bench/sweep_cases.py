"""The cases that op_sweep.py times: operators and small graphs, at the sizes of real models."""

from collections.abc import Iterator
from dataclasses import replace

from sweep_graphs import (
    Case,
    Shape,
    boxes,
    constant,
    distinct,
    dynamic,
    graph,
    indices,
    ints,
    literal,
    mask,
    normal,
    op,
    uniform,
    weights,
)

IMAGE = (1, 64, 112, 112)
PHOTO = (1, 3, 480, 640)
TOKENS = (4, 128, 768)
MATRIX = (1000, 1000)
CACHE = (1, 12, 1024, 64)
END = 1 << 40


def elementwise() -> Iterator[Case]:
    tokens = normal(*TOKENS)
    for name in (
        *("Relu", "Sigmoid", "Tanh", "Exp", "Erf", "Gelu", "Softplus", "Mish", "HardSwish", "Elu"),
        *("Sin", "Tan", "Atan", "Sinh", "Round", "Sign", "IsNaN", "Reciprocal"),
    ):
        yield op(name, tokens)
    for name in ("Log", "Sqrt", "Asin"):
        yield op(name, uniform(0.01, 1, *TOKENS))
    for dtype in ("float16", "float64"):
        for name in ("Tanh", "Exp", "Sigmoid"):
            yield op(name, normal(*TOKENS, dtype=dtype))
    for dtype in ("float32", "float16", "float64", "int32", "int64"):
        numbers = uniform(1, 100, *TOKENS, dtype=dtype)
        for name in ("Add", "Div", "Mod<fmod=1>"):
            yield op(name, numbers, numbers)
    for power in (2.0, 0.5, 2.2):
        yield op("Pow", uniform(0.1, 2, *TOKENS), literal(power), note=str(power))
    for shapes in ((IMAGE, (64, 1, 1)), ((480, 640, 3), (3,)), ((1000, 1), (1, 1000))):
        yield op("Mul", normal(*shapes[0]), normal(*shapes[1]))
    yield op("PRelu", normal(*IMAGE), weights(64, 1, 1))
    yield op("Where", mask(*TOKENS), tokens, tokens)
    yield op("Less", tokens, tokens)
    yield op("And", mask(*MATRIX), mask(*MATRIX))
    for source, target in (("float32", 10), ("float16", 1), ("float32", 7), ("uint8", 1)):
        yield op(f"Cast<to={target}>", uniform(0, 200, *TOKENS, dtype=source))
    scale, zero = literal(0.02), literal(128, "uint8")
    yield op("QuantizeLinear", tokens, scale, zero)
    yield op("DequantizeLinear", uniform(0, 255, *TOKENS, dtype="uint8"), scale, zero)
    yield graph("DynamicQuantizeLinear", "y, s, p = DynamicQuantizeLinear(a)", tokens)


def reductions() -> Iterator[Case]:
    shape: Shape
    places = ((MATRIX, (0,)), (MATRIX, (1,)), (MATRIX, (0, 1)), ((300_000, 3), (1,)))
    for shape, axes in (*places, ((100_000, 8), (0,)), (IMAGE, (1,)), (TOKENS, (1,))):
        for name in ("ReduceSum", "ReduceMax"):
            yield op(name, normal(*shape), ints(*axes), note=str(list(axes)))
    for name in ("ReduceL2", "ReduceLogSumExp", "ReduceMean"):
        yield op(name, normal(*TOKENS), ints(2))
    for dtype in ("float16", "float64", "int64"):
        yield op("ReduceSum", uniform(0, 9, *MATRIX, dtype=dtype), ints(1))
    for shape, axis in (((1, 50257), 1), (MATRIX, 1), ((1, 21, 256, 256), 1), ((100_000, 10), 1)):
        for name in ("ArgMax", "Softmax"):
            yield op(f"{name}<axis={axis}>", normal(*shape))
    yield op("Softmax", normal(100_000, 2))
    yield op("LogSoftmax", normal(32, 32000))
    for dtype in ("float32", "float16", "float64"):
        yield op("Softmax", normal(12, 256, 256, dtype=dtype))
        gain = weights(768, dtype=dtype)
        yield op("LayerNormalization", normal(*TOKENS, dtype=dtype), gain, gain)
    yield op("RMSNormalization", normal(*TOKENS), weights(768))
    yield op("LpNormalization", normal(*MATRIX))
    image, gain = normal(*IMAGE), constant(uniform(0.5, 2, 64))
    yield op("BatchNormalization", image, gain, gain, gain, gain)
    yield op("InstanceNormalization", image, gain, gain)
    yield op("GroupNormalization<num_groups=8>", image, gain, gain)
    yield op("LRN<size=5>", normal(1, 96, 55, 55))
    for shape, axis in ((MATRIX, 0), (MATRIX, 1), ((1_000_000,), 0), (IMAGE, 1)):
        yield op("CumSum", normal(*shape), literal(axis, "int64"), note=str(axis))
    yield op("CumSum", indices(2, 64, 512), literal(1, "int64"))


def searches() -> Iterator[Case]:
    for shape, count in (
        *(((1, 50257), 1), ((1, 50257), 50), ((64, 1000), 5), ((4096, 8), 2)),
        *(((1, 1_000_000), 100), ((1, 24000), 300), ((1, 32000), 32000)),
    ):
        yield op("TopK", normal(*shape), ints(count), note=f"k={count}", outputs="y, z")
    for share in (0.01, 0.5):
        yield op("NonZero", mask(*MATRIX, share=share), note=f"{share:.0%}")
    yield op("Compress<axis=0>", normal(25200, 85), mask(25200, share=0.05))
    yield op("Unique", indices(1000, 100_000))
    for count, classes, threshold in ((8400, 80, 0.999), (8400, 1, 0.9), (3000, 1, 0.0)):
        scores, limits = uniform(0, 1, 1, classes, count), (literal([0.5]), literal([threshold]))
        note = f"over {threshold}"
        yield op("NonMaxSuppression", boxes(1, count), scores, ints(100), *limits, note=note)


def indexing() -> Iterator[Case]:
    for dtype in ("float32", "float16", "int8"):
        yield op("Gather", constant(uniform(-9, 9, 8000, 768, dtype=dtype)), indices(8000, 4, 128))
    yield op("Gather", weights(500_000, 16), indices(500_000, 1024, 26))
    yield op("Gather", normal(100_000), indices(100_000, 100_000))
    yield op("Gather<axis=1>", normal(*MATRIX), indices(1000, 300))
    yield op("Gather<axis=1>", normal(*IMAGE), indices(64, 64))
    for axis in (0, 1):
        yield op(f"GatherElements<axis={axis}>", normal(*MATRIX), indices(1000, 300, 1000))
    yield op("GatherND", normal(100, 100, 64), indices(100, 5000, 2))
    yield op("GatherND", normal(*MATRIX), indices(1000, 50000, 2))
    yield op("ScatterND", normal(10000, 128), distinct(10000, 2000, 1), normal(2000, 128))
    yield op("ScatterND", normal(100_000), distinct(100_000, 50000, 1), normal(50000))
    add, edges = '<reduction="add">', normal(20000, 64)
    yield op(f"ScatterND{add}", normal(5000, 64), indices(5000, 20000, 1), edges)
    yield op(f"ScatterElements{add}", normal(5000, 64), indices(5000, 20000, 64), edges)
    yield op("ScatterElements<axis=1>", normal(8, 50257), distinct(50257, 8, 50), normal(8, 50))
    yield op("OneHot", indices(1000, 1000), literal(1000, "int64"), literal([0, 1]))
    yield op("Trilu", normal(*MATRIX))
    yield op("ReverseSequence", normal(128, 32, 256), uniform(1, 128, 32, dtype="int64"))


def movement() -> Iterator[Case]:
    for dtype in ("float32", "float16", "uint8", "int64"):
        yield op("Transpose", uniform(0, 99, *MATRIX, dtype=dtype))
    for dtype in ("float32", "uint8"):
        yield op("Transpose<perm=[0,3,1,2]>", uniform(0, 99, 1, 480, 640, 3, dtype=dtype))
        yield op("Transpose<perm=[0,2,3,1]>", uniform(0, 99, *PHOTO, dtype=dtype))
    image = normal(*IMAGE)
    yield op("Transpose<perm=[0,2,3,1]>", image)
    yield op("Transpose<perm=[0,2,1,3]>", normal(4, 128, 12, 64))
    yield op("Concat<axis=1>", image, image)
    yield op("Concat<axis=1>", *[normal(100_000, 1)] * 4)
    for dtype in ("float32", "float16"):
        cache = dynamic(normal(*CACHE, dtype=dtype), 2)
        yield op("Concat<axis=2>", cache, normal(1, 12, 1, 64, dtype=dtype), note="KV cache")
    yield op("Split<axis=2, num_outputs=2>", normal(*TOKENS), outputs="y, z")
    yield op("Slice", image, ints(0, 0), ints(END, END), ints(2, 3), ints(2, 2), note="step 2")
    yield op("Slice", image, ints(-1), ints(-END), ints(3), ints(-1), note="flip")
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield op(f'Pad<mode="{mode}">', image, ints(0, 0, 3, 3, 0, 0, 3, 3))
    yield op("Tile", normal(128, 100), ints(8, 8))
    yield op("Expand", normal(1, 4, 1, 512, 64), ints(1, 4, 4, 512, 64))
    for mode in ("DCR", "CRD"):
        yield op(f'DepthToSpace<blocksize=2, mode="{mode}">', image)
    yield op("SpaceToDepth<blocksize=2>", image)
    yield op("Identity", image)
    yield op("Col2Im<strides=[2,2]>", normal(1, 32 * 9, 31 * 31), ints(63, 63), ints(3, 3))


def images() -> Iterator[Case]:
    image, small, double = normal(*IMAGE), normal(1, 64, 56, 56), literal([1, 1, 2, 2])
    for name in ("MaxPool", "AveragePool"):
        yield op(f"{name}<kernel_shape=[2,2], strides=[2,2]>", image)
        yield op(f"{name}<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>", image)
        yield op(f"{name}<kernel_shape=[13,13], pads=[6,6,6,6]>", normal(1, 256, 20, 20))
        yield op(f"{name}<kernel_shape=[3], strides=[3]>", normal(1, 64, 16000))
        yield op(f"{name}<kernel_shape=[2,2,2], strides=[2,2,2]>", normal(1, 16, 32, 32, 32))
        yield op(f"Global{name}", normal(1, 2048, 7, 7))
    yield op("MaxPool<kernel_shape=[2,2], strides=[2,2]>", image, note="indices", outputs="y, z")
    pool = "MaxPool<kernel_shape=[3,3], strides=[2,2]>"
    yield op(pool, uniform(0, 255, *IMAGE, dtype="uint8"))
    for mode in ("nearest", "linear", "cubic"):
        yield op(f'Resize<mode="{mode}">', small, None, double, note="x2")
        yield op(f'Resize<mode="{mode}">', normal(*PHOTO), None, None, ints(1, 3, 224, 224))
    floor = 'Resize<nearest_mode="floor", coordinate_transformation_mode="asymmetric">'
    yield op(floor, small, None, double, note="x2")
    yield op(floor, dynamic(small, 2, 3), None, double, note="x2")
    yield op('Resize<mode="linear">', dynamic(small, 2, 3), None, double, note="x2")
    smooth = 'Resize<mode="linear", antialias=1>'
    yield op(smooth, normal(*PHOTO), None, None, ints(1, 3, 224, 224))
    frame = uniform(0, 255, 1, 480, 640, 3, dtype="uint8")
    yield op('Resize<mode="linear">', frame, None, None, ints(1, 224, 224, 3))
    yield op('Resize<mode="linear">', normal(1, 8, 16, 32, 32), None, literal([1, 1, 2, 2, 2]))
    for mode in ("linear", "nearest"):
        yield op(f'GridSample<mode="{mode}">', small, uniform(-1, 1, 1, 56, 56, 2))
    for ratio in (0, 2):
        bins = f"output_height=7, output_width=7, spatial_scale=0.1, sampling_ratio={ratio}"
        case = op(f"RoiAlign<{bins}>", normal(1, 256, 64, 64), boxes(100), indices(1, 100))
        yield replace(case, opset=16)


def convolutions() -> Iterator[Case]:
    same, small = "pads=[1,1,1,1]", normal(1, 64, 56, 56)
    for dtype in ("float32", "float16"):
        data = normal(1, 64, 56, 56, dtype=dtype)
        yield op(f"Conv<{same}>", data, weights(64, 64, 3, 3, dtype=dtype))
    yield op(f"Conv<{same}>", small, normal(64, 64, 3, 3))
    yield op(f"Conv<{same}>", normal(1, 512, 7, 7), weights(512, 512, 3, 3))
    yield op("Conv<strides=[2,2], pads=[3,3,3,3]>", normal(1, 3, 224, 224), weights(64, 3, 7, 7))
    yield op("Conv<strides=[16,16]>", normal(1, 3, 224, 224), weights(768, 3, 16, 16))
    for channels in (1, 3, 21, 256):
        yield op("Conv", normal(*IMAGE), weights(channels, 64, 1, 1))
    for channels in (1, 3):
        yield op(f"Conv<{same}>", normal(*IMAGE), weights(channels, 64, 3, 3))
    yield op("Conv<pads=[2,2,2,2]>", normal(1, 1, 480, 640), weights(1, 1, 5, 5))
    yield op("Conv<group=3, pads=[5,5,5,5]>", normal(*PHOTO), weights(3, 1, 11, 11))
    yield op(f"Conv<group=64, {same}>", small, weights(64, 1, 3, 3))
    yield op("Conv<group=64, pads=[3,3,3,3]>", small, weights(64, 1, 7, 7))
    yield op(f"Conv<group=32, {same}>", normal(1, 128, 56, 56), weights(128, 4, 3, 3))
    yield op("Conv<strides=[5]>", normal(1, 1, 16000), weights(512, 1, 10))
    yield op("Conv<dilations=[3], pads=[9,9]>", normal(1, 64, 4000), weights(64, 64, 7))
    yield op("Conv<group=256, pads=[15,15]>", normal(1, 256, 500), weights(256, 1, 31))
    yield op("Conv<pads=[1,1,1,1,1,1]>", normal(1, 16, 16, 32, 32), weights(32, 16, 3, 3, 3))
    yield op("ConvTranspose<strides=[2,2]>", small, weights(64, 32, 2, 2))
    for channels in (3, 32):
        yield op(f"ConvTranspose<strides=[2,2], {same}>", small, weights(64, channels, 4, 4))
    yield op(f"ConvTranspose<group=64, strides=[2,2], {same}>", small, weights(64, 1, 4, 4))
    yield op("ConvTranspose<strides=[8], pads=[4,4]>", normal(1, 256, 200), weights(256, 128, 16))
    yield op("ConvTranspose<strides=[256]>", normal(1, 514, 100), weights(514, 1, 1024))
    data, scale = uniform(0, 255, 1, 64, 56, 56, dtype="uint8"), literal(0.01)
    for group in (1, 64):
        filters = constant(uniform(-60, 60, 64, 64 // group, 3, 3, dtype="int8"))
        centre, kernel = literal(128, "uint8"), (filters, scale, literal(0, "int8"))
        node = f"QLinearConv<group={group}, {same}>"
        yield op(node, data, scale, centre, *kernel, literal(0.1), centre)


def products() -> Iterator[Case]:
    left: Shape
    right: Shape
    for dtype in ("float32", "float16", "float64"):
        for rows in (1, 128):
            yield op("MatMul", normal(rows, 768, dtype=dtype), weights(768, 3072, dtype=dtype))
    for dtype in ("int32", "int64"):
        yield op("MatMul", *[uniform(0, 9, 256, 256, dtype=dtype)] * 2)
    for left, right in (
        *(((1, 768), (768, 3072)), ((4, 768), (768, 3072)), ((3072, 768), (768,))),
        *(((100_000,), (100_000,)), ((512, 512), (512, 512)), ((1000, 1), (1, 1000))),
        *(((20000, 3, 3), (20000, 3, 3)), ((20000, 4, 4), (20000, 4, 1))),
        *(((1024, 27, 16), (1024, 16, 27)), ((12, 1, 1024), (12, 1024, 64))),
        ((8, 50000), (50000, 8)),
    ):
        yield op("MatMul", normal(*left), normal(*right))
    for depth, columns in ((256, 1), (256, 2), (3, 3), (30, 64), (128, 10)):
        yield op("MatMul", dynamic(normal(10000, depth), 0), weights(depth, columns))
    yield op("MatMul", dynamic(normal(1, 768), 0), weights(768, 3072))
    yield op("MatMul", weights(1024, 1024), normal(1024, 1))
    yield op("Gemm<transB=1>", normal(1, 384), normal(20000, 384))
    yield op("Gemm<transA=1>", normal(2000, 256), normal(2000, 256))
    for rows in (1, 128):
        data, signed = uniform(0, 255, rows, 768, dtype="uint8"), uniform(-60, 60, 768, 3072)
        signed = replace(signed, dtype="int8")
        yield op("MatMulInteger", data, constant(signed))
        yield op("MatMulInteger", data, signed)
        node = "com.microsoft.MatMulNBits<K=2048, N=2048, bits=4, block_size=32, accuracy_level=0>"
        packed = constant(uniform(0, 255, 2048, 64, 16, dtype="uint8"))
        yield op(node, normal(rows, 2048), packed, weights(2048 * 64))
    for equation, left, right in (
        ("bhqd,bhkd->bhqk", (2, 12, 128, 64), (2, 12, 128, 64)),
        ("bqc,bchw->bqhw", (1, 100, 256), (1, 256, 64, 64)),
        ("bd,bd->b", (10000, 64), (10000, 64)),
        ("bd,bnd->bn", (64, 128), (64, 200, 128)),
        ("bi,bj->bij", (1000, 32), (1000, 32)),
    ):
        yield op(f'Einsum<equation="{equation}">', normal(*left), normal(*right))
    chain = normal(128, 128)
    yield op('Einsum<equation="ij,jk,kl->il">', chain, chain, chain)
    yield op("Det", normal(5000, 3, 3))


def signals() -> Iterator[Case]:
    for length in (400, 512, 2048):
        hop, window = literal(length // 4, "int64"), constant(uniform(0, 1, length))
        yield op("STFT", normal(1, 48000, 1), hop, window)
    for shape in ((100, 256, 1), (1, 1024, 2), (1, 4096, 1), (16, 4096, 2)):
        yield op("DFT", normal(*shape))


def layers() -> Iterator[Case]:
    for name, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for batch, width in ((1, 32), (1, 256), (32, 128)):
            matrix = weights(1, gates * width, width)
            yield op(f"{name}<hidden_size={width}>", normal(100, batch, width), matrix, matrix)
    attend = "t = Transpose<perm=[0,1,3,2]>(b) s = MatMul(a, t) p = Softmax(s) y = MatMul(p, c)"
    cache, step = dynamic(normal(*CACHE), 2), normal(1, 12, 1, 64, scale=0.1)
    yield graph("attention", attend, step, cache, cache)
    yield graph("attention", attend, *[normal(1, 12, 512, 64, scale=0.3)] * 3)
    yield graph("attention", attend, *[normal(192, 3, 49, 32, scale=0.3)] * 3)
    yield op("Attention<is_causal=1>", *[normal(*CACHE)] * 3)
    yield op("Attention", normal(1, 32, 1, 64), *[dynamic(normal(1, 8, 2048, 64), 2)] * 2)
    append = 'y, z, v = Attention(a, c, c, "", b, b)'
    yield graph("Attention with past", append, step, cache, step)
    angles = weights(1024, 32)
    yield op("RotaryEmbedding", normal(*CACHE), angles, angles, indices(1024, 1, 1024))
    distances = "d = Sub(a, b) y = ReduceSumSquare(d, c)"
    yield graph("distances", distances, normal(500, 1, 3), normal(1, 2000, 3), ints(2))
    bag = "r = Gather(a, b) y = ReduceSum(r, c)"
    yield graph("embedding bag", bag, weights(100_000, 64), indices(100_000, 256, 50), ints(1))
    prepare = "f = Cast<to=1>(a) s = Sub(f, b) y = Transpose<perm=[0,3,1,2]>(s)"
    yield graph("preprocess", prepare, uniform(0, 255, 1, 480, 640, 3, dtype="uint8"), weights(3))
    head = 'l = Conv(a, b) u = Resize<mode="linear">(l, "", c) y = ArgMax<axis=1>(u)'
    scales = literal([1, 1, 4, 4])
    yield graph("segmentation head", head, normal(1, 64, 64, 64), weights(21, 64, 1, 1), scales)


def loops() -> Iterator[Case]:
    def loop(outputs: str, results: str, nodes: str) -> str:
        body = f"step (int64 i, bool go, s) => (bool on, {results}) {{ on = Identity(go) {nodes} }}"
        return f'{outputs} = Loop<body = {body}>(b, "", a)'

    for count in (200, 2000):
        state, trips = normal(1, 256), replace(literal(count, "int64"), is_constant=False)
        scan = loop("y, z", "n, o", "n = Sin(s) o = Neg(n)")
        yield graph(f"Loop of {count}, scan output", scan, state, trips)
        grow = loop("y", "n", "n = Concat<axis=0>(s, c)")
        yield graph(f"Loop of {count}, growing Concat", grow, dynamic(state, 0), trips, state)
        body = "on = Identity(go) n = SequenceInsert(s, a)"
        collect = (
            "e = SequenceEmpty() q = Loop<body = step (int64 i, bool go, s) => (bool on, n) {"
            f'{body} }}>(b, "", e) y = ConcatFromSequence<axis=0>(q)'
        )
        yield graph(f"Loop of {count}, SequenceInsert", collect, state, trips)


def tables() -> Iterator[Case]:
    """Lookups in a table that is stored narrower than it is used."""
    tokens, table = indices(30522, 1, 16), uniform(-99, 99, 30522, 384, dtype="int8")
    dequantize = "t = DequantizeLinear(a, c) y = Gather(t, b)"
    yield graph("DequantizeLinear, Gather", dequantize, constant(table), tokens, literal(0.01))
    halves = weights(30522, 384, dtype="float16")
    yield graph("Cast, Gather", "t = Cast<to=1>(a) y = Gather(t, b)", halves, tokens)


GROUPS = (
    *(elementwise, reductions, searches, indexing, movement, images),
    *(convolutions, products, signals, layers, loops, tables),
)
CASES = [case for group in GROUPS for case in group()]
