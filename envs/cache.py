"""Where compiled kernels are kept: one folder each, named by all that the machine code depends on.

Numba's own cache misses edits to other files and the bounds flag, and two first runs at once can
corrupt it. Here a folder is written once, under a lock, and never changes.
"""

import hashlib
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock

T = TypeVar("T")
_SEAL = "checksum"


class QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache first imports the whole compiler, which doubles a warm start."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            target_context.refresh()
        return compiled


def root() -> Path:
    """The folder that holds all compiled kernels. It is safe to delete."""
    chosen = os.environ.get("QUATORZE_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("quatorze")) / "kernels"


@cache
def file_hash(path: str) -> bytes:
    return hashlib.blake2b(Path(path).read_bytes(), digest_size=12).digest()


# These are hashed as they are imported. A later edit must not lend its name to their old code.
_COMPILER, *_ = (
    file_hash(str(Path(__file__).with_name(name)))
    for name in ("compiler.py", "primitives.py", "bits.py")
)


def cached(name: str, source: Path, build: Callable[[bool], T]) -> T:
    """Call `build(on_disk)` with Numba's cache pointed at this kernel's own folder."""
    # Numba drops its entry when the source file's stamp changes, so that is part of the name.
    stamp = source.stat()
    identity = repr((str(source), stamp.st_mtime, stamp.st_size, _toolchain())).encode()
    folder = root() / f"{name}_{hashlib.blake2b(identity, digest_size=8).hexdigest()}"
    with global_compiler_lock:
        if not _writable(root()):
            _announce()
            return build(False)
        if _is_whole(folder):
            return _build_in(folder, build)
        with _lock(root(), os.getpid()):
            if _is_whole(folder):  # another process has just compiled it
                return _build_in(folder, build)
            _announce()
            shutil.rmtree(folder, ignore_errors=True)
            built = _build_in(folder, build)
            (folder / _SEAL).write_bytes(_checksum(folder))
            return built


def _is_whole(folder: Path) -> bool:
    """Damaged machine code can load without an error, so it is checked first."""
    try:
        return (folder / _SEAL).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    files = sorted(folder.glob("*/*.nb[ic]"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _build_in(folder: Path, build: Callable[[bool], T]) -> T:
    config: Any = numba.config
    before, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return build(True)
    finally:
        config.CACHE_DIR = before


@cache
def _toolchain() -> tuple[object, ...]:
    config: Any = numba.config
    return (
        sys.version,
        numba.__version__,
        config.BOUNDSCHECK,
        config.CPU_NAME,
        config.CPU_FEATURES or get_host_cpu_features(),
        int(config.OPT),
        _COMPILER,
    )


@cache
def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warnings.warn(
            f"quatorze cannot keep compiled kernels in {folder} ({error.strerror}), so every run "
            "compiles them again. Set QUATORZE_CACHE_DIR to a folder that it can write.",
            stacklevel=2,
        )
        return False
    return True


@cache
def _lock(folder: Path, process: int) -> Any:
    """One for each process: a lock that came through a fork refuses to work."""
    from filelock import FileLock  # slow to import, and a warm start needs no lock

    return FileLock(folder / "compiling.lock")


@cache
def _announce() -> None:
    print("quatorze: compiling kernels for their first use; this happens once.", file=sys.stderr)
