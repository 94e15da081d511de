"""Numbers as people read them. The command line imports this, so it loads nothing."""

from collections.abc import Sequence


def with_interval(value: float, interval: Sequence[float] | None, digits: int = 3) -> str:
    ends = "" if interval is None else " [{:z.{n}f}, {:z.{n}f}]".format(*interval, n=digits)
    return f"{value:z.{digits}f}{ends}"


def probability(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
    size, unit = next((pair for pair in units if seconds >= 0.9995 * pair[0]), units[-1])
    return f"{seconds / size:.3g} {unit}"
