"""One run of the speed benchmark, and its results."""

import contextlib
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import Self

from quatorze.benchmarks.execution.workers import cores
from quatorze.benchmarks.speed.parts import Line, Part
from quatorze.benchmarks.speed.timing import GAMES, Meter, Reading, alternate, on_one_core
from quatorze.envs.io.errors import one_of, real_number, whole_number

VERSION = 1
_PACKAGES = "quatorze numba numpy pettingzoo open_spiel pgx jax torch sb3_contrib"


@dataclass(frozen=True)
class Spread:
    """Over the rounds."""

    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self | None:
        return cls(median(values), min(values), max(values)) if values else None


@dataclass(frozen=True)
class Row:
    part: str
    work: str
    unit: str
    ours: Spread | None
    our_games_per_second: float | None
    beside: str | None
    theirs: Spread | None
    their_games_per_second: float | None
    ratio: Spread | None  # ours over theirs, round by round
    at_least: float | None
    at_most: float | None
    met: bool | None  # None with no target, or nothing to hold to it


@dataclass(frozen=True)
class Results:
    version: int
    machine: dict[str, str]
    rounds: int
    seconds: float
    titles: dict[str, str]
    rows: list[Row]
    missing: list[str]  # what was not measured, and why


def plan(parts: Mapping[str, Part], names: Sequence[str], rounds: int, seconds: float) -> list[str]:
    """The parts to run, in their own order; all of them if none is named."""
    whole_number("rounds", rounds, 1, 1000)
    real_number("seconds", seconds, 0.001, 600)
    chosen = {one_of("part", name, parts) for name in names}
    return [name for name in parts if name in chosen or not chosen]


def measure(
    parts: Mapping[str, Part],
    rounds: int,
    seconds: float,
    progress: Callable[[int, int, str], object],
) -> Results:
    rows, missing, done = [], [], 0
    for name, part in parts.items():

        def tick(title: str = part.title) -> None:
            nonlocal done
            done += 1
            progress(done, rounds * len(parts), title)

        lines = list(part.lines())
        meters = {meter: None for line in lines for meter in (line.ours, line.peer) if meter}
        with on_one_core() if part.one_core else contextlib.nullcontext():
            readings, absent = alternate(list(meters), rounds, seconds, tick)
        rows += [_row(name, line, readings) for line in lines]
        missing += [f"{meter.name} was not measured: {why}" for meter, why in absent.items()]
    titles = {name: part.title for name, part in parts.items()}
    return Results(VERSION, _machine(), rounds, seconds, titles, rows, list(dict.fromkeys(missing)))


def _row(part: str, line: Line, readings: Mapping[Meter, list[Reading]]) -> Row:
    def values(meter: Meter | None, unit: str) -> list[float]:
        return [each.get(unit, 0.0) for each in readings.get(meter, [])] if meter else []

    def games(meter: Meter | None) -> float | None:
        return median(values(meter, GAMES) or [0]) or None

    ours, theirs = values(line.ours, line.unit), values(line.peer, line.unit)
    ratio = Spread.of([a / b for a, b in zip(ours, theirs, strict=False) if b])
    held = ratio if line.peer else Spread.of(ours)
    met = None
    if held and line.at_least is not None:
        met = held.median >= line.at_least
    elif held and line.at_most is not None:
        met = held.median <= line.at_most
    return Row(
        part,
        line.work,
        line.unit,
        Spread.of(ours),
        games(line.ours),
        line.peer.name if line.peer else None,
        Spread.of(theirs),
        games(line.peer),
        ratio,
        line.at_least,
        line.at_most,
        met,
    )


def _machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    machine = {
        "processor": model[1] if model else platform.processor(),
        "cores": str(cores()),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
    for package in _PACKAGES.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            machine[package] = metadata.version(package)
    return machine
