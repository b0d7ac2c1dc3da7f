"""The `stickle` command of an installed package. Outside the package, it does not import NumPy."""

import glob
import os
import re
import signal
import sys


def choose_loader(executable: str) -> list[str]:
    """The words that go before `executable` on a command line: none, on most machines.

    A wheel carries the glibc that its compiler was built with. The machine's own is kept unless it
    is older, since libraries of the machine, such as zDNN, may need all of it.
    """
    libraries = os.path.join(os.path.dirname(os.path.dirname(executable)), "lib")
    for loader in glob.glob("glibc-*/ld*", root_dir=libraries):
        folder = os.path.dirname(loader)
        if _release(os.confstr("CS_GNU_LIBC_VERSION") or "") < _release(folder):
            # The option replaces the variable. With $ORIGIN, a colon in our path splits nothing.
            search = filter(None, [f"$ORIGIN/../lib/{folder}", os.environ.get("LD_LIBRARY_PATH")])
            return [os.path.join(libraries, loader), "--library-path", ":".join(search)]
    return []


def _release(glibc: str) -> list[int]:
    """[2, 28] for "glibc 2.28" or "glibc-2.28"."""
    return [int(number) for number in re.findall(r"\d+", glibc)[:2]]


def main() -> None:
    executable = os.path.join(os.path.dirname(__file__), "stickle", "bin", "stickle")
    # Python ignores this signal, and the executable would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = [*choose_loader(executable), executable, *sys.argv[1:]]
    os.execv(command[0], command)
