"""test/runtime's tests of life inside a server, on libraries that the compiler made."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime
from stickle._compiler import EXECUTABLE

SIZE = 5


def perceptron():
    graph = """(float[N,N,24] x) => (y) {
        m = MatMul(x, w)  a = Add(m, b)  r = Relu(a)  z = MatMul(r, v)  y = Softmax(z) }"""
    return parse(graph, w=random(24, 64) / 5, b=random(64), v=random(64, 10) / 8)


def mixture():
    """Scratch memory, loops that hand tensors over, and sizes that depend on data."""
    graph = """(float[1,3,N,N] image, int64[N] tokens) => (pooled, attended, last, found, best) {
        c = Conv<pads=[1,1,1,1]>(image, filters)
        pooled = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(c)
        e = Gather(table, tokens)
        t = Transpose(e)  s = MatMul(e, t)  p = Softmax(s)  attended = MatMul(p, e)
        steps = Unsqueeze(attended, one)
        all, last = LSTM<hidden_size=8>(steps, w, r)
        found = NonZero(tokens)
        best, where = TopK(attended, one)
    }"""
    weights = {"filters": (16, 3, 3, 3), "table": (2, 20), "w": (1, 32, 20), "r": (1, 32, 8)}
    return parse(graph, one=[1], **{name: random(*shape) / 4 for name, shape in weights.items()})


def serve(model, inputs, folder, tests, tolerance=1e-5, **options):
    library = folder / "served.so"
    check(model, inputs, oracle=run_onnxruntime, tolerance=tolerance, output=library, **options)
    result = subprocess.run(
        [EXECUTABLE.with_name("runtime-test"), f"--gtest_filter={tests}"],
        env=os.environ | {"STICKLE_TEST_LIBRARY": str(library)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0 and "[       OK ]" in result.stdout, result.stdout + result.stderr


def test_a_perceptron(tmp_path):
    serve(perceptron(), {"x": random(SIZE, SIZE, 24)}, tmp_path, "Server.*:Allocation.*")


@pytest.mark.parametrize(
    "tests",
    ["Server.*:Allocation.*:-*Million*", pytest.param("*Million*", marks=pytest.mark.slow)],
)
def test_a_mixture_of_layers(tests, tmp_path):
    inputs = {"image": random(1, 3, SIZE, SIZE), "tokens": np.arange(SIZE) % 2}
    serve(mixture(), inputs, tmp_path, tests)


def test_a_perceptron_on_the_simulator(tmp_path):
    tests = "Server.*:Allocation.*:-*Million*:*Threads*:*Fork*"
    options = {"nnpa": "z16", "placement": "all"}
    serve(perceptron(), {"x": random(SIZE, SIZE, 24)}, tmp_path, tests, tolerance=1e-2, **options)


@pytest.mark.slow
def test_thousands_of_kernels_fit_in_the_smallest_stack():
    layers = [f"m{n} = MatMul(x{n}, w)  x{n + 1} = Softmax(m{n})" for n in range(3000)]
    model = parse(f"(float[N,8] x0) => (x3000) {{ {' '.join(layers)} }}", w=random(8, 8) / 4)
    compiled, inputs = compile_model(model), {"x0": random(SIZE, 8)}
    usual = threading.stack_size(32 << 10)
    try:
        with ThreadPoolExecutor(1) as thread:
            outputs = thread.submit(compiled.run, inputs).result()
    finally:
        threading.stack_size(usual)
    assert_matches(outputs, run_onnxruntime(model, inputs))
