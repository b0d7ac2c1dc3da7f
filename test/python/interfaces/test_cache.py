"""The cache of compiled libraries behind InferenceSession."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from oracle import parse
from stickle._compiler import run_compiler
from stickle._onnx_file import find_external_files


def entries():
    return {path.name: path.stat().st_ino for path in Path("cache").glob("*.so")}


def adder(constant):
    return parse("(float[N] x) => (float[N] y) { y = Add(x, c) }", c=np.float32([constant]))


def add_to_zero(source, **options):
    return stickle.InferenceSession(source, **options).run(None, {"x": np.float32([0])})[0][0]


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


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:2000],
        lambda data: b"",
        lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
        lambda data: data.replace(np.float32(1234.5).tobytes(), bytes(4)),
    ],
    ids=["truncated", "empty", "half zeroed", "one weight"],
)
def test_a_damaged_entry_is_compiled_again(damage):
    model = adder(1234.5).SerializeToString()
    add_to_zero(model)
    [entry] = Path("cache").glob("*.so")
    whole = entry.read_bytes()
    assert damage(whole) != whole
    entry.unlink()
    entry.write_bytes(damage(whole))
    assert add_to_zero(model) == 1234.5
    assert entry.read_bytes() == whole


def test_an_entry_serves_only_under_its_own_name():
    first, second = (adder(constant).SerializeToString() for constant in (1, 2))
    add_to_zero(first)
    [old] = entries()
    add_to_zero(second)
    [new] = entries().keys() - {old}
    os.replace(f"cache/{old}", f"cache/{new}")
    assert add_to_zero(second) == 2


def add_with_mounted_cache(mount, prelude=""):
    """In a process whose own file systems `mount` has changed."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*unshare, mount]).returncode:
        pytest.skip("this machine lets no test mount a file system")
    script = f"{prelude}print(stickle.InferenceSession('a.onnx').run(None, {{'x': [0]}})[0][0])"
    command = f'{mount} && exec "$0" -c "import stickle; $1"'
    return float(subprocess.check_output([*unshare, command, sys.executable, script]))


def test_a_read_only_cache_is_used():
    read_only = "mount --bind cache cache && mount -o remount,bind,ro cache"
    onnx.save(adder(5), "a.onnx")
    add_to_zero("a.onnx")
    assert add_with_mounted_cache(read_only, "stickle._cache.run_compiler = None; ") == 5
    onnx.save(adder(6), "a.onnx")
    assert add_with_mounted_cache(read_only) == 6


@pytest.mark.parametrize("limit", ["size=8k", "nr_inodes=2", "noexec"])
def test_a_full_or_unfit_disk_does_not_stop_a_session(limit):
    os.mkdir("cache")
    onnx.save(adder(5), "a.onnx")
    assert add_with_mounted_cache(f"mount -t tmpfs -o {limit} tmpfs cache") == 5


def before_each_compile(monkeypatch, action):
    def act_then_compile(*arguments):
        action()
        run_compiler(*arguments)

    monkeypatch.setattr("stickle._cache.run_compiler", act_then_compile)


def test_an_error_that_only_speaks_of_a_full_disk_is_final(monkeypatch):
    model, compiles = parse("(float[N] x) => (y) { y = Unheard(x) }"), []
    model.graph.node[0].name = os.strerror(errno.ENOSPC)
    before_each_compile(monkeypatch, lambda: compiles.append(1))
    with pytest.raises(stickle.Error, match="No space left"):
        add_to_zero(model.SerializeToString())
    assert len(compiles) == 1


def test_the_cache_may_be_deleted_during_a_compile(monkeypatch):
    before_each_compile(monkeypatch, lambda: shutil.rmtree("cache", ignore_errors=True))
    assert add_to_zero(adder(5).SerializeToString()) == 5


def test_only_a_long_first_compile_says_so(monkeypatch, caplog):
    onnx.save(adder(1), "a.onnx")
    monkeypatch.setattr("stickle._cache._SECONDS_BEFORE_NOTICE", 1000)
    add_to_zero(adder(2).SerializeToString())
    monkeypatch.setattr("stickle._cache._SECONDS_BEFORE_NOTICE", 0)
    assert add_to_zero("a.onnx") == add_to_zero("a.onnx") == 1
    assert len(caplog.messages) == 1 and "compiling 'a.onnx'" in caplog.text


def test_the_least_recently_used_entry_makes_room(monkeypatch):
    models = [adder(constant).SerializeToString() for constant in range(3)]
    add_to_zero(models[0])
    [kept] = entries()
    monkeypatch.setenv("STICKLE_CACHE_BYTES", str(os.path.getsize(f"cache/{kept}") * 5 // 2))
    Path("cache/mine.so").write_text("not the cache's")
    assert [add_to_zero(models[index]) for index in (1, 0, 2)] == [1, 0, 2]
    assert len(entries()) == 3 and {kept, "mine.so"} < entries().keys()


def test_uses_in_quick_succession_keep_their_order():
    """Eviction goes by these times, and a kernel's own stamps advance only every few ms."""
    models = [adder(constant).SerializeToString() for constant in range(2)]
    stamps = []
    for model in models * 20:
        add_to_zero(model)
        stamps.append(max(path.stat().st_mtime_ns for path in Path("cache").glob("*.so")))
    assert stamps == sorted(set(stamps))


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


def test_weights_that_change_during_the_compile_are_not_kept(monkeypatch):
    def replace_then_compile(*arguments):
        np.float32([5]).tofile("w.bin")
        run_compiler(*arguments)

    onnx.save(adder(1), "a.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    with monkeypatch.context() as patch:
        patch.setattr("stickle._cache.run_compiler", replace_then_compile)
        assert add_to_zero("a.onnx") == 5
    np.float32([1]).tofile("w.bin")
    assert add_to_zero("a.onnx") == 1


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
