"""Small files that ask for too much: each compiles in little memory, or is refused by name."""

import random
import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

import stickle
from oracle import assert_matches, check, compile_model, parse
from stages import emit
from stickle._compiler import EXECUTABLE

BILLION = 2**30
MEGABYTE = 2**20


def measure(*arguments, cpu_seconds=60):
    """The command's status, its messages and its peak memory in bytes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    # A child that Python forks starts with Python's own peak, which `time` keeps out of the figure.
    command = ["/usr/bin/time", "--quiet", "--format=%M", EXECUTABLE, *arguments]
    result = subprocess.run(command, preexec_fn=limit, check=False, **pipes)
    *messages, kilobytes = result.stderr.decode(errors="replace").splitlines()
    return result.returncode, "\n".join(messages), int(kilobytes) * 1024


def attempt(model, folder):
    """Compiles a model, or MLIR text or bytecode. Returns the error, if there is one."""
    is_onnx = isinstance(model, onnx.ModelProto)
    path, library = folder / ("m.onnx" if is_onnx else "m.mlir"), folder / "m.so"
    contents = model.encode() if isinstance(model, str) else model
    path.write_bytes(model.SerializeToString() if is_onnx else contents)
    status, messages, peak_bytes = measure("compile", path, "-o", library)
    assert status == 0 or (status == 1 and messages.startswith("error: ")), (status, messages)
    assert "internal error" not in messages
    assert peak_bytes < 1000 * MEGABYTE
    assert status or library.stat().st_size < 300 * MEGABYTE
    return messages if status else None


def repeat(template, times):
    """Joins copies of `template`, in which {0} counts from 0 and {1} from 1."""
    return "\n".join(template.format(step, step + 1) for step in range(times))


def calling(nodes, levels):
    """A model whose functions call `nodes`, from `v0` to `v1`, 10^levels times."""
    model = parse("(float[N] x) => (y) { y = local.F0(x) }")
    for level in range(levels):
        calls = [
            helper.make_node(f"F{level + 1}", [f"v{i}"], [f"v{i + 1}"], domain="local")
            for i in range(10)
        ]
        model.functions.append(
            helper.make_function("local", f"F{level}", ["v0"], ["v10"], calls, [])
        )
    model.functions.append(helper.make_function("local", f"F{levels}", ["v0"], ["v1"], nodes, []))
    return model


DOUBLING = repeat("v{1} = Concat<axis=0>(v{0}, v{0})", 40)
FLOATS = {"zero": np.float32(0), "one": np.float32(1), "many": np.float32(5e7)}
ENLARGING = {
    "ConstantOfShape": "c = ConstantOfShape(huge)  y = Cos(c)",
    "Expand": "e = Expand(one, huge)  y = Add(e, x)",
    "Range": "n = Cast<to=1>(huge)  y = Range(zero, n, one)",
    "Tile": "y = Tile(pair, huge)",
    "Pad": "p = Concat<axis=0>(huge, huge)  y = Pad(pair, p)",
    "OneHot": "y = OneHot(huge, many, pair)",
    "HannWindow": "n = Squeeze(huge)  y = HannWindow(n)",
    "MatMul": "w = Expand(one, square)  v = Expand(x, side)  y = MatMul(v, w)",
    "Unique": "r = Range(zero, many, one)  s = Sin(r)  u = Unique(s)  y = ReduceSum(u)",
    "Concat": f"v0 = Identity(pair)  {DOUBLING}  y = Neg(v40)",
}


@pytest.mark.parametrize("nodes", ENLARGING.values(), ids=ENLARGING)
def test_huge_constants_are_left_to_run_time(nodes, tmp_path):
    sizes = {"huge": [BILLION], "side": [2**15], "square": [2**15, 2**15]}
    model = parse(f"(float[1] x) => (y) {{ {nodes} }}", pair=np.float32([1, 2]), **sizes, **FLOATS)
    assert attempt(model, tmp_path) is None


def test_a_functions_constant_is_stored_once(tmp_path):
    table = helper.make_tensor("table", onnx.TensorProto.BOOL, [MEGABYTE], [1] * MEGABYTE)
    nodes = [helper.make_node("Constant", [], ["c"], value=table)]
    nodes += [helper.make_node("Identity", ["v0"], ["v1"], name="n" * MEGABYTE)]
    assert attempt(calling(nodes, levels=4), tmp_path) is None


def nested_loops(depth):
    nodes = "t0 = Neg(s0)"
    for level in range(depth):
        body = f"b (i, c, s{level}) => (c, t{level}) {{ {nodes} }}"
        nodes = f"t{level + 1} = Loop<body = {body}>(n, , s{level + 1})"
    return parse(f"(float[4] s{depth}, int64 n) => (t{depth}) {{ {nodes} }}")


SPLITS = repeat("s{0} = SplitToSequence(x)", 1000)
LIST = helper.make_node("Constant", [], ["v1"], value_ints=range(100_000))
MULTIPLYING = {
    "inputs": calling([helper.make_node("Sum", ["v0"] * 2000, ["v1"])], levels=4),
    "attributes": calling([LIST], levels=4),
    "loops": nested_loops(25),
    "sequences": parse(f"(float[4096,N] x) => (x) {{ {SPLITS} }}"),
}


@pytest.mark.slow
@pytest.mark.parametrize("model", MULTIPLYING.values(), ids=MULTIPLYING)
def test_work_that_multiplies_is_refused(model, tmp_path):
    assert "expand to more than 3000000 operations" in attempt(model, tmp_path)


def test_external_bytes_cannot_be_used_without_end(tmp_path):
    (tmp_path / "data").write_bytes(bytes(MEGABYTE))
    model = parse("(float[1] x) => (y) { y = Neg(x) }")
    for number in range(200):
        tensor = model.graph.initializer.add(name=f"w{number}", data_type=2, dims=[MEGABYTE])
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="./" * number + "data")
    assert "more than 64 times over" in attempt(model, tmp_path)


def test_too_many_nodes_are_refused_while_reading(tmp_path):
    model = parse("(float[1] x) => (x) {}")
    model.graph.MergeFromString(
        onnx.GraphProto(node=[onnx.NodeProto()]).SerializeToString() * 250_001
    )
    assert "has more than 250000 nodes" in attempt(model, tmp_path)


def test_ranks():
    def reshaping(rank_in, rank_between, rank_out):
        dims = ",".join("1" * rank_in)
        graph = f"(float[{dims}] x) => (y) {{ a = Reshape(x, s)  b = Neg(a)  y = Reshape(b, t) }}"
        return parse(graph, s=[1] * rank_between, t=[1] * rank_out)

    check(reshaping(16, 32, 16), {"x": np.ones([1] * 16, np.float32)})
    for ranks, message in [
        ((17, 1, 1), "input 'x' has 17 dimensions, and the limit is 16"),
        ((1, 1, 17), "output 'y' has 17 dimensions, and the limit is 16"),
        ((1, 33, 1), "Reshape 'a': .*33 dimensions, and the limit is 32"),
    ]:
        with pytest.raises(stickle.Error, match=message):
            compile_model(reshaping(*ranks))


def test_a_product_of_many_sums_is_not_multiplied_out():
    graph = """(int8[A,B,C,D,E,F,G,H,I] x) => (count, flat) {
        s = Shape(x)  more = Add(s, one)  terms = Concat<axis=0>(more, more, more, more)
        count = ReduceProd(terms)
        padded = Pad(x, pads)  flat = Flatten<axis=0>(padded) }"""
    model = parse(graph, one=1, pads=[1] * 9 + [0] * 9)
    check(model, {"x": np.int8([[1, 2, 3], [4, 5, 6]]).reshape([2] + [1] * 7 + [3])})


def test_many_dynamic_axes(tmp_path):
    shape = ",".join(f"N{axis}" for axis in range(16))
    graph = f"(float[{shape}] x, int64[32] pads) => (y) {{ y = Pad(x, pads) }}"
    assert attempt(parse(graph), tmp_path) is None
    x = np.float32([[1, 2, 3], [4, 5, 6]]).reshape([2] + [1] * 14 + [3])
    pads = np.int64([1] + [0] * 14 + [2] + [0] * 15 + [1])
    expected = np.pad(x, pads.reshape(2, 16).T)
    assert_matches(stickle.load(tmp_path / "m.so").run([x, pads]), [expected])


def test_sizes_that_add_up_many_others():
    count = 70
    ports = repeat("float[N{0}] x{0},", count).rstrip(",")
    graph = f"({ports}) => (y) {{ y = Concat<axis=0>({repeat('x{0},', count).rstrip(',')}) }}"
    check(parse(graph), {f"x{i}": np.full(i % 3, i, np.float32) for i in range(count)})


@pytest.mark.parametrize(
    "link",
    [
        "v{1} = Pad(v{0}, pads)",
        "p{1} = Pad(v{0}, pads)  v{1} = Neg(p{1})",
        "v{1} = Concat<axis=0>(v0, v{0})",
    ],
)
def test_chains_of_growing_tensors(link):
    model = parse(f"(float[N] v0) => (v50) {{ {repeat(link, 50)} }}", pads=[1, 2])
    check(model, {"v0": np.float32([3, 4])})


def test_a_long_size_becomes_opaque(tmp_path):
    link = "s{1} = Slice(v{0}, one, last, zero, two)  v{1} = Concat<axis=0>(s{1}, s{1}, v0)"
    graph = f"(float[N] v0) => (v12) {{ {repeat(link, 12)} }}"
    model = parse(graph, one=[1], last=[-1], zero=[0], two=[2])
    assert "nn.opaque_size" in emit(model, tmp_path, "import").read_text()
    check(model, {"v0": np.float32([3])}, {"v0": np.arange(9, dtype=np.float32)})


def test_sizes_that_double_at_each_step(tmp_path):
    compiled = compile_model(parse(f"(float[N] v0) => (v40) {{ {DOUBLING} }}"))
    assert compiled.run([np.float32([])])[0].shape == (0,)

    (tmp_path / "m.mlir").write_text(f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
        %c0 = arith.constant 0 : index
        %one = arith.constant 1.0 : f32
        %v0 = tensor.dim %x, %c0 : tensor<?xf32>
        {repeat("%v{1} = arith.muli %v{0}, %v{0} : index", 50)}
        %y = tensor.splat %one[%v50] : tensor<?xf32>
        return %y : tensor<?xf32> }}""")
    assert_matches(stickle.compile(tmp_path / "m.mlir").run([np.float32([5])]), [np.float32([1])])


