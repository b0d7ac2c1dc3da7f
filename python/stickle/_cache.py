"""Keeps compiled libraries between processes, under a hash of everything that went into them."""

import contextlib
import fcntl
import functools
import hashlib
import logging
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ._command import get_write_errno
from ._compiler import EXECUTABLE, CompileOptions, format_flags, run_compiler
from ._model import Model, load
from ._native import VERSION, Error
from ._onnx_file import Contents, find_external_files, open_model

_DEFAULT_LIMIT_BYTES = 4 << 30
_ABANDONED_AFTER_SECONDS = 24 * 3600
_SECONDS_BEFORE_NOTICE = 2.0


def load_or_compile(
    path: Path | None, contents: Contents, options: CompileOptions, threads: int | None
) -> Model:
    """`contents` is the model, and `path` its file, if it has one."""
    limit_bytes, digest = _read_limit_bytes(), hashlib.sha256(contents).hexdigest()
    files = _list_other_files(path, contents, options)
    key = _hash_inputs(digest, files, options)
    entry = _find_folder() / f"{key}.so"
    if model := _load_entry(entry, threads):
        return model

    def compile_to(library: Path) -> Model:
        with _as_file(path, contents) as source, _announcing(path):
            run_compiler(source, library, options)
        return load(library, threads=threads)

    def is_as_hashed(model: Model) -> bool:
        """The files may have been replaced meanwhile."""
        return _hash_inputs(model.inspect()["sha256"], files, options) == key

    with contextlib.ExitStack() as stack:
        if _try_lock(entry, stack):
            # Another process may have compiled it while this one waited.
            model = _load_entry(entry, threads) or _add_entry(entry, compile_to, is_as_hashed)
    if model:
        # The folder may have been deleted meanwhile.
        with contextlib.suppress(OSError):
            _evict(entry.parent, limit_bytes)
        return model
    # Servers often have no writable home, and then compile at each start.
    with tempfile.TemporaryDirectory(prefix="stickle-") as scratch:
        return compile_to(Path(scratch, "model.so"))


def _add_entry(
    entry: Path, compile_to: Callable[[Path], Model], is_as_hashed: Callable[[Model], bool]
) -> Model | None:
    """None if the library cannot be written, as when the disk is full."""
    # It is loaded before it takes the name under which others may evict it.
    draft = entry.with_suffix(".draft")
    try:
        model = compile_to(draft)
        if is_as_hashed(model):
            with contextlib.suppress(OSError):
                _seal(draft)
                _record_use(draft)
                draft.replace(entry)
        return model
    except Error as error:
        if get_write_errno(error):
            return None
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _seal(library: Path) -> None:
    """Appends a checksum, which the dynamic loader ignores, and waits for the disk."""
    with library.open("r+b") as file:
        file.write(hashlib.file_digest(file, lambda: _start_checksum(library)).digest())
        file.flush()
        os.fsync(file)


def _start_checksum(library: Path) -> "hashlib._Hash":
    return hashlib.sha256(library.stem.encode())


def _load_entry(entry: Path, threads: int | None) -> Model | None:
    """None if it is absent or damaged."""
    try:
        checksum = _start_checksum(entry)
        with open_model(entry) as (_, contents), memoryview(contents) as view:
            checksum.update(view[: -checksum.digest_size])
            if checksum.digest() != contents[-checksum.digest_size :]:
                return None
        model = load(entry, threads=threads)
    except (Error, OSError):
        return None
    _record_use(entry)
    return model


def _record_use(library: Path) -> None:
    """Gives the time itself, since the kernel would stamp all uses within a tick alike."""
    now = time.time_ns()
    # A read-only cache serves too.
    with contextlib.suppress(OSError):
        os.utime(library, ns=(now, now))


@contextlib.contextmanager
def _as_file(path: Path | None, contents: Contents) -> Iterator[Path]:
    if path:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="stickle-") as scratch:
        copy = Path(scratch, "model.onnx")
        copy.write_bytes(contents)
        try:
            yield copy
        except Error as error:
            error.args = (str(error).replace(f"'{copy}'", "the model"),)
            raise


@contextlib.contextmanager
def _announcing(path: Path | None) -> Iterator[None]:
    """A program that expects a model to load at once would seem to hang."""
    name = f"'{path}'" if path else "a model"
    message = f"Stickle is compiling {name}, which takes a while the first time"
    timer = threading.Timer(_SECONDS_BEFORE_NOTICE, logging.getLogger("stickle").warning, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _read_limit_bytes() -> int:
    text = os.environ.get("STICKLE_CACHE_BYTES") or str(_DEFAULT_LIMIT_BYTES)
    if not text.strip().isdecimal():
        raise Error(f"STICKLE_CACHE_BYTES is {text!r}, but must be a number of bytes")
    return int(text)


def _find_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("STICKLE_CACHE_DIR") or Path(caches, "stickle"))


def _list_other_files(path: Path | None, contents: Contents, options: CompileOptions) -> list[Path]:
    files = [path.parent / name for name in sorted(find_external_files(contents))] if path else []
    placement = options.get("placement") or "auto"
    return files if placement in ("auto", "all") else [*files, Path(placement)]


def _hash_inputs(model_digest: str, files: list[Path], options: CompileOptions) -> str:
    compiler = VERSION, _hash_compiler(EXECUTABLE.stat().st_mtime_ns)
    cpu = _describe_cpu() if options.get("target") in (None, "native") else None
    facts = compiler, cpu, format_flags(options), model_digest, *map(_hash_file, files)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


@functools.cache
def _hash_compiler(modified_ns: int) -> str | None:
    """By its contents, since a file's time changes on the way into a container's image."""
    return _hash_file(EXECUTABLE)


def _hash_file(path: Path) -> str | None:
    """None for what is no file, which is for the compiler to explain."""
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe_cpu() -> list[str]:
    keys = "model name|flags|Features|CPU part|facilities"
    return sorted(set(re.findall(rf"^(?:{keys})\s*:.*", Path("/proc/cpuinfo").read_text(), re.M)))


def _try_lock(entry: Path, stack: contextlib.ExitStack) -> bool:
    """False if the cache can take no entry. Entries share 256 lock files, which therefore stay."""
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.statvfs(entry.parent).f_flag & os.ST_NOEXEC:
            return False
        lock = stack.enter_context(entry.with_name(f"{entry.name[:2]}.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError:
        return False
    # A child forked meanwhile shares the lock, so closing would not release it.
    stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
    return os.access(entry.parent, os.W_OK)


def _evict(folder: Path, room_bytes: int) -> None:
    """Removes the least recently used libraries past the limit, and killed processes' files."""
    files = []
    for path in folder.iterdir():
        if re.fullmatch(r"[0-9a-f]{64}\.(so|draft)|\.stickle-[0-9a-f]+", path.name):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
    for used_ns, size, path in sorted(files, reverse=True):
        if path.suffix == ".so":
            room_bytes -= size
            unwanted = room_bytes < 0
        else:
            unwanted = used_ns / 1e9 < time.time() - _ABANDONED_AFTER_SECONDS
        if unwanted:
            path.unlink(missing_ok=True)
