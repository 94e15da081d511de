"""Keeps a second thread out of an environment. Kernels release the GIL and check no bounds."""

from threading import RLock
from typing import Any


def in_use() -> RuntimeError:
    return RuntimeError(
        "another thread is using this environment: give each thread its own, or hold a lock"
    )


class Exclusive:
    """`with exclusive:` raises RuntimeError while another thread is inside. It may be nested.

    A copy is a new guard, so its owner can be pickled.
    """

    __slots__ = ("enter", "leave")

    def __init__(self) -> None:
        lock = RLock()
        # The hottest paths call these directly, as `enter(False)`, at a third of the cost.
        self.enter, self.leave = lock.acquire, lock.release

    def __reduce__(self) -> tuple[Any, ...]:
        return Exclusive, ()

    def __enter__(self) -> None:
        if not self.enter(False):
            raise in_use()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.leave()
