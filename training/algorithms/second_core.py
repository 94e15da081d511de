"""A helper thread. Unlike torch's own it sleeps while it waits, so a busy machine loses nothing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from quatorze.benchmarks.execution.workers import cores

R = TypeVar("R")


class SecondCore:
    """Unless it is `wanted` and there is such a core, the caller does the work, to the same result.

    The thread ends when this is dropped.
    """

    def __init__(self, wanted: bool) -> None:
        self._thread = ThreadPoolExecutor(1) if wanted and cores() > 1 else None

    def start(self, work: Callable[..., R], *arguments: Any) -> Callable[[], R]:
        """Returns a function that waits for the result."""
        if self._thread:
            return self._thread.submit(work, *arguments).result
        return partial(work, *arguments)
