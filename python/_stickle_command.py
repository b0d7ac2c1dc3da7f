"""The `stickle` command of an installed package. Outside the package, it does not import NumPy."""

import os
import signal
import sys


def choose_loader(executable: str) -> list[str]:
    """The words that go before `executable` on a command line: none, on most machines.

    A wheel carries the glibc that its compiler was built with. The machine's own is kept unless it
    is older, since libraries of the machine, such as zDNN, may need all of it.
    """
    libraries = os.path.join(os.path.dirname(os.path.dirname(executable)), "lib")
    # Importing `glob` would add milliseconds to the start of every command.
    names = os.listdir(libraries) if os.path.isdir(libraries) else []
    carried = next((name for name in names if name.startswith("glibc-")), None)
    if not carried or _release(carried) <= _release(os.confstr("CS_GNU_LIBC_VERSION") or ""):
        return []
    folder = os.path.join(libraries, carried)
    [loader] = (name for name in os.listdir(folder) if name.startswith("ld"))
    # The option replaces the variable. With $ORIGIN, a colon in our path splits nothing.
    search = filter(None, [f"$ORIGIN/../lib/{carried}", os.environ.get("LD_LIBRARY_PATH")])
    return [os.path.join(folder, loader), "--library-path", ":".join(search)]


def _release(glibc: str) -> list[int]:
    """[2, 28] for "glibc 2.28" or "glibc-2.28"."""
    return [int(number) for number in glibc[len("glibc-") :].split(".")[:2]]


def main() -> None:
    executable = os.path.join(os.path.dirname(__file__), "stickle", "bin", "stickle")
    # Python ignores this signal, and the executable would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = [*choose_loader(executable), executable, *sys.argv[1:]]
    os.execv(command[0], command)
