"""Reports of progress, for work that has several stages."""

from collections.abc import Callable

Progress = Callable[[int, int, str], object]  # the work done, its total, and a note
_TOTAL = 1000


def no_progress(done: int, total: int, note: str) -> None:
    pass


def stage(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage, which is the share of the whole from `start` to `end`."""
    return lambda done, total, note: progress(
        round(_TOTAL * (start + (end - start) * done / total)), _TOTAL, note
    )
