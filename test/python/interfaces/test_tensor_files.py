"""The files that `stickle run` reads and writes, against NumPy's and ONNX's own writers."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from oracle import assert_matches, random

from .commands import fail, succeed

TYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 bfloat16
    float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn
    float6_e2m3fn float6_e3m2fn int4 uint4 int2 uint2""".split()  # noqa: SIM905
DTYPES = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in TYPES}


def compile_identity(folder, tensors):
    """A library that gives back each input NAME as NAME_out. `tensors` has types and ranks."""

    def declare(suffix):
        return [
            helper.make_tensor_value_info(
                name + suffix, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [None] * rank
            )
            for name, (dtype, rank) in tensors.items()
        ]

    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in tensors]
    graph = helper.make_graph(nodes, "identity", declare(""), declare("_out"))
    onnx.save(helper.make_model(graph), folder / "identity.onnx")
    succeed("compile", folder / "identity.onnx", "-o", folder / "identity.so")
    return folder / "identity.so"


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    return compile_identity(tmp_path_factory.mktemp("one"), {"x": (np.float32, 3)})


@pytest.fixture(scope="module")
def every_type(tmp_path_factory):
    tensors = {name: (dtype, 1) for name, dtype in DTYPES.items()}
    return compile_identity(tmp_path_factory.mktemp("all"), tensors)


def typed_inputs():
    values = np.array([0, 1, -1.5, 3, -0.02, 100, np.nan, -np.inf, 2e-5])
    with np.errstate(all="ignore"):
        return {
            name: (values if "float" in name else values[:6].astype(int)).astype(dtype)
            for name, dtype in DTYPES.items()
        }


def write_data_set(folder, inputs, outputs, convert=numpy_helper.from_array):
    os.makedirs(folder)
    for stem, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(convert(array), f"{folder}/{stem}_{index}.pb")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_in_any_order(identity, version):
    x = random(2, 3, 4)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(x.astype(">f4")), version)
    succeed("run", identity, "--input", "x.npy", "-o", "y.npy")
    assert_matches([np.load("y.npy")], [x], 0)


@pytest.mark.parametrize("shape", [(300, 20, 30), (2, 0, 3)])
def test_npz_compressed_and_by_position(identity, shape):
    x = random(*shape)
    np.savez_compressed("x.npz", np.asfortranarray(x))
    succeed("run", identity, "--input", "x.npz", "-o", "y.npz")
    assert_matches([np.load("y.npz")["x_out"]], [x], 0)


def test_every_type_passes_through_and_is_printed(every_type):
    inputs = typed_inputs()
    np.savez("in.npz", **inputs)
    succeed("run", every_type, "--input", "in.npz", "-o", "out.npz")
    printed = succeed("run", every_type, "--input", "in.npz").splitlines()
    with np.load("out.npz") as outputs:
        for (name, array), line in zip(inputs.items(), printed, strict=True):
            assert_matches([outputs[f"{name}_out"].view(array.dtype)], [array], 0)
            numbers = list(map(float, line.split()[2:]))
            np.testing.assert_allclose(numbers, array.astype(float), rtol=1e-4, err_msg=name)


def test_inputs_are_matched_by_name(scorer):
    inputs = scorer.inputs()
    np.save("a.npy", inputs["amounts"])
    np.savez("ids.npz", ids=inputs["ids"])
    run = ["run", scorer.library, "--input", "ids.npz"]
    succeed(*run, "--input", "amounts=a.npy", "-o", "out.npz")
    assert_matches(list(np.load("out.npz").values()), scorer.expected(inputs))

    assert fail(*run).startswith("missing input 'amounts' (float32[rows, 3])")
    assert "did you mean 'amounts'?" in fail(*run, "--input", "amount=a.npy")
    assert "'ids' is given twice" in fail(*run, "--input", "ids.npz")
    assert "has 1 unnamed array" in fail(*run, "--input", "a.npy")
    assert "2 outputs" in fail(*run, "--input", "amounts=a.npy", "-o", "out.npy", status=2)
    assert "cannot write 'no/out.npz'" in fail(*run, "--input", "amounts=a.npy", "-o", "no/out.npz")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((1, 1, 1)), "input 'x' has type float64, but the model expects float32; convert"),
        (np.zeros((1, 1, 1), ml_dtypes.bfloat16), "input 'x' has type void16"),
        (np.zeros(3, np.float32), "input 'x' has shape [3], but the model expects"),
        (np.zeros([1] * 17, np.float32), "its rank is 17"),
        (np.array(["text"]), "input 'x' has type string, but the model expects float32"),
        (np.zeros(1, "m8[s]"), "its element type 'm8[s]'"),
        (np.array([{}]), "it holds Python objects"),
        (np.zeros(1, [("a", "f4")]), "it holds records"),
    ],
)
def test_a_wrong_array_is_explained_and_the_output_is_kept(identity, array, message):
    np.save("x.npy", array)
    Path("kept.npz").write_text("precious")
    assert message in fail("run", identity, "--input", "x.npy", "-o", "kept.npz")
    assert Path("kept.npz").read_text() == "precious"


