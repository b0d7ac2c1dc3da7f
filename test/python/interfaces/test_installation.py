"""The ways to install Stickle, each tried outside the checkout, and the sanitizer builds."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from _stickle_command import choose_loader
from oracle import assert_matches, run_reference

from .commands import BUILD, REPOSITORY, execute

DIGITS = REPOSITORY / "examples/digits/digits.onnx"
HELD_OUT = DIGITS.with_name("held_out.npz")
CLANG = ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_CXX_COMPILER=clang++"]


def test_c_and_cpp_build_against_the_installed_tree():
    execute("cmake", "--install", BUILD, "--prefix", "first")
    prefix = Path("first").rename("moved").absolute()
    execute(prefix / "bin/stickle", "compile", DIGITS)
    assert (prefix / "lib/libzdnn-sim.so").exists() and (prefix / "include/zdnn.h").exists()

    examples = REPOSITORY / "examples/c"
    execute("cmake", "-GNinja", *CLANG, "-S", examples, "-Bout", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", "out")
    assert (
        execute("out/describe").stdout == "input pixels batch 64\noutput probabilities batch 10\n"
    )

    search = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = execute("pkg-config", "--cflags", "--libs", "stickle", env=search).stdout.split()
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    execute("clang", *strict, examples / "score.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-oscore")

    pixels = np.tile(np.float32([[0, 0, 0, 0.9, 1, 0.2, 0, 0]]), 8)
    [expected] = run_reference(DIGITS, {"pixels": pixels})
    for program in ("out/score", "./score"):
        printed = np.float32(execute(program).stdout.split()[1::2])
        assert_matches([printed], [expected[0]], 1e-4)


def test_missing_packages_are_named(monkeypatch):
    monkeypatch.delenv("MLIR_DIR", raising=False)
    script = REPOSITORY / "cmake/RequirePackages.cmake"
    hidden = ["-DCMAKE_IGNORE_PATH=/usr", "-DSTICKLE_BUILD_COMPILER=ON"]
    message = execute("cmake", *hidden, "-P", script, status=1).stderr
    assert "apt-get install" in message and "libmlir-22-dev" in message


def test_a_wrong_mlir_dir_is_not_passed_over():
    configure = ["cmake", "-GNinja", "-S", REPOSITORY, "-Bout", "-DSTICKLE_BUILD_TESTS=OFF"]
    variables = os.environ | {"MLIR_DIR": os.path.abspath("mlir")}
    message = " ".join(execute(*configure, env=variables, status=1).stderr.split())
    assert f"There is none in {variables['MLIR_DIR']}" in message

    Path("mlir").mkdir()
    Path("mlir/MLIRConfig.cmake").touch()
    Path("mlir/MLIRConfigVersion.cmake").write_text("set(PACKAGE_VERSION 21.1.8)")
    assert "version: 21.1.8" in execute(*configure, env=variables, status=1).stderr


@pytest.mark.parametrize(
    ("glibc", "is_older"),
    [("2.9", True), ("2.28", True), ("2.35.9000", True), ("2.36", False), ("2.100", False)],
)
def test_the_carried_glibc_serves_only_older_machines(glibc, is_older, monkeypatch):
    monkeypatch.setattr(os, "confstr", lambda _: f"glibc {glibc}")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/zdnn")
    assert choose_loader("[package]/bin/stickle") == []
    loader = Path("[package]/lib/glibc-2.36/ld64.so.1")
    loader.parent.mkdir(parents=True)
    loader.touch()
    words = [str(loader), "--library-path", "$ORIGIN/../lib/glibc-2.36:/opt/zdnn"]
    assert choose_loader("[package]/bin/stickle") == (words if is_older else [])


def copy_source():
    for name in execute("git", "ls-files", cwd=REPOSITORY).stdout.splitlines():
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, Path("source", name))


def install_wheel(*settings):
    """Builds a wheel from a git URL, and returns a function to run its programs."""
    copy_source()
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Add the sources"]):
        execute("git", *arguments, cwd="source")
    execute(sys.executable, "-m", "venv", "environment")
    address = f"git+{Path('source').absolute().as_uri()}"
    execute("environment/bin/pip", "wheel", "--no-deps", address, *settings)
    shutil.rmtree("source")
    execute("environment/bin/pip", "install", *Path().glob("stickle-*.whl"))

    def run(program, *arguments, status=0, **variables):
        return execute(f"environment/bin/{program}", *arguments, status=status, env=variables)

    return run


def check_digits(path, tolerance):
    expected = run_reference(DIGITS, dict(np.load(HELD_OUT)))
    assert_matches(list(np.load(path).values()), expected, tolerance)


def check_installation(run):
    """Compiles and runs from the command and from Python. Gives the libraries of the command."""
    shutil.copy(DIGITS, ".")
    shutil.copy(HELD_OUT, ".")
    words = ["run", DIGITS.name, "-i", HELD_OUT.name, "-o", "cpu.npz", "--threads", "2"]
    result = run("stickle", *words, LD_DEBUG="libs")
    check_digits("cpu.npz", 1e-5)
    # Python starts first, and hands over to the executable.
    started = result.stderr.split("transferring control")[1]
    loaded = [line.split()[-1] for line in started.splitlines() if "calling init" in line]
    compilers = [path for path in loaded if re.search(r"/lib(LLVM|MLIR|zip)\.so", path)]
    assert len(compilers) == 3, loaded
    assert all("site-packages/stickle" in path for path in compilers), compilers

    script = """if True:
        import importlib.resources, numpy, PyRuntime, stickle
        assert importlib.resources.files(stickle).joinpath("py.typed").is_file()
        inputs = dict(numpy.load("held_out.npz"))
        numpy.savez("session.npz", *stickle.InferenceSession("digits.onnx").run(None, inputs))
        model = stickle.compile("digits.onnx", nnpa="z16", placement="all")
        numpy.savez("simulated.npz", *model.run(inputs))
        try:
            stickle.load("digits.onnx")
        except stickle.Error as error:
            print(error)
    """
    assert "digits.onnx" in run("python", "-c", script).stdout
    check_digits("session.npz", 1e-5)
    check_digits("simulated.npz", 1e-2)
    return loaded


@pytest.mark.slow
def test_an_installation_needs_neither_the_checkout_nor_llvm():
    check_installation(install_wheel())


@pytest.mark.slow
def test_the_wheel_works_from_glibc_2_28():
    copy_source()
    execute("make", "wheel", cwd="source")
    [wheel] = Path("source/dist").glob("stickle-*-manylinux_2_28_*.whl")
    wheel = wheel.rename(wheel.name)
    [sysroot] = Path("source/build-glibc").glob("*/sysroot")
    sysroot.rename("root")
    shutil.rmtree("source")

    # conda-forge's Python runs on that glibc, where this machine's may not. NumPy needs libstdc++.
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))
    python = "python={}.{}".format(*sys.version_info)
    channel = ["--override-channels", "-c", "conda-forge"]
    packages = [python, "pip", "libstdcxx"]
    execute(conda, "create", "--yes", "--prefix", Path("old").absolute(), *channel, *packages)
    machine = platform.machine()
    tags = [f"--platform=manylinux{tag}_{machine}" for tag in ("_2_28", "_2_27", "2014")]
    execute("old/bin/pip", "download", "--only-binary=:all:", *tags, "--dest=wheels", wheel)

    def run_on_old_glibc(program, *arguments, **variables):
        here = os.getcwd()
        mounts = ["--bind", "root", "/", "--bind", here, here, "--proc", "/proc", "--dev", "/dev"]
        settings = [word for pair in variables.items() for word in ("--setenv", *pair)]
        command = [shutil.which("bwrap"), *mounts, *settings, f"{here}/old/bin/python"]
        script = [] if program == "python" else [f"old/bin/{program}"]
        return execute(*command, *script, *arguments, env={"HOME": here, "TMPDIR": here})

    ask = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run_on_old_glibc("python", "-c", ask).stdout == "glibc 2.28\n"
    run_on_old_glibc("pip", "install", "--no-index", "--find-links=wheels", "stickle")
    assert any("/lib/glibc-" in path for path in check_installation(run_on_old_glibc))

    def run_here(program, *arguments, **variables):
        return execute(f"old/bin/{program}", *arguments, env=variables)

    assert not any("/lib/glibc-" in path for path in check_installation(run_here))

    # That Python brings new libraries of GCC's, which would hide a need for them. RHEL 8 has GCC 8.
    [package] = Path("old/lib").glob(f"{python.replace('=', '')}/site-packages/stickle")
    in_process = ["_native*.so", "lib/libstickle.so.1", "lib/libzdnn-sim.so"]
    for [library] in map(package.glob, in_process):
        needs = execute("llvm-readelf", "--dynamic", "--version-info", library).stdout
        assert not re.search(r"libstdc\+\+|GCC_(9|1\d)\.", needs), library


@pytest.mark.slow
def test_the_runtime_alone_builds_without_llvm():
    execute(BUILD / "bin/stickle", "compile", DIGITS)
    run = install_wheel("--config-settings=cmake.define.STICKLE_BUILD_COMPILER=OFF")
    assert not list(Path("environment").rglob("libLLVM*"))
    run("stickle", "run", "digits.so", "-i", HELD_OUT, "-o", "out.npz")
    check_digits("out.npz", 1e-5)
    assert (
        "pixels"
        in run("python", "-c", "import stickle; print(stickle.load('digits.so').inputs)").stdout
    )
    assert "has no compiler" in run("stickle", "compile", DIGITS, status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_under_sanitizers(sanitizers):
    programs = ["runtime-test", "simulator-test"]
    flags = f"-O1 -gline-tables-only -fsanitize={sanitizers} -fno-sanitize-recover=all"
    options = ["-DSTICKLE_BUILD_COMPILER=OFF", "-DSTICKLE_BUILD_PYTHON=OFF"]
    options += [f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}"]
    execute("cmake", "-GNinja", *CLANG, *options, "-S", REPOSITORY, "-B.")
    execute("cmake", "--build", ".", "--target", *programs)
    for program in programs:
        execute(f"bin/{program}")
