"""Runs the `stickle` executable, and receives its errors, warnings and progress as data.

With `--message-fd=N` it writes each as a line of JSON; tools/stickle/Terminal.h has the format.
"""

import fcntl
import json
import os
import selectors
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ._native import Error, locate_loader

# In a build tree and in an installed package alike, bin/ lies beside lib/.
EXECUTABLE = Path(os.fsdecode(locate_loader())).resolve().parent.parent / "bin" / "stickle"

_FAILED_CHECK = 3
_SECONDS_BETWEEN_PROGRESS_LINES = 5.0


@dataclass
class _Messages:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    last_progress: float | None = None

    def receive(self, kind: str, text: str) -> None:
        if kind != "progress":
            (self.errors if kind == "error" else self.warnings).append(text)
        elif self.last_progress is None:
            self.last_progress = time.monotonic()
        elif time.monotonic() - self.last_progress >= _SECONDS_BETWEEN_PROGRESS_LINES:
            self.last_progress = time.monotonic()
            print(text, file=sys.stderr)


def run_command(words: list[str], *, stacklevel: int, hidden_folder: str | None = None) -> str:
    """Returns what the command prints, raises its errors, and repeats its warnings.

    A check that a model fails is no error. `stacklevel` leads from here to the user's call, and
    files in `hidden_folder` go by their own names.
    """

    def shorten(text: str) -> str:
        return text.replace(f"{hidden_folder}/", "") if hidden_folder else text

    messages = _Messages()
    status, stdout, stderr = _execute(words, messages)
    # Only a crash, the dynamic loader or one of LLVM's libraries writes to standard error.
    stray = [stderr.strip()] if stderr.strip() else []
    if status not in (0, _FAILED_CHECK):
        signalled = [f"the compiler was ended by signal {-status}"] if status < 0 else []
        lines = [*signalled, *messages.errors, *stray]
        error = Error(shorten("\n".join(lines)) or f"the compiler ended with status {status}")
        for warning in messages.warnings:
            error.add_note(f"warning: {shorten(warning)}")
        raise error
    for warning in messages.warnings + stray:
        warnings.warn(shorten(warning), stacklevel=stacklevel)
    return shorten(stdout)


def _execute(words: list[str], messages: _Messages) -> tuple[int, str, str]:
    """The exit status, the standard output and the standard error."""
    reader, low = os.pipe()
    with open(reader, "rb") as channel:
        # A daemon that has closed its standard streams gets their numbers for a pipe.
        with open(low, "wb"), open(fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 3), "wb") as writer:
            process = subprocess.Popen(
                [EXECUTABLE, f"--message-fd={writer.fileno()}", *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[writer.fileno()],
            )
        assert process.stdout and process.stderr
        received = {pipe: bytearray() for pipe in (process.stdout, process.stderr, channel)}
        with process:
            try:
                for pipe, chunk in _read_until_closed(list(received)):
                    received[pipe] += chunk
                    *lines, received[channel] = received[channel].split(b"\n")
                    for line in lines:
                        messages.receive(**json.loads(line))
            except BaseException:
                # Unlike SIGKILL, this lets it remove its temporary files.
                process.terminate()
                process.wait()
                raise
    stdout, stderr, _ = (data.decode(errors="replace") for data in received.values())
    return process.returncode, stdout, stderr


def _read_until_closed(pipes: list[IO[bytes]]) -> Iterator[tuple[IO[bytes], bytes]]:
    """Reads whichever has data, so that the writer never waits on a full one."""
    with selectors.PollSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ, pipe)
        while selector.get_map():
            for key, _ in selector.select():
                if chunk := os.read(key.fd, 1 << 16):
                    yield key.data, chunk
                else:
                    selector.unregister(key.fd)
