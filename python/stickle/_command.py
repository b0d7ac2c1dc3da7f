"""Runs the `stickle` executable, and receives its errors, warnings and progress as data.

With `--message-fd=N` it writes each as a line of JSON; tools/stickle/Terminal.h has the format.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from _stickle_command import choose_loader

from ._native import Error, create_memory_file, locate_loader

# In a build tree and in an installed package alike, bin/ lies beside lib/.
EXECUTABLE = Path(os.fsdecode(locate_loader())).resolve().parent.parent / "bin" / "stickle"

_FAILED_CHECK = 3
_SECONDS_BETWEEN_PROGRESS_LINES = 5.0


@dataclass
class _Messages:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    write_errno: int | None = None


def get_write_errno(error: Error) -> int | None:
    """Why a command could not write its output; None if it failed for another reason."""
    return getattr(error, "_write_errno", None)


def run_command(words: list[str], *, stacklevel: int, hidden_folder: str | None = None) -> str:
    """Returns what the command prints, raises its errors, and repeats its warnings.

    A check that a model fails is no error. `stacklevel` leads from here to the user's call, and
    files in `hidden_folder` go by their own names.
    """

    def shorten(text: str) -> str:
        return text.replace(f"{hidden_folder}/", "") if hidden_folder else text

    status, stdout, stderr, messages = _execute(words)
    # Only a crash, the dynamic loader or one of LLVM's libraries writes to standard error.
    stray = [stderr.strip()] if stderr.strip() else []
    if status not in (0, _FAILED_CHECK):
        signalled = [f"the compiler was ended by signal {-status}"] if status < 0 else []
        lines = [*signalled, *messages.errors, *stray]
        error = Error(shorten("\n".join(lines)) or f"the compiler ended with status {status}")
        if messages.write_errno:
            vars(error)["_write_errno"] = messages.write_errno
        for warning in messages.warnings:
            error.add_note(f"warning: {shorten(warning)}")
        raise error
    for warning in messages.warnings + stray:
        warnings.warn(shorten(warning), stacklevel=stacklevel)
    return shorten(stdout)


def _execute(words: list[str]) -> tuple[int, str, str, _Messages]:
    """The exit status, the standard output, the standard error, and the messages."""
    # Unlike pipes, files in memory cannot fill up while this waits for messages.
    with (
        open(create_memory_file(), "w+", encoding="utf-8", errors="replace") as stdout,
        open(create_memory_file(), "w+", encoding="utf-8", errors="replace") as stderr,
    ):
        # The writer is the fourth descriptor, so it is above 2 even in a daemon that closed those.
        reader, writer = os.pipe()
        with open(reader, "rb") as channel:
            with open(writer, "wb"):
                process = subprocess.Popen(
                    [*choose_loader(str(EXECUTABLE)), EXECUTABLE, f"--message-fd={writer}", *words],
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    pass_fds=[writer],
                )
            try:
                messages = _receive(channel)
            except BaseException:
                # Unlike SIGKILL, this lets it remove its temporary files.
                process.terminate()
                raise
            finally:
                process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return process.returncode, stdout.read(), stderr.read(), messages


def _receive(lines: Iterable[bytes]) -> _Messages:
    """Shows the progress as it comes, but seldom, and not for work that is short."""
    messages = _Messages()
    last_progress = None
    for message in map(json.loads, lines):
        if message["kind"] == "error":
            messages.errors.append(message["text"])
            messages.write_errno = message.get("errno")
        elif message["kind"] == "warning":
            messages.warnings.append(message["text"])
        elif last_progress is None:
            last_progress = time.monotonic()
        elif time.monotonic() - last_progress >= _SECONDS_BETWEEN_PROGRESS_LINES:
            last_progress = time.monotonic()
            print(message["text"], file=sys.stderr)
    return messages
