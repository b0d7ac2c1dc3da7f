"""The ways to install Stickle, each tried outside the checkout, and the sanitizer builds."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from oracle import assert_matches, run_reference

from .commands import BUILD, REPOSITORY, execute

DIGITS = REPOSITORY / "examples/digits/digits.onnx"
HELD_OUT = DIGITS.with_name("held_out.npz")
CLANG = ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"]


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
    execute(
        "clang-22", *strict, examples / "score.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-oscore"
    )

    pixels = np.tile(np.float32([[0, 0, 0, 0.9, 1, 0.2, 0, 0]]), 8)
    [expected] = run_reference(DIGITS, {"pixels": pixels})
    for program in ("out/score", "./score"):
        printed = np.float32(execute(program).stdout.split()[1::2])
        assert_matches([printed], [expected[0]], 1e-4)


def test_missing_packages_are_named():
    script = REPOSITORY / "cmake/RequirePackages.cmake"
    hidden = ["-DCMAKE_IGNORE_PATH=/usr", "-DSTICKLE_BUILD_COMPILER=ON"]
    message = execute("cmake", *hidden, "-P", script, status=1).stderr
    assert "apt-get install" in message and "libmlir-22-dev" in message


def install_wheel(*settings):
    """Builds a wheel from a git URL, and returns a function to run its programs."""
    tracked = execute("git", "ls-files", cwd=REPOSITORY).stdout.splitlines()
    for name in tracked:
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, Path("source", name))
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


@pytest.mark.slow
def test_the_wheel_needs_neither_the_checkout_nor_llvm():
    run = install_wheel()
    result = run("stickle", "run", DIGITS, "-i", HELD_OUT, "-o", "cpu.npz", LD_DEBUG="libs")
    check_digits("cpu.npz", 1e-5)
    loaded = [line.split()[-1] for line in result.stderr.splitlines() if "calling init" in line]
    compilers = [path for path in loaded if re.search(r"/lib(LLVM|MLIR|z3|zip)\.so", path)]
    assert len(compilers) == 4, loaded
    assert all("site-packages/stickle" in path for path in compilers), compilers

    script = f"""if True:
        import importlib.resources, numpy, PyRuntime, stickle
        assert importlib.resources.files(stickle).joinpath("py.typed").is_file()
        model = stickle.compile({str(DIGITS)!r}, nnpa="z16", placement="all")
        numpy.savez("simulated.npz", *model.run(numpy.load({str(HELD_OUT)!r})))
    """
    run("python", "-c", script)
    check_digits("simulated.npz", 1e-2)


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
