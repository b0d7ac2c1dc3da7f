"""Keeps compiled libraries between processes, under a hash of everything that went into them."""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ._compiler import EXECUTABLE, CompileOptions, format_flags, run_compiler
from ._model import Model, load
from ._native import VERSION, Error
from ._onnx_file import Contents, find_external_files

_DEFAULT_LIMIT_BYTES = 4 << 30
_ABANDONED_AFTER_SECONDS = 24 * 3600


def load_or_compile(
    path: Path | None, contents: Contents, options: CompileOptions, threads: int | None
) -> Model:
    """`contents` is the model, and `path` its file, if it has one."""
    limit_bytes, digest = _read_limit_bytes(), hashlib.sha256(contents).hexdigest()
    key = _hash_inputs(digest, _list_other_files(path, contents, options), options)
    with tempfile.TemporaryDirectory(prefix="stickle-") as scratch:
        entry = _find_folder(Path(scratch)) / f"{key}.so"
        with contextlib.suppress(Error, OSError):
            return _load_entry(entry, threads)
        with _locked(entry):
            # Another process may have compiled it while this one waited.
            with contextlib.suppress(Error, OSError):
                return _load_entry(entry, threads)
            if path is None:
                path = Path(scratch, "model.onnx")
                path.write_bytes(contents)
            # Loaded before it takes the name under which others may evict it.
            partial = entry.with_suffix(".draft")
            try:
                run_compiler(path, partial, options)
                model = load(partial, threads=threads)
                # The model's file may have been replaced since it was hashed.
                if model.inspect()["sha256"] == digest:
                    partial.replace(entry)
            finally:
                partial.unlink(missing_ok=True)
        _evict(entry.parent, limit_bytes)
        return model


def _read_limit_bytes() -> int:
    text = os.environ.get("STICKLE_CACHE_BYTES") or str(_DEFAULT_LIMIT_BYTES)
    if not text.strip().isdecimal():
        raise Error(f"STICKLE_CACHE_BYTES is {text!r}, but must be a number of bytes")
    return int(text)


def _find_folder(fallback: Path) -> Path:
    """Servers often have no writable home, and then compile at each start."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("STICKLE_CACHE_DIR") or Path(caches, "stickle"))
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else fallback


def _list_other_files(path: Path | None, contents: Contents, options: CompileOptions) -> list[Path]:
    files = [path.parent / name for name in sorted(find_external_files(contents))] if path else []
    placement = options.get("placement") or "auto"
    return files if placement in ("auto", "all") else [*files, Path(placement)]


def _hash_inputs(model_digest: str, files: list[Path], options: CompileOptions) -> str:
    status = EXECUTABLE.stat()
    compiler = VERSION, status.st_size, status.st_mtime_ns
    facts = compiler, _describe_cpu(), format_flags(options), model_digest, *map(_hash_file, files)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _hash_file(path: Path) -> str | None:
    """None for what is no file, which is for the compiler to explain."""
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe_cpu() -> list[str]:
    keys = "model name|flags|Features|CPU part|facilities"
    return sorted(set(re.findall(rf"^(?:{keys})\s*:.*", Path("/proc/cpuinfo").read_text(), re.M)))


def _load_entry(entry: Path, threads: int | None) -> Model:
    os.utime(entry)
    return load(entry, threads=threads)


@contextlib.contextmanager
def _locked(entry: Path) -> Iterator[None]:
    """Entries share 256 lock files, which therefore never have to be removed."""
    with entry.with_name(f"{entry.name[:2]}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # A child forked meanwhile shares the lock, so closing would not release it.
            fcntl.flock(lock, fcntl.LOCK_UN)


def _evict(folder: Path, room_bytes: int) -> None:
    """Removes the least recently used libraries past the limit, and killed processes' files."""
    files = []
    for path in folder.iterdir():
        if re.fullmatch(r"[0-9a-f]{64}\.(so|draft)|\.stickle-[0-9a-f]+", path.name):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
    for used, size, path in sorted(files, reverse=True):
        if path.suffix == ".so":
            room_bytes -= size
            unwanted = room_bytes < 0
        else:
            unwanted = used < time.time() - _ABANDONED_AFTER_SECONDS
        if unwanted:
            path.unlink(missing_ok=True)