NESTED = {
    "modules": ("module {" * 100_000, "nests too deeply"),
    "attributes": ("module attributes {a = " + "[" * 100_000, "nests too deeply"),
    "signs": ("#m = affine_map<(d0) -> (" + "-" * 200_000 + "d0)>", "nests too deeply"),
    "regions": ("module {" * 70 + "}" * 70, "regions nest more than 64 deep"),
    "calls": (
        repeat("func.func private @f{0}() {{ call @f{1}() : () -> ()\n return }}", 70)
        + "func.func private @f70() { return }"
        + "func.func @main() { call @f0() : () -> ()\n return }",
        "calls nest more than 64 deep",
    ),
}


@pytest.mark.parametrize(("text", "message"), NESTED.values(), ids=NESTED)
def test_mlir_that_nests_too_deeply(text, message, tmp_path):
    assert message in attempt(text, tmp_path)


def function(body, aliases=""):
    return f"""{aliases} func.func @main(%x: memref<4xf32>, %n: index) -> index {{
        {body}
        return %n : index }}"""


VIEW = "%v{1} = memref.cast %v{0} : memref<4xf32> to memref<4xf32>"
MODULOS = "(" * 40 + "d0" + repeat(" * 3 + 1) mod 1{0}7", 40)
TOO_LARGE = {
    "rank": (function(f"%e = tensor.empty() : tensor<{'1x' * 33}f32>"), "33 dimensions"),
    "elements": (function(f"%e = tensor.empty() : tensor<{2**62}x8xf32>"), "2^48 elements"),
    "shape": (
        function(
            f"%s = tosa.const_shape {{values = dense<1> : tensor<{BILLION}xindex>}}"
            f" : () -> !tosa.shape<{BILLION}>"
        ),
        f"a shape has {BILLION} sizes",
    ),
    "integer": (function("%i = arith.index_cast %n : index to i129"), "i129 is not supported"),
    "division": (
        function("%i = arith.index_cast %n : index to i128  %q = arith.divui %i, %i : i128"),
        "more than 64 bits",
    ),
    "views": (
        function("%v0 = memref.alloc() : memref<4xf32>" + repeat(VIEW, 65)),
        "views of a memref nest more than 64 deep",
    ),
    "affine": (
        function(f"%m = affine.apply affine_map<(d0) -> ({MODULOS})>(%n)"),
        "an affine expression has more than 1000 parts",
    ),
    "type": (
        function("%p = ub.poison : !t60", "!t0 = f32 " + repeat("!t{1} = tuple<!t{0}, !t{0}>", 60)),
        "more than 1000000 parts",
    ),
    "attribute": (
        function(
            "%m = arith.addi %n, %n {a = #a90000} : index",
            "#a0 = [1] " + repeat("#a{1} = [#a{0}]", 90_000),
        ),
        "nests more than 1000 deep",
    ),
}