def test_damaged_files_are_named(identity):
    x = random(4, 4, 4)
    np.save("x.npy", x)
    np.savez("x.npz", x=x)
    npy, npz = Path("x.npy").read_bytes(), Path("x.npz").read_bytes()
    for contents, message in [
        (npy[:-1], "it is truncated"),
        (npy[:20], "it is truncated"),
        (npy + npy, "it holds several arrays"),
        (npy.replace(b"(4, 4, 4)", b"(4,-4, 4)"), "its shape is negative"),
        (npz[:-30], "it is a truncated or damaged archive"),
        (npz.replace(x.tobytes()[:4], b"oops"), "entry 'x.npy': it is damaged"),
        (b"1,2,3\n", "it is not a NumPy file"),
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"),
    ]:
        Path("bad").write_bytes(contents)
        assert fail("run", identity, "--input", "bad").startswith(f"cannot read 'bad': {message}")


def test_data_sets_of_every_type_raw_or_not(every_type):
    def to_typed_fields(array):
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor("", code, array.shape, array)

    arrays = list(typed_inputs().values())
    typed = [numpy_helper.to_array(to_typed_fields(array)) for array in arrays]
    write_data_set("test_data_set_0", typed, [])
    for index, array in enumerate(arrays):
        onnx.save_tensor(to_typed_fields(array), f"test_data_set_0/output_{index}.pb")
    printed = succeed("run", every_type, "--input", "test_data_set_0", "-o", "out.npz")
    assert printed.count("pass") == len(arrays)
    outputs = np.load("out.npz").values()
    assert_matches([y.view(x.dtype) for x, y in zip(typed, outputs, strict=True)], typed, 0)


def test_data_sets_that_differ_exit_with_3(scorer):
    inputs = scorer.inputs()
    score, negated = scorer.expected(inputs)
    recorded = [(score, negated), (score * 1.01, negated), (score, negated + 1), (score.T, negated)]
    recorded.append((np.where(score == score.max(), np.nan, score), negated))
    for index, outputs in enumerate(recorded):
        write_data_set(f"data/test_data_set_{index}", inputs.values(), outputs)

    run = ["run", scorer.library, "--input", "data"]
    assert fail(*run, status=3).startswith("outputs differ in 4 of 5 data sets")
    assert "3 of 5" in fail(*run, "--max-relative-error", "0.02", status=3)
    assert "neither input_0.pb nor" in fail("run", scorer.library, "--input", ".")


def test_data_sets_go_by_name_and_may_lack_outputs(scorer):
    inputs = scorer.inputs()
    outputs = dict(zip(["score", "negated"], scorer.expected(inputs), strict=True))
    backwards = [reversed(arrays.items()) for arrays in (inputs, outputs)]
    write_data_set("named", *backwards, lambda pair: numpy_helper.from_array(pair[1], pair[0]))
    assert succeed("run", scorer.library, "--input", "named").count("pass") == 2

    succeed("run", scorer.library, "-i", "named/input_0.pb", "-i", "amounts=named/input_1.pb")

    write_data_set("bare", inputs.values(), [])
    assert "records 0 outputs" in fail("run", scorer.library, "--input", "bare")
    succeed("run", scorer.library, "--input", "bare", "-o", "out.npz")
    assert_matches(list(np.load("out.npz").values()), list(outputs.values()))
