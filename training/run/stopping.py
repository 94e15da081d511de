"""Ctrl-C and SIGTERM, held back until a run has saved its checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

_PARENTS_FLAG: ContextVar[Path | None] = ContextVar("parents_flag", default=None)


class Terminated(SystemExit):
    """A run was stopped by SIGTERM. The exit code is the one that a shell reports for it."""


@contextlib.contextmanager
def stoppable(flag: Path | None = None) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether to stop. The signal takes effect after the block.

    A second Ctrl-C takes effect at once. A signal also creates the file `flag`, for workers.
    """
    if parents_flag := _PARENTS_FLAG.get():
        yield parents_flag.exists
        return
    received: list[int] = []

    def on_signal(number: int, frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        if flag:
            flag.touch()

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, on_signal))
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # a caller's own handler stays
                before = signal.signal(signal.SIGTERM, on_signal)
                stack.callback(signal.signal, signal.SIGTERM, before)
        try:
            yield lambda: bool(received)
        except OSError:
            if not (flag and received):  # the signal may have killed a worker that was starting
                raise
    if signal.SIGTERM in received:
        raise Terminated(128 + signal.SIGTERM)
    if received:
        raise KeyboardInterrupt


@contextlib.contextmanager
def stopped_by(flag: Path) -> Iterator[None]:
    """In a worker: leave signals to the parent, and stop once it has created the file `flag`."""
    # For good, since a pool kills all its workers when one dies, even an idle one.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    token = _PARENTS_FLAG.set(flag)
    try:
        yield
    finally:
        _PARENTS_FLAG.reset(token)
