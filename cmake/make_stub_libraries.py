"""Makes stand-ins for glibc's libraries, which model libraries are linked against.

Usage: make_stub_libraries.py ARCHITECTURE LLVM_NM LINKER COMPILER [FLAG...]

Each stand-in defines empty symbols, at the versions that glibc 2.28 has by default. A model bound
to them loads on that glibc (RHEL 8's) and on any later one.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

OLDEST_GLIBC = (2, 28)
SONAMES = {"c": "libc.so.6", "m": "libm.so.6", "dl": "libdl.so.2", "pthread": "libpthread.so.0"}


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def library_of(name: str, today: str) -> str:
    """Where a function was before glibc 2.34 merged its libraries."""
    if name.startswith(("pthread_", "sem_")):
        return "pthread"
    loading = ("dladdr", "dlclose", "dlerror", "dlinfo", "dlopen", "dlsym")
    return "dl" if name in loading else today


def main(architecture: str, nm: str, linker: str, *compiler: str) -> None:
    versions: dict[str, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for real, soname in SONAMES.items():
        path = run(*compiler, f"-print-file-name={soname}").strip()
        symbols = run(nm, "--dynamic", "--defined-only", path)
        for name, number in re.findall(r" [^A] (\w+)@@?GLIBC_([\d.]+)$", symbols, re.MULTILINE):
            version = tuple(map(int, number.split(".")))
            known = versions[library_of(name, "m" if real == "m" else "c")]
            if known.get(name, ()) < version <= OLDEST_GLIBC:
                known[name] = version

    for library, soname in SONAMES.items():
        stem = f"{architecture}.lib{library}"
        source, script = Path(f"{stem}.s"), Path(f"{stem}.map")
        names = sorted(versions[library])
        source.write_text("".join(f".globl {n}\n.type {n},@function\n{n}:\n" for n in names))
        nodes: dict[str, str] = defaultdict(str)
        for name in names:
            nodes[".".join(map(str, versions[library][name]))] += f"{name}; "
        script.write_text("".join(f"GLIBC_{v} {{ {listed}}};\n" for v, listed in nodes.items()))
        run(*compiler, "-Qunused-arguments", "-c", source, "-o", f"{stem}.o")
        options = ["-shared", "-s", f"-soname={soname}", f"--version-script={script}"]
        run(linker, *options, f"{stem}.o", "-o", f"{stem}.so")


if __name__ == "__main__":
    main(*sys.argv[1:])
