"""ONNX Runtime's interface, against ONNX Runtime, and the cache behind it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import stickle
from oracle import assert_matches, parse
from stickle._compiler import run_compiler
from stickle._onnx_file import find_external_files


def entries():
    return {path.name: path.stat().st_ino for path in Path("cache").glob("*.so")}


def adder(constant):
    return parse("(float[N] x) => (float[N] y) { y = Add(x, c) }", c=np.float32([constant]))


def add_to_zero(source, **options):
    return stickle.InferenceSession(source, **options).run(None, {"x": np.float32([0])})[0][0]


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


def test_the_cache_goes_by_content_and_options():
    onnx.save(adder(1), "a.onnx")
    assert add_to_zero("a.onnx") == 1
    first = entries()
    assert add_to_zero(Path("a.onnx").read_bytes()) == 1
    assert entries() == first

    onnx.save(adder(2), "a.onnx")
    assert add_to_zero("a.onnx") == add_to_zero("a.onnx", dims={"N": 1}) == 2
    assert len(entries()) == 3


def test_the_cache_notices_new_external_weights():
    onnx.save(adder(1), "a.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    assert add_to_zero("a.onnx") == 1
    np.float32([5]).tofile("w.bin")
    assert add_to_zero("a.onnx") == 5


def test_the_cache_notices_weights_behind_a_windows_separator():
    os.mkdir("data")
    model = adder(1)
    onnx.save(model, "a.onnx", save_as_external_data=True, location="data/w", size_threshold=0)
    Path("a.onnx").write_bytes(Path("a.onnx").read_bytes().replace(b"data/w", b"data\\w"))
    assert add_to_zero("a.onnx") == 1
    np.float32([5]).tofile("data/w")
    assert add_to_zero("a.onnx") == 5


def test_external_files_are_found_wherever_a_tensor_can_be():
    def tensor(location):
        entries = [{"key": "offset", "value": "location"}, {"key": "location", "value": location}]
        return {"external_data": entries}

    def nodes(**attribute):
        return [{"attribute": [attribute]}]

    branch = {"initializer": [tensor("branch")], "node": nodes(t=tensor("constant"))}
    graph = {
        "initializer": [tensor("dense"), {"raw_data": b"\x0a\x08location\x12\x05decoy"}],
        "sparse_initializer": [{"values": tensor("values"), "indices": tensor("indices")}],
        "node": nodes(g=branch) + nodes(sparse_tensor={"values": tensor("sparse")}),
    }
    function = {"node": nodes(t=tensor("body")), "attribute_proto": [{"t": tensor("default")}]}
    decoy = {"key": "location", "value": "Paris"}
    model = onnx.ModelProto(graph=graph, functions=[function], metadata_props=[decoy])
    data = model.SerializeToString()
    expected = {"dense", "values", "indices", "branch", "constant", "sparse", "body", "default"}
    assert find_external_files(data) == expected
    assert all(find_external_files(data[:end]) <= expected for end in range(len(data)))


def test_a_damaged_entry_is_compiled_again():
    model = adder(1).SerializeToString()
    add_to_zero(model)
    [name] = entries()
    os.truncate(f"cache/{name}", 2000)
    assert add_to_zero(model) == 1


def test_the_least_recently_used_entry_makes_room(monkeypatch):
    models = [adder(constant).SerializeToString() for constant in range(3)]
    add_to_zero(models[0])
    [kept] = entries()
    monkeypatch.setenv("STICKLE_CACHE_BYTES", str(os.path.getsize(f"cache/{kept}") * 5 // 2))
    Path("cache/mine.so").write_text("not the cache's")
    assert [add_to_zero(models[index]) for index in (1, 0, 2)] == [1, 0, 2]
    assert len(entries()) == 3 and {kept, "mine.so"} < entries().keys()


def test_old_drafts_are_removed():
    os.mkdir("cache")
    old, recent = Path("cache/.stickle-0123456789ab"), Path("cache/.stickle-ba9876543210")
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    add_to_zero(adder(1).SerializeToString())
    assert recent.exists() and not old.exists()


def test_a_model_that_changes_during_the_compile_is_not_kept(monkeypatch):
    def replace_then_compile(path, *rest):
        onnx.save(adder(2), "new.onnx")
        os.replace("new.onnx", path)
        run_compiler(path, *rest)

    onnx.save(adder(1), "a.onnx")
    with monkeypatch.context() as patch:
        patch.setattr("stickle._cache.run_compiler", replace_then_compile)
        assert add_to_zero("a.onnx") == 2
    assert add_to_zero(adder(1).SerializeToString()) == 1


def test_a_failure_leaves_no_draft(monkeypatch):
    with pytest.raises(stickle.Error, match="compiled for IBM Z"):
        add_to_zero(adder(1).SerializeToString(), target="z15")
    assert [path.suffix for path in Path("cache").iterdir()] == [".lock"]
    monkeypatch.setenv("STICKLE_CACHE_BYTES", "4G")
    with pytest.raises(stickle.Error, match="STICKLE_CACHE_BYTES is '4G'"):
        add_to_zero(adder(1).SerializeToString())


def test_works_without_a_usable_cache():
    Path("cache").write_text("a file is in the way")
    assert add_to_zero(adder(4).SerializeToString()) == 4


def test_processes_share_one_entry():
    onnx.save(adder(3), "a.onnx")
    script = "import stickle; print(stickle.InferenceSession('a.onnx').run(None, {'x': [0]})[0][0])"
    command = [sys.executable, "-c", script]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == [b"3.0\n"] * 3
    assert sorted(path.suffix for path in Path("cache").iterdir()) == [".lock", ".so"]
