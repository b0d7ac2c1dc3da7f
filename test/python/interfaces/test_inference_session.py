"""ONNX Runtime's interface, against ONNX Runtime."""

import pickle

import onnx
import onnxruntime
import pytest

import stickle
from oracle import assert_matches, parse


def test_behaves_as_onnx_runtime_does(scorer):
    model = onnx.load(scorer.onnx)
    model.producer_name, model.domain, model.doc_string = "exporter", "org.example", "Scores, é."
    model.model_version, model.graph.doc_string = 300, "The graph."
    onnx.helper.set_model_props(model, {"labels": "a,b", "empty": ""})
    inputs = scorer.inputs()

    def observe(module):
        options = module.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = module.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = ["CPUExecutionProvider"]
        session = module.InferenceSession(model.SerializeToString(), options, providers=providers)
        ports = [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]
        meta = session.get_modelmeta()
        facts = {name: getattr(meta, name) for name in dir(meta) if not name.startswith("_")}
        outputs = session.run(None, inputs) + session.run(["negated", "score"], inputs)
        return outputs, (ports, facts, session.get_providers())

    (ours, our_facts), (theirs, their_facts) = observe(stickle), observe(onnxruntime)
    assert_matches(ours, theirs)
    assert our_facts == their_facts


def test_sizes_are_described_and_fixed_as_in_onnx_runtime():
    model = parse("(float[N,?] x, float[M] z) => (y, u) { y = Concat<axis=0>(x, x)  u = Neg(z) }")

    def observe(module):
        module.set_default_logger_severity(3)
        options = module.SessionOptions()
        options.add_free_dimension_override_by_name("M", 3)
        session = module.InferenceSession(model.SerializeToString(), options)
        session.set_providers(["CPUExecutionProvider"])
        run_options = module.RunOptions()
        run_options.log_severity_level = 3
        [u] = session.run(["u"], {"x": [[1.0]], "z": [1, 2, 3]}, run_options)
        levels = {k: int(v) for k, v in module.GraphOptimizationLevel.__members__.items()}
        shapes = [port.shape for port in session.get_inputs() + session.get_outputs()]
        defaults = options.inter_op_num_threads, session.get_modelmeta().version
        return u.tolist(), shapes, levels, module.get_device(), defaults

    assert observe(stickle) == observe(onnxruntime)


def test_a_library_serves_in_place_of_its_model(scorer):
    inputs = scorer.inputs()
    outputs = stickle.InferenceSession(scorer.library).run(None, inputs)
    assert_matches(outputs, scorer.expected(inputs))
    with pytest.raises(stickle.Error, match=r"compiled already, too late for .*nnpa"):
        stickle.InferenceSession(scorer.library, nnpa="z16")


def test_errors_name_the_cause(scorer):
    session = stickle.InferenceSession(scorer.onnx, onnxruntime.SessionOptions())
    with pytest.raises(stickle.Error, match=r"no output 'scores'.*Did you mean 'score'"):
        session.run(["scores"], scorer.inputs())
    with pytest.raises(stickle.Error, match=r"'absent\.onnx': No such file"):
        stickle.InferenceSession("absent.onnx")
    with pytest.raises(stickle.Error):
        stickle.InferenceSession(b"no model")


def test_exceptions_have_onnx_runtimes_types(scorer):
    def observe(module):
        state = module.capi.onnxruntime_pybind11_state
        session = module.InferenceSession(scorer.onnx)
        stopped = module.RunOptions()
        stopped.terminate = True
        for kind, action in [
            (state.NoSuchFile, lambda: module.InferenceSession("absent.onnx")),
            (state.InvalidProtobuf, lambda: module.InferenceSession(b"no model")),
            (state.InvalidArgument, lambda: session.run(["absent"], scorer.inputs())),
            (state.InvalidArgument, lambda: session.run(None, scorer.inputs() | {"ids": [[1]]})),
            (ValueError, lambda: session.run(None, {"ids": scorer.inputs()["ids"]})),
            (ValueError, lambda: session.run(None, {"misspelt": scorer.inputs()["ids"]})),
            (state.Fail, lambda: session.run(None, scorer.inputs(), stopped)),
        ]:
            with pytest.raises(kind) as caught:
                action()
            yield caught.value

    for ours, theirs in zip(observe(stickle), observe(onnxruntime), strict=True):
        copy = pickle.loads(pickle.dumps(ours))
        assert isinstance(copy, stickle.Error) and str(copy) == str(ours)
        assert type(copy).__name__ == type(theirs).__name__


def test_exceptions_are_imported_as_from_onnx_runtime():
    from stickle.capi.onnxruntime_pybind11_state import InvalidProtobuf

    with pytest.raises(InvalidProtobuf, match=r"^cannot read the model: it is damaged"):
        stickle.InferenceSession(b"no model")
