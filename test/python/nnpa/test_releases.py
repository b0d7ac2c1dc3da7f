"""zDNN as distributions ship it: which release a library needs, and how it finds one."""

import ctypes
import functools
import shutil
from pathlib import Path

import numpy as np
import pytest

import stickle
from emulated import run_emulated
from interfaces.commands import BUILD, REPOSITORY, execute
from oracle import assert_matches, compile_model, parse, random, run_onnxruntime
from PyRuntime import OMExecutionSession

S390X_SIMULATOR = BUILD / "lib/s390x/libzdnn-sim.so"
QEMU = ["qemu-s390x", "-L", "/usr/s390x-linux-gnu"]
on_both_targets = pytest.mark.parametrize("target", ["native", "z15"])


@functools.cache
def model_of(name):
    np.random.seed(1)
    if name == "gru":
        return parse(
            """(float[T,B,9] x) => (y) {
                steps, y = GRU<hidden_size=70, direction="bidirectional", linear_before_reset=1>(
                    x, w, r) }""",
            w=random(2, 210, 9) / 3,
            r=random(2, 210, 70) / 8,
        )
    return parse(f"(float[N,3] x) => (y) {{ p = MatMul(x, w)  y = {name}(p) }}", w=random(3, 4))


@pytest.fixture(scope="module")
def library_of(tmp_path_factory):
    @functools.cache
    def build(name, target, **options):
        path = tmp_path_factory.mktemp("release") / "model.so"
        options |= {"target": target, "nnpa": "z17", "placement": "all"}
        compile_model(model_of(name), output=path, **options)
        return path

    return build


def run(library, target, x):
    if target == "z15":
        return run_emulated(library, target, [x], S390X_SIMULATOR)
    return stickle.load(library).run([x])


@on_both_targets
@pytest.mark.parametrize("release", ["1.0.1", "1.1.2"])
def test_the_last_states_of_a_bidirectional_gru(library_of, simulate, target, release):
    library = library_of("gru", target)
    simulate(zdnn=release)
    for steps, batch in [(1, 1), (2, 2), (3, 1), (6, 33)][2 * (target == "z15") :]:
        x = random(steps, batch, 9)
        assert_matches(run(library, target, x), run_onnxruntime(model_of("gru"), {"x": x}), 4e-3)


@on_both_targets
def test_a_z17_build_asks_only_for_what_it_calls(library_of, simulate, target):
    library = library_of("Relu", target)
    simulate(zdnn="1.0.1")
    # That release takes at most 32768 rows at once, whatever the machine.
    for x in random(5, 3), random(33_000, 3):
        assert_matches(run(library, target, x), run_onnxruntime(model_of("Relu"), {"x": x}), 4e-3)


@on_both_targets
def test_a_refusal_gives_both_versions_and_a_remedy(library_of, simulate, target):
    gelu, relu, x = library_of("Gelu", target), library_of("Relu", target), random(2, 3)
    simulate(zdnn="1.0.1")
    with pytest.raises(
        stickle.Error,
        match=r"1\.1\.1 or later for zdnn_gelu, but .* is zDNN 1\.0\.1"
        r"; install a newer one, .* again with --nnpa z16$",
    ):
        run(gelu, target, x)
    simulate(zdnn="0.4.0")
    with pytest.raises(
        stickle.Error, match=r"1\.0\.1 or later, but .* is zDNN 0\.4\.0.*the model$"
    ):
        run(relu, target, x)
    simulate(zdnn="1.0.1", machine="z16")
    with pytest.raises(stickle.Error, match="this machine's accelerator is older"):
        run(relu, target, x)


def test_zdnn_is_found_beside_the_library(library_of, tmp_path):
    library, x = shutil.copy(library_of("Relu", "z15"), tmp_path), random(2, 3)
    with pytest.raises(stickle.Error, match=r"1\.0\.1 or later, which cannot be loaded.*github"):
        run_emulated(library, "z15", [x])
    shutil.copy(S390X_SIMULATOR, tmp_path / "libzdnn.so.0")
    expected = run_onnxruntime(model_of("Relu"), {"x": x})
    assert_matches(run_emulated(library, "z15", [x]), expected, 4e-3)


def test_a_refusal_names_the_file_beside_the_library(library_of, simulate, tmp_path):
    library = shutil.copy(library_of("Gelu", "z15"), tmp_path)
    zdnn = shutil.copy(S390X_SIMULATOR, tmp_path / "libzdnn.so.0")
    simulate(zdnn="1.0.1")
    with pytest.raises(stickle.Error, match=f"but {zdnn} is zDNN 1.0.1"):
        run_emulated(f"{tmp_path}//./{Path(library).name}", "z15", [random(2, 3)])


def test_a_library_that_is_no_zdnn_is_refused(library_of, tmp_path):
    library = shutil.copy(library_of("Relu", "z15"), tmp_path)
    shutil.copy(library, tmp_path / "libzdnn.so.0")
    with pytest.raises(stickle.Error, match=r"libzdnn\.so\.0 lacks zdnn_get_library_version"):
        run_emulated(library, "z15", [random(2, 3)])


@on_both_targets
def test_a_c_client_is_told_once_of_falling_back_for_good(library_of, simulate, tmp_path, target):
    shutil.copy(library_of("Gelu", target, nnpa_fallback=True), tmp_path)
    is_emulated = target == "z15"
    options = ["--target=s390x-linux-gnu"] * is_emulated + [f"-I{REPOSITORY}/runtime/include"]
    source = Path(__file__).with_name("repeating_client.c")
    execute("clang", "-fuse-ld=lld", *options, source, "./model.so", "-o", "client", cwd=tmp_path)

    def warnings():
        return execute(*QEMU * is_emulated, "./client", cwd=tmp_path).stderr.splitlines()

    simulate(zdnn="1.1.2")
    [warning] = warnings()
    assert warning.startswith("warning: the model runs on the CPU alone: ")
    assert "cannot be loaded" in warning
    if is_emulated:
        shutil.copy(S390X_SIMULATOR, tmp_path / "libzdnn.so.0")
    else:
        shutil.copy(BUILD / "lib/libzdnn-sim.so", tmp_path)
    assert warnings() == []
    simulate(zdnn="1.0.1")
    [warning] = warnings()
    assert "is zDNN 1.0.1" in warning


@pytest.mark.parametrize("machine, reason", [("none", "lost its NNPA"), ("z16", "UNAVAILABLE")])
def test_a_move_to_a_lesser_machine_is_told_once(
    library_of, simulate, tmp_path, capfd, machine, reason
):
    simulate(zdnn="1.1.2")
    path = shutil.copy(library_of("Gelu", "native", nnpa_fallback=True), tmp_path)
    (tmp_path / "libzdnn-sim.so").symlink_to(BUILD / "lib/libzdnn-sim.so")
    session, library = OMExecutionSession(path), ctypes.CDLL(path)
    pointer = ctypes.c_void_p
    for function in library.omTensorCreate, library.omTensorListCreate, library.run_main_graph:
        function.restype = pointer

    def call_both(x):
        session.run([x])
        tensor = pointer(library.omTensorCreate(x.ctypes, x.ctypes.shape, ctypes.c_int64(2), 1))
        inputs = library.omTensorListCreate(ctypes.byref(tensor), 1)
        assert library.run_main_graph(pointer(inputs))
        return capfd.readouterr().err.splitlines()

    assert call_both(random(2, 3)) == call_both(random(2, 3) * np.float32(1e12)) == []
    simulate(machine=machine)
    assert [reason in line for line in call_both(random(2, 3))] == [True, True]
    assert call_both(random(2, 3)) == []
