"""Taking measurements in turn, so that a change in the machine's pace falls on all sides alike."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

STEPS, GAMES = "steps/s", "games/s"

Reading = dict[str, float]  # by unit
Chunk = Callable[[], tuple[int, int]]  # does some work, and counts its decisions and games


class Unavailable(Exception):
    """This cannot be measured here. The message says why."""


@dataclass(frozen=True, eq=False)
class Meter:
    """`prepare()` does all that is not timed, and returns what takes one reading of so many
    seconds."""

    name: str
    prepare: Callable[[], Callable[[float], Reading]]
    once: bool = False  # it is too slow to repeat


def rate(
    name: str,
    make: Callable[..., Chunk],
    *args: object,
    clock: Callable[[], float] = time.process_time,
    units: tuple[str, str] = (STEPS, GAMES),
) -> Meter:
    """Decisions and games a second, or other units, of the work that `make(*args)` gives."""

    def prepare() -> Callable[[float], Reading]:
        chunk = make(*args)

        def read(seconds: float) -> Reading:
            decisions = games = 0
            start = now = clock()
            while now - start < seconds:
                done = chunk()
                decisions, games, now = decisions + done[0], games + done[1], clock()
            return {units[0]: decisions / (now - start), units[1]: games / (now - start)}

        chunk()  # compiles
        read(0.05)
        return read

    return Meter(name, prepare)


def alternate(
    meters: Sequence[Meter], rounds: int, seconds: float, tick: Callable[[], object]
) -> tuple[dict[Meter, list[Reading]], dict[Meter, str]]:
    """Each meter's readings, one a round, and the reason for each that could give none."""
    readers, missing = {}, {}
    for meter in meters:
        try:
            readers[meter] = meter.prepare()
        except Unavailable as why:
            missing[meter] = str(why)
    readings: dict[Meter, list[Reading]] = {meter: [] for meter in readers}
    for number in range(rounds):
        for meter, read in list(readers.items())[:: -1 if number % 2 else 1]:
            if not (meter.once and number):
                readings[meter].append(read(seconds))
        tick()
    return readings, missing


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Threads started meanwhile, such as JAX's, are held to that core too."""
    if not hasattr(os, "sched_setaffinity"):
        yield  # the clock counts every thread's time all the same
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
