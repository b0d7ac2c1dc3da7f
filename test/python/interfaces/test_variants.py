"""InferenceSession compiles a model again for the calls that one library cannot serve."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from oracle import assert_matches, compile_model, load_onnxruntime, parse, random

from .commands import fail

# A case that a session finds for itself must never draw a warning.
pytestmark = pytest.mark.filterwarnings("error:--accept")


def libraries():
    return {path.name: path.stat().st_ino for path in Path("cache").glob("*.so")}


def agree(model, *calls):
    """Twice over, since a session remembers which variant served a call."""
    ours, theirs = stickle.InferenceSession(model.SerializeToString()), load_onnxruntime(model)
    for inputs in calls * 2:
        assert_matches(ours.run(None, inputs), theirs.run(None, inputs))
    return ours, theirs


def describe(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def of_shapes(*shapes):
    return [{"x": random(*shape)} for shape in shapes]


def test_an_input_without_a_shape_gets_a_variant_for_each_rank():
    model = parse("(float[] x) => (float[] y) { y = Relu(x) }")
    ours, theirs = agree(model, *of_shapes((2,), (5,), (2, 3), (1, 0), ()))
    assert len(libraries()) == 3
    assert describe(ours.get_inputs()) == describe(theirs.get_inputs())
    assert describe(ours.get_outputs()) == describe(theirs.get_outputs())
    with pytest.raises(stickle.Error, match="missing input 'x'"):
        ours.run(None, {})
    with pytest.raises(stickle.Error, match=r"rank is unknown.*--shape"):
        compile_model(model)


def test_sizes_are_fixed_where_a_rank_is_not_enough():
    model = parse("(int64[] shape) => (y) { y = ConstantOfShape(shape) }")
    agree(model, *({"shape": np.array(sizes)} for sizes in ([2], [3], [2, 3])))
    assert len(libraries()) == 2


def scaler():
    graph = "(float[N] x, float[1] a, float[M] b) => (y) { p = Mul(x, a)  y = Add(p, b) }"
    return parse(graph, a=np.float32([2]), b=np.float32([5]))


def test_initializers_may_be_fed():
    x, a, b = {"x": random(3)}, {"a": random(1)}, {"b": random(3)}
    ours, theirs = agree(scaler(), x, x | a, x | b, x | a | b, x | {"a": random(1)})
    assert len(libraries()) == 4
    for method in ("get_inputs", "get_overridable_initializers"):
        assert describe(getattr(ours, method)()) == describe(getattr(theirs, method)())
    with pytest.raises(stickle.Error, match="no input 'c'"):
        ours.run(None, x | a | {"c": random(1)})


def test_feeding_an_initializer_ahead_of_time_takes_an_option():
    inputs = {"x": np.float32([1]), "a": np.float32([3])}
    with pytest.raises(stickle.Error, match="--accept 'feed:a'"):
        compile_model(scaler()).run(inputs)
    assert compile_model(scaler(), accept=["feed:a"]).run(inputs)[0] == 8
    onnx.save(scaler(), "scaler.onnx")
    np.savez("inputs.npz", **inputs)
    assert "--accept 'feed:a'" in fail("run", "scaler.onnx", "--input", "inputs.npz")


@pytest.mark.parametrize(
    ("case", "message"), [("feed:x", "no input 'x' with an initializer"), ("all", "no case 'all'")]
)
def test_unknown_cases_are_refused(case, message):
    with pytest.raises(stickle.Error, match=message):
        compile_model(scaler(), accept=[case])


def squeezer():
    return parse("(float[N,1,M] x) => (y) { s = Squeeze(x)  y = Neg(s) }")


def test_squeeze_gets_a_variant_for_the_sizes_that_are_one():
    agree(squeezer(), *of_shapes(*((n, 1, m) for n in (1, 2, 3) for m in (4, 1, 5))))
    assert len(libraries()) == 4
    [single] = of_shapes((1, 1, 4))
    with pytest.raises(stickle.Error, match="--accept 'squeeze:s:0'"):
        compile_model(squeezer()).run(single)
    assert compile_model(squeezer(), accept=["squeeze:s:0"]).run(single)[0].shape == (4,)


def test_the_size_that_is_squeezed_may_come_from_the_data():
    model = parse("(float[N] x) => (y) { where = NonZero(x)  y = Squeeze(where) }")
    agree(model, *({"x": np.float32(x)} for x in ([0, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 0])))
    assert len(libraries()) == 2


def brancher():
    graph = """(float[N,4] x) => (y) {
        n = Shape<end=1>(x)  single = Equal(n, one)
        y = If(single) <then_branch = a () => (squeezed) { squeezed = Squeeze(x, zero) },
                        else_branch = b () => (same) { same = Identity(x) }>
    }"""
    return parse(graph, zero=[0], one=[1])


def test_branches_of_different_ranks():
    agree(brancher(), *of_shapes((1, 4), (3, 4), (2, 4)))
    assert len(libraries()) == 2


@pytest.mark.parametrize(
    ("make", "case", "message"),
    [
        (squeezer, "squeeze:z:2", "no axis of a Squeeze .* nearest case is 'squeeze:s:2'"),
        (squeezer, "squeeze:s:3", "no axis of a Squeeze"),
        (squeezer, "squeeze:s", "no axis of a Squeeze"),
        (brancher, "branch:why", "no If; the nearest case is 'branch:y'"),
        (scaler, "branch:y", "no If$"),
    ],
)
def test_a_case_that_names_no_node_gets_a_warning(make, case, message):
    with pytest.warns(UserWarning, match=f"--accept '{case}' has no effect.*{message}"):
        compile_model(make(), accept=[case])


def test_a_case_that_fixed_sizes_make_needless_gets_none():
    for make, case in (brancher, "branch:y"), (squeezer, "squeeze:s:0"):
        assert compile_model(make(), accept=[case], dims={"N": 1}).inputs[0].shape[0] == 1


def test_sizes_of_one_name_broadcast():
    model = parse("(float[B,S] a, float[B,S] b) => (y) { y = Sub(a, b) }")
    pairs = [((2, 3), (2, 3)), ((2, 3), (1, 3)), ((2, 1), (1, 4)), ((1, 1), (5, 0))]
    ours, _ = agree(model, *({"a": random(*a), "b": random(*b)} for a, b in pairs))
    assert len(libraries()) == 2
    with pytest.raises(stickle.Error, match="input 'b' has size 4"):
        ours.run(None, {"a": random(2, 3), "b": random(2, 4)})


def test_a_wrong_call_compiles_nothing():
    session = stickle.InferenceSession(squeezer().SerializeToString())
    with pytest.raises(stickle.Error, match="input 'x' has shape"):
        session.run(None, {"x": random(1, 2, 1)})
    assert len(libraries()) == 1


@pytest.fixture
def count_attempts(monkeypatch):
    """Gives how often a call that fails was given to a library."""
    attempts, run = [], stickle.Model._run
    monkeypatch.setattr(stickle.Model, "_run", lambda *given: attempts.append(1) or run(*given))

    def count(session, feed, message, options=None):
        attempts.clear()
        with pytest.raises(stickle.Error, match=message):
            session.run(None, feed, options)
        return len(attempts)

    return count


@pytest.mark.parametrize("state", [None, {"past": "present"}])
@pytest.mark.parametrize(
    ("declared", "rows"), [("[B,S]", 2), ("[B,S]", 1), ("[]", 2)], ids=["first", "case", "rank"]
)
def test_a_call_that_no_variant_could_serve_is_tried_once(declared, rows, state, count_attempts):
    model = parse(f"""(float{declared} a, float[B,S] b, int64[1] i, float[1] past)
        => (y, float[1] present) {{ d = Sub(a, b)  y = Gather(d, i)  present = Exp(past) }}""")
    session = stickle.InferenceSession(model.SerializeToString(), state=state)
    feed = {"a": random(2, 3), "b": random(rows, 3), "i": np.array([1])}
    feed |= {} if state else {"past": random(1)}
    session.run(None, feed)
    stopped = stickle.RunOptions()
    stopped.terminate = True
    assert count_attempts(session, feed, "stopped", stopped) == 1
    assert count_attempts(session, feed | {"i": np.array([7])}, "Gather") == 1
    assert count_attempts(session, feed | {"i": np.float32([1])}, "'i' has type") == 1
    assert_matches(session.run(["y"], feed), [(feed["a"] - feed["b"])[1:]])


def test_only_a_refusal_leads_away_from_a_narrow_variant(count_attempts):
    model = parse("(float[N] x) => (y) { where = NonZero(x)  y = Squeeze(where) }")
    session, stopped = stickle.InferenceSession(model.SerializeToString()), stickle.RunOptions()
    stopped.terminate = True
    assert session.run(None, {"x": np.float32([0, 1])})[0].shape == ()
    assert count_attempts(session, {"x": np.float32([1, 1])}, "stopped", stopped) == 1
    assert session.run(None, {"x": np.float32([1, 1])})[0].tolist() == [0, 1]


def test_threads_and_later_sessions_share_variants():
    calls = of_shapes((1, 1, 2), (2, 1, 2), (2, 1, 1)) * 4
    session = stickle.InferenceSession(squeezer().SerializeToString())
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda inputs: session.run(None, inputs), calls))
    for inputs, outputs in zip(calls, results, strict=True):
        assert_matches(outputs, [-inputs["x"].squeeze()])
    before = libraries()
    agree(squeezer(), *calls)
    assert libraries() == before
    assert len(before) == 3


@pytest.mark.parametrize("change", [Path.unlink, lambda path: onnx.save(scaler(), path)])
def test_variants_are_of_the_model_that_was_opened(change):
    onnx.save(squeezer(), "model.onnx")
    session = pickle.loads(pickle.dumps(stickle.InferenceSession("model.onnx")))
    change(Path("model.onnx"))
    [inputs] = of_shapes((1, 1, 2))
    assert_matches(session.run(None, inputs), [-inputs["x"].squeeze()])


def test_a_model_that_counts_on_a_dynamic_size_being_squeezed():
    model = parse("(float[N,2,3] x) => (y) { s = Squeeze(x)  y = Gemm(s, w) }", w=random(3, 4))
    with pytest.raises(stickle.Error, match=r"Gemm 'y'.*Squeeze 's'.*--shape or --dim"):
        compile_model(model)
    agree(model, {"x": random(1, 2, 3)})


def test_a_list_of_dynamic_length_gets_a_variant_for_each_length():
    model = parse("(float[2,3,4] x, int64[K] axes) => (y) { y = ReduceSum<keepdims=0>(x, axes) }")
    agree(model, *({"x": random(2, 3, 4), "axes": np.array(axes)} for axes in ([1], [0, 2], [2])))