@pytest.mark.parametrize(("text", "message"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_mlir_that_stands_for_too_much(text, message, tmp_path):
    assert message in attempt(text, tmp_path)


@pytest.mark.slow
def test_mlir_that_parses_in_quadratic_time(tmp_path):
    terms = repeat(" + d0 floordiv 1{0}", 100_000)
    assert "nests too deeply" in attempt(f"#m = affine_map<(d0) -> (d0 {terms})>", tmp_path)


def test_tosa_sizes_that_double_at_each_step(tmp_path):
    shape = "!tosa.shape<1>"
    square = f"%s{{1}} = tosa.mul_shape %s{{0}}, %s{{0}} : ({shape}, {shape}) -> {shape}"
    (tmp_path / "m.mlir").write_text(f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
        %s0 = tosa.dim %x {{axis = 0 : i32}} : (tensor<?xf32>) -> {shape}
        {repeat(square, 50)}
        %y = tosa.tile %x, %s50 : (tensor<?xf32>, {shape}) -> tensor<?xf32>
        return %y : tensor<?xf32> }}""")
    assert_matches(stickle.compile(tmp_path / "m.mlir").run([np.float32([5])]), [np.float32([5])])


SAMPLE = """func.func @main(%x: tensor<?x4xf32> loc("x")) -> tensor<?x4xf32> {
  %w = arith.constant dense_resource<w> : tensor<4xf32>
  %a = tosa.tanh %x : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %y = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]}
      ins(%w : tensor<4xf32>) outs(%a : tensor<?x4xf32>) {
    ^bb0(%p: f32, %q: f32):
      %r = arith.mulf %p, %q : f32
      linalg.yield %r : f32
  } -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
{-# dialect_resources: {builtin: {w: "0x040000000000803f000000400000404000008040"}} #-}"""


@pytest.mark.parametrize("count", [15, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("flags", [[], ["--emit-bytecode"]], ids=["text", "bytecode"])
def test_damaged_mlir(flags, count, tmp_path):
    command = [EXECUTABLE.with_name("stickle-opt"), *flags]
    whole = subprocess.run(command, input=SAMPLE.encode(), capture_output=True, check=True).stdout
    assert attempt(whole, tmp_path) is None
    rng = random.Random(count)
    for _ in range(count):
        damaged, position = bytearray(whole), rng.randrange(4, len(whole))
        damaged[position] = rng.choice([0, 255, damaged[position] ^ 1 << rng.randrange(8)])
        attempt(bytes(damaged[: position if rng.random() < 0.1 else None]), tmp_path)


def save_layers(folder, dtype, rows, columns, count):
    """Sums `count` products of x with external weights. Row 1 of the nth holds n, and no other."""
    tensor_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    layer_bytes = rows * columns * np.dtype(dtype).itemsize
    nodes = repeat("p{0} = MatMul(x, w{0})", count)
    terms = ", ".join(f"p{layer}" for layer in range(count))
    model = parse(f"(float[1,{rows}] x) => (y) {{ {nodes}  y = Sum({terms}) }}")
    model.graph.input[0].type.tensor_type.elem_type = tensor_type
    with open(folder / "layers.bin", "wb") as file:
        for layer in range(count):
            tensor = model.graph.initializer.add(name=f"w{layer}", data_type=tensor_type)
            tensor.dims[:], tensor.data_location = [rows, columns], onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="layers.bin")
            tensor.external_data.add(key="offset", value=str(layer * layer_bytes))
            file.seek(layer * layer_bytes + layer_bytes // rows)
            file.write(np.full(columns, layer + 1, dtype).tobytes())
        file.truncate(count * layer_bytes)
    onnx.save(model, folder / "layers.onnx")
    return count * layer_bytes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "rows", "columns", "count"),
    [("float32", 8192, 8190, 12), ("float16", 16384, 24570, 1)],
    ids=["3 GB in layers", "one tensor that doubles"],
)
def test_memory_stays_within_twice_the_weights(dtype, rows, columns, count, tmp_path):
    bound = 2 * save_layers(tmp_path, dtype, rows, columns, count) + 500e6
    library, x, y = (tmp_path / name for name in ("m.so", "x.npy", "y.npy"))
    np.save(x, np.ones((1, rows), dtype))
    try:
        for command in [
            ("compile", tmp_path / "layers.onnx", "-o", library),
            ("run", library, "--input", x, "-o", y),
        ]:
            status, messages, peak_bytes = measure(*command, cpu_seconds=600)
            print(f"{command[0]}: {peak_bytes / 1e9:.2f} GB of {bound / 1e9:.2f}")
            assert status == 0, messages
            assert peak_bytes < bound
    finally:
        library.unlink(missing_ok=True)
    assert_matches([np.load(y)], [np.full((1, columns), count * (count + 1) / 2, dtype)], 0)


@pytest.mark.slow
def test_memory_stays_within_twice_the_weights_of_an_integer_product(tmp_path):
    layer = """q{0} = QuantizeLinear(v{0}, one)  a{0} = DequantizeLinear(q{0}, one)
        b{0} = DequantizeLinear(w{0}, one)  v{1} = MatMul(a{0}, b{0})"""
    weights = {f"w{i}": np.eye(8192, k=i, dtype=np.int8) for i in range(3)}
    graph = f"(float[N,8192] v0) => (v3) {{ {repeat(layer, 3)} }}"
    onnx.save(parse(graph, one=np.float32(1), **weights), tmp_path / "m.onnx")
    status, messages, peak_bytes = measure("compile", tmp_path / "m.onnx", "-o", "/dev/null")
    assert status == 0, messages
    assert peak_bytes < 2 * sum(w.nbytes for w in weights.values()) + 500e6
