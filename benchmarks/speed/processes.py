"""Measurements that need a fresh process: start-up time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from quatorze.benchmarks.speed.timing import Measurement, Meter, Unavailable

SECONDS, MEGABYTES, GROWTH = "s", "MB", "MB gained"

FIRST_STEP = """
import pettingzoo, quatorze
env = pettingzoo.make("aec", "quatorze/{game}-v0")
env.reset(seed=0)
env.step(env.last()[0]["action_mask"].argmax())
"""
# getrusage would report the parent's peak, which a child inherits.
_MEMORY = """
import re, quatorze
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
def play(batch, steps):
    for _ in range(steps):
        batch.step(batch.random_actions())
    return peak()
def begun(num_envs):
    batch = quatorze.make_batch("{game}", num_envs, seed=0)
    batch.reset()
    return batch
batch = begun(1024)
before = play(batch, 1000)
print(before, {after})
"""


def _python(*arguments: str, **variables: str) -> str:
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"a timed process failed:\n{done.stderr}")
    return done.stdout


def _timed(*arguments: str, **variables: str) -> Measurement:
    start = time.perf_counter()
    _python(*arguments, **variables)
    return {SECONDS: time.perf_counter() - start}


def start_up(name: str, *arguments: str) -> Meter:
    """The time that Python takes with these arguments, once every cache is warm."""

    def prepare() -> Callable[[float], Measurement]:
        _python(*arguments, PYTHONDONTWRITEBYTECODE="")  # as an install would, write bytecode
        return lambda seconds: _timed(*arguments)

    return Meter(name, prepare)


def first_compile(game: str) -> Meter:
    def read(seconds: float) -> Measurement:
        with tempfile.TemporaryDirectory() as empty:
            return _timed("-c", FIRST_STEP.format(game=game), QUATORZE_CACHE_DIR=empty)

    return Meter(game, lambda: read, once=True)


def _check_linux() -> None:
    if not Path("/proc/self/status").exists():
        raise Unavailable("memory is measured only on Linux")


def in_process(name: str, *arguments: str) -> Meter:
    """The times and the peak of memory that Python, with these arguments, prints as JSON."""

    def prepare() -> Callable[[float], Measurement]:
        _check_linux()
        return lambda seconds: json.loads(_python(*arguments))

    return Meter(name, prepare, once=True)


def _memory(name: str, game: str, after: str) -> Meter:
    def read(seconds: float) -> Measurement:
        before, peak = map(float, _python("-c", _MEMORY.format(game=game, after=after)).split())
        return {MEGABYTES: peak, GROWTH: peak - before}

    def prepare() -> Callable[[float], Measurement]:
        _check_linux()
        # Fill the kernel cache first, so that the compiler's memory is not measured.
        _python("-c", _MEMORY.format(game=game, after=0))
        return read

    return Meter(name, prepare, once=True)


def memory_of_envs(game: str, num_envs: int) -> Meter:
    return _memory(f"{num_envs:,} environments", game, f"play(begun({num_envs}), 3)")


def memory_over_steps(game: str, steps: int) -> Meter:
    return _memory(f"{steps:,} steps", game, f"play(batch, {steps // 1024 + 1})")
