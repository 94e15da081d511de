"""Interleaved measurements, so that a drift in the machine's speed affects all sides alike."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

STEPS, GAMES = "steps/s", "games/s"

Measurement = dict[str, float]  # by unit
Workload = Callable[[], tuple[int, int]]  # runs once; returns its decisions and games


class Unavailable(Exception):
    """This cannot be measured here. The message says why."""


@dataclass(frozen=True, eq=False)
class Meter:
    """Something to measure.

    `prepare()` does the untimed set-up. It returns a function that measures for the given seconds.
    """

    name: str
    prepare: Callable[[], Callable[[float], Measurement]]
    once: bool = False  # it is too slow to repeat


def rate(
    name: str,
    make: Callable[..., Workload],
    *args: object,
    clock: Callable[[], float] = time.process_time,
    units: tuple[str, str] = (STEPS, GAMES),
) -> Meter:
    """A meter of the workload `make(*args)`, by default in steps and games a second."""

    def prepare() -> Callable[[float], Measurement]:
        workload = make(*args)

        def read(seconds: float) -> Measurement:
            decisions = games = 0
            start = now = clock()
            while now - start < seconds:
                done = workload()
                decisions, games, now = decisions + done[0], games + done[1], clock()
            return {units[0]: decisions / (now - start), units[1]: games / (now - start)}

        workload()  # compiles
        read(0.05)
        return read

    return Meter(name, prepare)


def alternate(
    meters: Sequence[Meter], rounds: int, seconds: float, tick: Callable[[], object]
) -> tuple[dict[Meter, list[Measurement]], dict[Meter, str]]:
    """Each meter's measurements, one per round, and the reason for each unavailable meter."""
    readers, missing = {}, {}
    for meter in meters:
        try:
            readers[meter] = meter.prepare()
        except Unavailable as why:
            missing[meter] = str(why)
    measurements: dict[Meter, list[Measurement]] = {meter: [] for meter in readers}
    for number in range(rounds):
        for meter, read in list(readers.items())[:: -1 if number % 2 else 1]:
            if not (meter.once and number):
                measurements[meter].append(read(seconds))
        tick()
    return measurements, missing


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Pin the process to one core, along with threads started in the block, such as JAX's."""
    if not hasattr(os, "sched_setaffinity"):
        yield  # CPU time still counts every thread
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
