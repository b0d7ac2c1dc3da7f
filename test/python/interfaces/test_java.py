"""Makes the jars and libraries that the JUnit tests in test/java use, and runs those."""

import hashlib
import os
import re
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import stickle
from oracle import assert_matches, compile_model, parse, run_reference

from .commands import BUILD, EXECUTABLE, REPOSITORY, execute, fail, succeed

DIGITS = REPOSITORY / "examples/digits/digits.onnx"
JAR = BUILD / "java/stickle.jar"
LIBRARY_ENTRY = "META-INF/stickle/model.so"
JUNIT = "/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar"
BRIEF = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def make_models(scorer, folder, target="native", simulator=BUILD / "lib/libzdnn-sim.so"):
    foreign = "aarch64" if target == "z15" else "z15"
    for model, name, march in [
        (scorer.onnx, "scorer", target),
        (scorer.onnx, "foreign", foreign),
        (DIGITS, "digits", target),
    ]:
        succeed("onnx-mlir", "--EmitJNI", f"-march={march}", model, "-o", folder / name)
    shutil.copy(JAR, folder)
    with zipfile.ZipFile(folder / "scorer.jar") as jar:
        (folder / "scorer.so").write_bytes(jar.read(LIBRARY_ENTRY))

    # These names are those of a string's parts, which these inputs are not.
    types = parse("""(bool[2] flags, float16[1] half, int64 x, uint8[1] "x.bytes")
        => (inverse, wide, narrow) {
        inverse = Not(flags)
        wide = Cast<to=11>(half)
        narrow = Cast<to=6>(x)
    }""")
    compile_model(types, target=target, output=folder / "types.so")
    greeter = parse(
        "(string[n,1] name) => (greeting) { greeting = StringConcat(name, mark) }",
        mark=np.array(["!"], object),
    )
    greeter.graph.input[0].name = greeter.graph.node[0].input[0] = 'prénom "😀"'
    compile_model(greeter, target=target, output=folder / "greeter.so")

    inputs, outputs = (", ".join(f"{stem}{i}" for i in range(20)) for stem in ("int64[1] x", "y"))
    negations = " ".join(f"y{i} = Neg(x{i})" for i in range(20))
    wide = parse(f"({inputs}) => ({outputs}) {{ {negations} }}")
    compile_model(wide, target=target, output=folder / "wide.so")

    total = parse("""(float[new] x, float[seen] past) => (float total, float[all] present) {
        present = Concat<axis=0>(past, x)
        total = ReduceSum<keepdims=0>(present)
    }""")
    state = {"past": "present"}
    compile_model(total, state=state, target=target, output=folder / "total.so")
    session = compile_model(total, state=state).session()
    session.run({"x": [15.0, 25.0]})
    (folder / "forty.session").write_bytes(session.save())

    counter = parse("""(int64[1] turns, float[1] x) => (float[1] y) {
        y = Loop(turns, , x) <body = g(int64 i, bool go, float[1] now) => (bool on, float[1] next) {
            on = Identity(go)  next = Cos(now) }> }""")
    compile_model(counter, state={"x": "y"}, target=target, output=folder / "looping.so")

    simulated = folder / "simulated"
    simulated.mkdir()
    offloading = ["--nnpa=z16", "--placement=all", "--nnpa-fallback", f"--target={target}"]
    succeed("compile", scorer.onnx, *offloading, "-o", folder / "offloaded.so")
    with zipfile.ZipFile(simulated / "scorer.jar", "w", zipfile.ZIP_DEFLATED) as jar:
        jar.write(folder / "offloaded.so", LIBRARY_ENTRY)
    shutil.copy(simulator, simulated)


@pytest.fixture(scope="module")
def models(scorer, tmp_path_factory):
    """Also holds the compiled tests and the example."""
    folder = tmp_path_factory.mktemp("java")
    make_models(scorer, folder)
    sources = [*REPOSITORY.glob("test/java/*.java"), REPOSITORY / "examples/java/Score.java"]
    flags = [f"-J{flag}" for flag in BRIEF]
    execute("javac", *flags, "-cp", f"{JAR}:{JUNIT}", "-d", folder, *sources)
    return folder


