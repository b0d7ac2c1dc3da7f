"""Errors, warnings and progress reach Python as data, whatever their text looks like."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from check import models
from oracle import parse

from .commands import EXECUTABLE, execute, fail

NAME = "a\nerror: b\nwarning: c\nsearching: d\nSee 'stickle e\n" + '{"kind":"error","text":"f"}'


def save_named(text, name=NAME):
    model = parse(text)
    model.graph.node[0].name = name
    onnx.save(model, "m.onnx")
    return "m.onnx"


def receive(*words, status):
    """The messages of a command, which must leave standard error alone."""
    with open("messages", "w") as file:
        flag = f"--message-fd={file.fileno()}"
        assert (
            execute(EXECUTABLE, flag, *words, status=status, pass_fds=[file.fileno()]).stderr == ""
        )
    return [json.loads(line) for line in Path("messages").read_text().splitlines()]


def pretend(monkeypatch, script):
    """Puts a shell script in the executable's place. `send` writes one message."""
    send = 'fd=${1#*=}; send() { echo "{\\"kind\\":\\"$1\\",\\"text\\":\\"$2\\"}" >&$fd; }'
    Path("fake").write_text(f"#!/bin/bash\n{send}\n{script}\n")
    os.chmod("fake", 0o700)
    monkeypatch.setattr("stickle._command.EXECUTABLE", Path("fake").resolve())


def test_a_name_in_an_error_arrives_whole(capsys):
    model = save_named("(float[2] x) => (y) { y = Unheard(x) }")
    [message] = receive("compile", model, status=1)
    assert message["kind"] == "error" and f"'{NAME}'" in message["text"]
    for call in (stickle.compile, lambda path: stickle.check(path, {}, nnpa="z16")):
        with pytest.raises(stickle.Error) as error:
            call(model)
        assert str(error.value) == message["text"]
    assert capsys.readouterr().err == ""


def test_a_name_in_a_warning_makes_one_warning_at_the_call(capsys):
    model = save_named("(float[2] x) => (y) { y = Erf(x) }")
    Path("p.json").write_text('{"rules": [{"op": "Erf", "device": "nnpa"}]}')
    options = {"nnpa": "z16", "placement": "p.json"}
    with pytest.warns(UserWarning) as caught:
        stickle.compile(model, **options)
        stickle.check(model, [np.float32([1, 2])], **options)
    assert [(w.filename, f"'{NAME}'" in str(w.message)) for w in caught] == [(__file__, True)] * 2
    assert capsys.readouterr().err == ""


def test_bytes_that_are_no_text_or_move_the_cursor():
    model = Path(save_named("(float[2] x) => (y) { y = Unheard(x) }", "abcd"))
    model.write_bytes(model.read_bytes().replace(b"abcd", b"a\xff\x1bd"))
    with pytest.raises(stickle.Error, match=r"'a\ufffd\?d'"):
        stickle.compile(model)


def test_a_failed_write_comes_with_its_number(scorer):
    text = "cannot write '/dev/full': No space left on device"
    expected = {"kind": "error", "text": text, "errno": errno.ENOSPC}
    assert receive("compile", scorer.onnx, "-o", "/dev/full", status=1) == [expected]


def test_bad_usage_comes_without_the_hint_for_a_terminal():
    [message] = receive("compile", "m.onnx", "--target=natve", status=2)
    assert message["text"].endswith("did you mean 'native'?")
    assert fail("compile", "m.onnx", "--target=natve", status=2) == (
        f"{message['text']}\nSee 'stickle compile --help'.\n"
    )


@pytest.mark.parametrize("value", ["", "x", "-1", "99", str(2**32 + 1)])
def test_the_descriptor_must_be_open(value):
    assert "names no open descriptor" in fail(f"--message-fd={value}", "--version", status=2)


def test_a_crash_of_the_parser_is_a_message_too():
    Path("deep.mlir").write_text("module attributes {a.b = " + "[" * 1_000_000)
    text = "cannot read 'deep.mlir': it is damaged, or nests too deeply"
    assert receive("compile", "deep.mlir", status=1) == [{"kind": "error", "text": text}]
    assert fail("compile", "deep.mlir") == f"{text}\n"


def test_a_search_shows_its_progress_once_it_takes_long(monkeypatch, capsys):
    def search(seconds):
        monkeypatch.setattr("stickle._command._SECONDS_BETWEEN_PROGRESS_LINES", seconds)
        assert not models.check(models.overflowing(), models.sample(), save_placement="p.json")
        return capsys.readouterr().err.splitlines()

    assert search(3600) == []
    assert search(0)[-1] == "searching: verifying a build with 1 node moved"


def test_the_kind_decides_and_not_the_wording(monkeypatch):
    pretend(monkeypatch, "send warning 'error: a'; send error 'warning: b'; send error c; exit 1")
    with pytest.raises(stickle.Error) as error:
        stickle.compile("m.onnx")
    assert (str(error.value), error.value.__notes__) == ("warning: b\nc", ["warning: error: a"])


def test_a_crash_is_told_with_all_that_it_printed(monkeypatch):
    # More than a pipe holds, so that reading the pipes in turn would hang.
    pretend(monkeypatch, "printf %0200000d 0 | tee /dev/stderr; send error a; kill -KILL $$")
    with pytest.raises(stickle.Error) as error:
        stickle.compile("m.onnx")
    assert str(error.value) == "the compiler was ended by signal 9\na\n" + "0" * 200_000


def test_a_process_without_standard_streams():
    script = """if True:
        import os, pathlib, stickle
        os.closerange(0, 3)
        try:
            stickle.compile("absent.onnx")
        except stickle.Error as error:
            pathlib.Path("said").write_text(str(error))"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("said").read_text().startswith("cannot read 'absent.onnx'")
