"""`replace_onnxruntime`, with and without the real package."""

import gc
import importlib
import subprocess
import sys
import textwrap
from pathlib import Path

import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from onnxruntime.quantization import quant_pre_process

import stickle
from oracle import assert_matches, parse, random
from stickle import InferenceSession

CPU = "CPUExecutionProvider"
LIBRARY = """
import onnxruntime as ort
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

def open_sessions(path):
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    providers = ort.get_available_providers()
    return [
        ort.InferenceSession(path, options, providers),
        InferenceSession(path, sess_options=options, disabled_optimizers=["ConstantFolding"]),
    ]
"""


@pytest.fixture
def import_library(monkeypatch, tmp_path):
    Path("dependent.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: importlib.import_module("dependent")
    sys.modules.pop("dependent", None)


def count_ours(sessions):
    return sum(isinstance(session, InferenceSession) for session in sessions)


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_a_library_runs_on_stickle_until_that_is_undone(is_imported_first, import_library, scorer):
    if is_imported_first:
        import_library()
    with stickle.replace_onnxruntime():
        sessions = import_library().open_sessions(scorer.onnx)
        assert isinstance(sessions[0], onnxruntime.InferenceSession)
        assert isinstance(sessions[0].io_binding(), onnxruntime.IOBinding)
    assert count_ours(sessions) == 2
    assert count_ours(import_library().open_sessions(scorer.onnx)) == 0
    assert InferenceSession is stickle.InferenceSession
    inputs = scorer.inputs()
    assert_matches(sessions[1].run(None, inputs), scorer.expected(inputs))
    with pytest.raises(InvalidArgument, match="no output 'absent'"):
        sessions[1].run(["absent"], inputs)


def test_replacements_nest_and_carry_options(scorer):
    def find_precision():
        return onnxruntime.InferenceSession(scorer.onnx)._model.inspect()["options"]["precision"]

    real = onnxruntime.InferenceSession
    with stickle.replace_onnxruntime(precision="strict") as outer:
        with stickle.replace_onnxruntime(precision="16bit"):
            assert find_precision() == "16bit"
        assert find_precision() == "strict"
        outer.undo()
        assert onnxruntime.InferenceSession is real
    with pytest.raises(TypeError, match="unknown option 'threads'"):
        stickle.replace_onnxruntime(threads=1)
    assert onnxruntime.InferenceSession is real


def test_the_real_packages_tools_still_rewrite_models():
    model = parse("(float[2] x) => (float[2] y) { c = Neg(w)  y = Add(x, c) }", w=random(2))
    onnx.save(model, "plain.onnx")
    with stickle.replace_onnxruntime():
        quant_pre_process("plain.onnx", "folded.onnx", skip_symbolic_shape=True)
    assert [node.op_type for node in onnx.load("folded.onnx").graph.node] == ["Add"]


def test_an_older_session_takes_the_new_options_and_values(scorer):
    old, inputs = onnxruntime.InferenceSession(scorer.onnx), scorer.inputs()
    with stickle.replace_onnxruntime():
        assert isinstance(old, onnxruntime.InferenceSession)
        options = onnxruntime.RunOptions()
        feed = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in inputs.items()}
        outputs = old.run_with_ort_values(None, feed, options)
        assert_matches([value.numpy() for value in outputs], scorer.expected(inputs))
        options.terminate = True
        for session in old, onnxruntime.InferenceSession(scorer.onnx):
            with pytest.raises(Fail, match=r"terminate|stopped"):
                session.run(None, inputs, options)


def test_no_setting_that_changes_a_model_is_lost(scorer):
    weights = onnxruntime.OrtValue.ortvalue_from_numpy(random(3, 4))
    with stickle.replace_onnxruntime():
        options = onnxruntime.SessionOptions()
        options.add_free_dimension_override_by_name("rows", 2)
        assert onnxruntime.InferenceSession(scorer.onnx, options).get_inputs()[0].shape == [2, 3]
        options.add_initializer("w", weights)
        with pytest.raises(stickle.Error, match="cannot take initializers"):
            onnxruntime.InferenceSession(scorer.onnx, options)


def test_a_subclass_runs_on_stickle_only_if_it_comes_later(scorer):
    with stickle.replace_onnxruntime():
        session = type("Later", (onnxruntime.InferenceSession,), {})(scorer.onnx)
    assert count_ours([session]) == 1
    assert (session._providers, session._provider_options) == ([CPU], {CPU: {}})
    earlier = type("Earlier", (onnxruntime.InferenceSession,), {})
    with pytest.warns(match="Earlier is made from"), stickle.replace_onnxruntime():
        assert count_ours([earlier(scorer.onnx)]) == 0
    del earlier
    gc.collect()


def test_a_stand_in_serves_where_the_real_package_is_absent(scorer):
    Path("dependent.py").write_text(LIBRARY)
    script = """
        import importlib.util, sys
        import stickle

        # Nothing that is not loaded yet can be found, but for this folder.
        sys.path[:] = [place for place in sys.path if "site-packages" not in place]
        assert not importlib.util.find_spec("onnxruntime")
        with stickle.replace_onnxruntime():
            import dependent
            assert importlib.util.find_spec("onnxruntime") and dependent.ort.__version__
            for session in dependent.open_sessions(sys.argv[1]):
                print(session.run(["negated"], {"amounts": [[1, 2, 3]], "ids": [7]})[0])
            try:
                session.run(None, {})
            except dependent.InvalidArgument:
                print("refused")
        assert not importlib.util.find_spec("onnxruntime")
    """
    command = [sys.executable, "-c", textwrap.dedent(script), scorer.onnx]
    assert subprocess.check_output(command, text=True).split() == ["[-7]", "[-7]", "refused"]
