"""Where compiled kernels are kept: one file each, named by all that the machine code depends on.

Numba's own cache misses edits to other files and the bounds flag, and two first runs at once can
corrupt it. Here a file is written once, under a lock, and never changes.
"""

import contextlib
import hashlib
import os
import pickle
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NAME_LENGTH = 40  # Windows allows a whole path 259 characters
_DAY = 24 * 60 * 60
_KEPT_UNUSED = 30 * _DAY
_HEX = "[0-9a-f]"


class KernelCache(NullCache):  # type: ignore[misc]
    """One kernel's file, behind the interface that Numba expects of a cache."""

    def __init__(self, name: str, identity: object) -> None:
        digest = hashlib.blake2b(repr((identity, _toolchain())).encode(), digest_size=12)
        self._path = root() / f"{name[:_NAME_LENGTH]}-{digest.hexdigest()}.kernel"
        self._code: bytes | None = None

    def load_or_compile(self, compile_: Callable[[], object]) -> None:
        """Call `compile_`, which makes Numba ask this cache. One process compiles at a time."""
        with global_compiler_lock, contextlib.ExitStack() as stack:
            if not self._read() and _writable(root()):
                stack.enter_context(_lock(root(), os.getpid()))
                self._read()  # another process may just have compiled it
                _prune(root())
            compile_()

    def _read(self) -> bool:
        """Damaged machine code can load without an error, so it has a checksum."""
        with contextlib.suppress(OSError):
            data = self._path.read_bytes()
            checksum, code = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
            self._code = code if checksum == hashlib.sha256(code).digest() else None
            if time.time() - self._path.stat().st_mtime > _DAY:
                os.utime(self._path)  # marks it as used; many disks keep no time of access
        return self._code is not None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if self._code is None:
            _announce()
            target_context.refresh()  # imports the whole compiler, which a warm start must not
            return None
        code, self._code = self._code, None
        return CompileResult._rebuild(target_context, *pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        # Large tables are compiled in by their addresses, which differ between processes.
        if _writable(root()) and not cres.library.has_dynamic_globals:
            code = serialize.dumps(cres._reduce())
            self._path.write_bytes(hashlib.sha256(code).digest() + code)


def root() -> Path:
    """The folder that holds all compiled kernels. It is safe to delete."""
    chosen = os.environ.get("QUATORZE_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("quatorze")) / "kernels"


@cache
def _prune(folder: Path) -> None:
    """Delete the kernels that have long been unused. The caller holds the lock.

    No running process is harmed: a file is read whole, and a missing one is compiled again.
    """
    for file in folder.glob(f"*-{_HEX * 24}.kernel"):
        with contextlib.suppress(OSError):
            if _is_unused(file):
                file.unlink()
    # An older quatorze keeps a folder for each kernel, and reads its checksum at every use.
    for file in list(folder.glob(f"*_{_HEX * 16}/checksum")):
        with contextlib.suppress(OSError):
            if _is_unused(file):
                shutil.rmtree(file.parent)


def _is_unused(file: Path) -> bool:
    times = file.stat()
    return time.time() - max(times.st_atime, times.st_mtime) > _KEPT_UNUSED


@cache
def source_hash(path: str) -> bytes:
    return hashlib.blake2b(Path(path).read_bytes(), digest_size=12).digest()


# Hashed on import, so that code loaded before an edit is not cached under the edited file's hash.
_COMPILER, *_ = (
    source_hash(str(Path(__file__).with_name(name)))
    for name in ("compiler.py", "primitives.py", "bits.py")
)


@cache
def _toolchain() -> tuple[object, ...]:
    config: Any = numba.config
    return (
        sys.version,
        numba.__version__,
        config.BOUNDSCHECK,
        config.CPU_NAME or binding.get_host_cpu_name(),
        get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES,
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
