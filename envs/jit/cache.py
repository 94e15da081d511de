"""Where compiled kernels are kept: one file each, named by all that the machine code depends on.

Numba's own cache misses edits to other files and the bounds flag, and two first runs at once can
corrupt it. Here a file is written once, under a lock, and never changes.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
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


class KernelCache(NullCache):  # type: ignore[misc]
    """One kernel's file, behind the interface that Numba expects of a cache."""

    def __init__(self, name: str, identity: object) -> None:
        digest = hashlib.blake2b(repr((identity, _toolchain())).encode(), digest_size=12)
        self._path = root() / f"{name}-{digest.hexdigest()}.kernel"
        self._code: bytes | None = None

    def load_or_compile(self, compile_: Callable[[], object]) -> None:
        """Call `compile_`, which makes Numba ask this cache. One process compiles at a time."""
        with global_compiler_lock, contextlib.ExitStack() as stack:
            if not self._read() and _writable(root()):
                stack.enter_context(_lock(root(), os.getpid()))
                self._read()  # another process may just have compiled it
            compile_()

    def _read(self) -> bool:
        """Damaged machine code can load without an error, so it has a checksum."""
        with contextlib.suppress(OSError):
            data = self._path.read_bytes()
            checksum, code = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
            self._code = code if checksum == hashlib.sha256(code).digest() else None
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