def run_junit(models, flags, *classes):
    temporary = Path("temporary").absolute()
    temporary.mkdir(exist_ok=True)
    command = ["java", *BRIEF, *flags, f"-Djava.io.tmpdir={temporary}"]
    command += ["-cp", f".:scorer.jar:{JUNIT}", "org.junit.runner.JUnitCore", *classes]
    result = execute(*command, cwd=models)
    assert "warning" not in (result.stdout + result.stderr).lower()
    assert not list(temporary.iterdir())


def test_junit(models):
    """One test, so that one worker makes the models."""
    run_junit(
        models, ["-Xcheck:jni"], "CallTest", "LoadTest", "SessionTest", "StopTest", "OnnxMlirTest"
    )
    run_junit(models, ["-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch"], "LeakTest")

    pixels = np.tile(np.float32([[0, 0, 0, 0.9, 1, 0.2, 0, 0]]), 8)
    [expected] = run_reference(DIGITS, {"pixels": pixels})
    printed = execute("java", "-cp", ".:digits.jar", "Score", "digits.jar", cwd=models).stdout
    assert_matches([np.float32(printed.split()[1::2])], [expected[0]], 1e-4)


def test_a_jar_needs_no_tools_and_holds_the_ordinary_library(scorer):
    shutil.copy(scorer.onnx, "model.onnx")
    flags = ["--O3", "-march=z17", "--mtriple=s390x-ibm-loz", "--maccel=NNPA", "model.onnx"]
    execute(EXECUTABLE, "onnx-mlir", "--EmitJNI", *flags, env={"TZ": "Asia/Tokyo"})
    assert sorted(os.listdir()) == ["model.jar", "model.onnx"]
    first = Path("model.jar").read_bytes()
    for emit in ("--EmitJNI", "--EmitLib"):
        succeed("onnx-mlir", emit, *flags)
    assert Path("model.jar").read_bytes() == first
    with zipfile.ZipFile("model.jar") as jar:
        assert jar.testzip() is None
        assert jar.read(LIBRARY_ENTRY) == Path("model.so").read_bytes()
        assert jar.getinfo(LIBRARY_ENTRY).date_time == (1980, 2, 1, 0, 0, 0)


def test_a_failure_leaves_no_jar(scorer):
    Path("bad.onnx").write_text("no model")
    assert "bad.onnx" in fail("onnx-mlir", "--EmitJNI", "bad.onnx")
    assert "absent/x.jar" in fail("onnx-mlir", "--EmitJNI", scorer.onnx, "-o", "absent/x")
    assert os.listdir() == ["bad.onnx"]


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64", "s390x"])
def test_the_bridge_needs_only_an_old_glibc(architecture):
    """The link gives a version to whatever glibc 2.28 has, apart from the dynamic loader's own."""
    with zipfile.ZipFile(JAR) as jar:
        bridge = jar.extract(f"META-INF/stickle/bridge-{architecture}.so")
    needed = execute("llvm-nm", "--dynamic", "--undefined-only", "-j", bridge).stdout.split()
    assert needed
    assert all(re.fullmatch(r"\w+@GLIBC_.*|__tls_get_(addr|offset)", name) for name in needed)


def test_the_maven_artifact():
    version = stickle.__version__
    stem = BUILD / f"maven-repo/stickle/stickle/{version}/stickle-{version}"
    assert ElementTree.parse(f"{stem}.pom").findtext("{*}version") == version
    members = {"": "Model.class", "-sources": "Model.java", "-javadoc": "Model.html"}
    for classifier, member in members.items():
        with zipfile.ZipFile(f"{stem}{classifier}.jar") as jar:
            assert f"stickle/{member}" in jar.namelist()
    for file in [f"{stem}.pom", *(f"{stem}{classifier}.jar" for classifier in members)]:
        checksum = hashlib.sha1(Path(file).read_bytes()).hexdigest()
        assert Path(f"{file}.sha1").read_text().strip() == checksum
