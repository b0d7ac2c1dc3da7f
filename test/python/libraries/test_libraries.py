"""The file that the compiler writes: its targets, its dependencies, and how it comes to exist."""

import functools
import json
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import stickle
from emulated import run_emulated
from oracle import assert_matches, check, compile_model, parse, random, run_reference
from stages import emit

STICKLE = Path(__file__).parents[3] / "build" / "bin" / "stickle"


def inspect_elf(library, *options):
    command = ["llvm-readelf", "--wide", *options, library]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def save_table(folder, rows, columns=1024):
    """A model that looks rows up in an external table, in which three rows hold their number."""
    model = parse("(int64[N] rows) => (y) { y = Gather(table, rows) }")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, columns])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    with open(folder / "table.bin", "wb") as file:
        for row in (1, rows // 2, rows - 1):
            file.seek(row * columns * 4)
            file.write(np.float32(row).tobytes())
        file.truncate(rows * columns * 4)
    (folder / "table.onnx").write_bytes(model.SerializeToString())
    return folder / "table.onnx"


def network():
    """Packed weights, tiles, reductions, vector math and a call into libm."""
    return parse(
        """(float[N,5,9,9] x, double[N] d) => (y, e) {
          c = Conv<pads=[1,1,1,1]>(x, filters)
          r = Relu(c)
          p = GlobalAveragePool(r)
          f = Flatten(p)
          m = MatMul(f, w)
          t = Tanh(m)
          y = Softmax(t)
          e = Atan(d)
        }""",
        filters=random(19, 5, 3, 3),
        w=random(19, 37) / 8,
    )


@pytest.mark.parametrize("target", ["aarch64", "z15"])
def test_other_architectures_compute_the_same(target, tmp_path):
    model, inputs = network(), {"x": random(7, 5, 9, 9), "d": random(7, dtype=np.float64)}
    compile_model(model, target=target, output=tmp_path / "m.so")
    outputs = run_emulated(tmp_path / "m.so", target, list(inputs.values()))
    assert_matches(outputs, run_reference(model, inputs))


def test_baseline_x86_computes_the_same():
    model, inputs = network(), {"x": random(7, 5, 9, 9), "d": random(7, dtype=np.float64)}
    assert_matches(compile_model(model, target="x86-64").run(inputs), run_reference(model, inputs))


@pytest.mark.parametrize("target", ["native", "z15"])
def test_constants_of_each_type_keep_their_values(target, tmp_path):
    """Small constants and large ones take different ways, and computed ones a third."""
    types = [bool, np.int8, np.uint16, np.int32, np.int64, np.float16, np.float32, np.float64]
    constants = {
        f"c{n}_{rows}": random(rows, 3, dtype=kind)
        for n, kind in enumerate([*types, ml_dtypes.bfloat16])
        for rows in (2, 50)
    }
    outputs = ", ".join(f"same_{name}, turned_{name}" for name in constants)
    nodes = " ".join(f"same_{n} = Identity({n}) turned_{n} = Transpose({n})" for n in constants)
    model = parse(f"() => ({outputs}) {{ {nodes} }}", **constants)
    compiled = compile_model(model, target=target, output=tmp_path / "m.so")
    results = (
        compiled.run([]) if target == "native" else run_emulated(tmp_path / "m.so", target, [])
    )
    assert_matches(results, [a for value in constants.values() for a in (value, value.T)], 0)


def test_any_byte_but_zero_is_true():
    """The entry function reads the condition of If, and a kernel reads that of Where."""
    model = parse(
        """(bool c) => (branched, selected) {
            branched = If(c) <
                then_branch = t () => (float a) { a = Neg(no) },
                else_branch = e () => (float b) { b = Neg(yes) }>
            selected = Where(c, yes, no)
        }""",
        yes=np.float32(1),
        no=np.float32(-1),
    )
    compiled = compile_model(model)
    for byte in 0, 1, 2, 254:
        results = compiled.run([np.array(byte, np.uint8).view(bool)])
        assert [float(result) for result in results] == [1 if byte else -1] * 2


@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64", "z16", "z17"])
def test_library_needs_only_glibc_2_28(target, tmp_path):
    compile_model(network(), target=target, nnpa="off", output=tmp_path / "m.so")
    listing = inspect_elf(tmp_path / "m.so", "--dynamic", "--dyn-syms")
    needed = set(re.findall(r"Shared library: \[(.*)\]", listing))
    assert needed == {"libc.so.6", "libm.so.6", "libpthread.so.0"}
    imports = re.findall(r" UND (\S+)", listing)
    assert "atan" in {symbol.split("@")[0] for symbol in imports}
    assert all(int(re.search(r"@GLIBC_2\.(\d+)", symbol)[1]) <= 28 for symbol in imports)


def test_weights_are_read_only_and_kernels_have_names(tmp_path):
    compile_model(network(), output=tmp_path / "m.so")
    listing = inspect_elf(tmp_path / "m.so", "--sections", "--symbols")
    assert re.search(r"\.weights +PROGBITS .* A +0 +0 4096", listing)
    assert re.search(r"FUNC +LOCAL .* kernel\.\w+", listing)


def test_profile_counts_the_flops_of_the_shapes_that_ran(tmp_path):
    model = parse("(float[N,50] x) => (y) { [dense] y = MatMul(x, w) }", w=random(50, 30))
    compile_model(model, output=tmp_path / "m.so")
    np.save(tmp_path / "x.npy", random(7, 50))
    command = [STICKLE, "bench", "m.so", "--input", "x=x.npy", "--profile", "--json"]
    result = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    [step] = json.loads(result.stdout)["profile"]
    assert step["name"] == "dense"
    assert step["gflops"] * step["ms"] * 1e6 == pytest.approx(2 * 7 * 50 * 30)


def test_library_survives_strip(tmp_path):
    model, inputs = network(), {"x": random(1, 5, 9, 9), "d": random(1, dtype=np.float64)}
    compile_model(model, output=tmp_path / "m.so")
    subprocess.run(["llvm-strip", tmp_path / "m.so"], check=True)
    assert_matches(stickle.load(tmp_path / "m.so").run(inputs), run_reference(model, inputs))


@pytest.mark.parametrize("target", ["x86-64-v3", "aarch64", "z15"])
def test_library_holds_only_the_algorithms_that_it_calls(target, tmp_path):
    def list_algorithms(graph):
        compile_model(parse(graph, k=[3]), target=target, output=tmp_path / "m.so")
        functions = re.findall("FUNC .*", inspect_elf(tmp_path / "m.so", "--symbols"))
        return set(
            re.findall("TopK|Unique|Suppression|RunningSums|Complex|RoiAlign", str(functions))
        )

    assert list_algorithms("(float[N] x) => (y) { y = Relu(x) }") == set()
    assert list_algorithms("(float[N] x) => (y, i) { y, i = TopK(x, k) }") == {"TopK"}


def test_kernels_in_several_parts_share_their_tiles(tmp_path):
    widths = range(16, 40)
    layers = " ".join(f"p{n} = MatMul(x{n}, w{n}) x{n + 1} = Tanh(p{n})" for n in widths)
    weights = {f"w{n}": random(n, n + 1) / 4 for n in widths}
    model = parse(f"(float[N,16] x16) => (x40) {{ {layers} }}", **weights)
    code = emit(model, tmp_path, "llvm").read_text()
    assert code.count("; ModuleID") > 3
    tiles = re.findall(r"^define .* @(tile\w+)", code, re.MULTILINE)
    assert tiles and len(tiles) == len(set(tiles))
    check(model, {"x16": random(7, 16)})


def test_same_model_and_options_give_same_bytes(tmp_path):
    """Whatever the folders, the model's name and the cores that compute its constants and code."""
    model, libraries = network(), []
    for name, cores in (
        ("first", {min(os.sched_getaffinity(0))}),
        ("other", os.sched_getaffinity(0)),
    ):
        folder = tmp_path / name
        folder.mkdir()
        onnx.save(model, folder / f"{name}.onnx")
        (folder / "rules.json").write_text('{"rules": [{"op": "MatMul", "device": "nnpa"}]}')
        options = ["--nnpa=z16", "--placement", folder / "rules.json", "-o", folder / "m.so"]
        subprocess.run(
            [STICKLE, "compile", folder / f"{name}.onnx", *options],
            preexec_fn=functools.partial(os.sched_setaffinity, 0, cores),
            check=True,
        )
        libraries.append((folder / "m.so").read_bytes())
    assert libraries[0] == libraries[1]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("x86-64-v3", "compiled for x86-64-v3, and this CPU lacks avx2"),
        ("z15", "compiled for IBM Z (s390x), but this machine is x86-64"),
    ],
)
def test_another_machines_library_is_an_error(target, message, tmp_path):
    model = parse("() => (y) { y = Neg(c) }", c=random(3))
    compile_model(model, target=target, output=tmp_path / "m.so")
    command = ["qemu-x86_64", "-cpu", "qemu64", STICKLE, "run", tmp_path / "m.so"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and message in result.stderr


def test_impossible_sizes_are_errors_and_the_next_call_works(tmp_path):
    (tmp_path / "m.mlir").write_text("""
        func.func @main(%sizes: tensor<2xindex>) -> tensor<?x?xf32> {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %one = arith.constant 1.0 : f32
          %rows = tensor.extract %sizes[%c0] : tensor<2xindex>
          %columns = tensor.extract %sizes[%c1] : tensor<2xindex>
          %ones = tensor.splat %one[%rows, %columns] : tensor<?x?xf32>
          return %ones : tensor<?x?xf32>
        }""")
    model = stickle.compile(tmp_path / "m.mlir")
    for sizes in ([-1, -1], [0, -5]):
        with pytest.raises(stickle.Error, match=f"line 8.* {sizes[1]}"):
            model.run([np.int64(sizes)])
    for sizes in ([2**32, 2**32], [2**62, 1], [2**30, 2**30]):
        with pytest.raises(stickle.Error, match=re.escape(f"{sizes} does not fit in memory")):
            model.run([np.int64(sizes)])
    for sizes in ([0, 2**40], [2, 3]):
        assert_matches(model.run([np.int64(sizes)]), [np.ones(sizes, np.float32)])


@pytest.mark.parametrize("limit", [1000, 1_000_000])
def test_full_disk_leaves_the_old_library(limit, tmp_path):
    model, output = save_table(tmp_path, 1000), tmp_path / "100%" / "m.so"
    output.parent.mkdir()
    output.write_text("old")
    result = subprocess.run(
        [STICKLE, "compile", model, "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert re.match("error: cannot write .*File too large", result.stderr)
    assert [file.read_text() for file in output.parent.iterdir()] == ["old"]


def interrupt_while_writing(interrupt, disposition, folder):
    """The compiler's status, and the names of the files that it leaves."""
    model, output = save_table(folder, 100_000), folder / "out" / "m.so"
    output.parent.mkdir()
    command = ["env", f"--{disposition}-signal", STICKLE, "compile", model, "-o", output]
    with subprocess.Popen(command) as compiler:
        while compiler.poll() is None and not any(output.parent.iterdir()):
            time.sleep(0.001)
        while compiler.poll() is None:
            compiler.send_signal(interrupt)
            time.sleep(0.01)
    return compiler.returncode, [file.name for file in output.parent.iterdir()]


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_nothing(interrupt, tmp_path):
    assert interrupt_while_writing(interrupt, "default", tmp_path) == (-interrupt, [])


def test_an_interrupt_that_the_parent_ignores_is_ignored(tmp_path):
    assert interrupt_while_writing(signal.SIGINT, "ignore", tmp_path) == (0, ["m.so"])


def test_output_to_a_redirected_descriptor(tmp_path):
    command = [STICKLE, "compile", save_table(tmp_path, 2), "--emit", "import", "-o", "/dev/fd/1"]
    with open(tmp_path / "text", "w") as text:
        subprocess.run(command, stdout=text, check=True)
    assert "func.func @main" in (tmp_path / "text").read_text()


@pytest.mark.slow
def test_three_gigabytes_of_weights(tmp_path):
    rows = 3 * 2**30 // 4096
    model = stickle.compile(save_table(tmp_path, rows), output=tmp_path / "m.so")
    picked = np.int64([1, rows // 2, rows - 1])
    assert model.run([picked])[0][:, 0].tolist() == picked.tolist()
    (tmp_path / "m.so").unlink()


def test_large_constants_are_computed_apart_from_small_ones_and_checks():
    graph = """(float[N,600] x) => (y) {
        rows = Abs(picks)
        w = Gather(table, rows)
        first = ReduceMax<keepdims=0>(w)
        p = MatMul(x, w)
        y = Mul(p, first)
    }"""
    table, picks = random(700, 500), np.random.randint(-699, 700, 600)
    check(parse(graph, table=table, picks=picks), {"x": random(3, 600)})
    picks[77] = -700
    with pytest.raises(stickle.Error, match="index 700 is outside the range"):
        compile_model(parse(graph, table=table, picks=picks))
