"""Keeps a second thread out of an environment. Kernels release the GIL and check no bounds."""

from collections.abc import Callable
from threading import RLock
from typing import Any, TypeVar

T = TypeVar("T")


def in_use() -> RuntimeError:
    return RuntimeError(
        "another thread is using this environment: give each thread its own, or hold a lock"
    )


class Exclusive:
    """`with exclusive:` raises RuntimeError while another thread is inside. It may be nested.

    A copy is a new guard, so its owner can be pickled.
    """

    def __init__(self) -> None:
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Exclusive, ()

    def __enter__(self) -> None:
        if not self._lock.acquire(False):
            raise in_use()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._lock.release()


class Latch:
    """A guard at a tenth of the cost, for steps of a few microseconds. It cannot be nested.

    Deleting `open` takes it, in one instruction that no thread or interrupt can split. The hottest
    paths repeat the lines of `run`, to save a call.
    """

    __slots__ = ("open",)

    def __init__(self) -> None:
        self.open = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Latch, ()

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            del self.open
        except AttributeError:
            raise in_use() from None
        try:
            return function(*arguments)
        finally:
            self.open = True
