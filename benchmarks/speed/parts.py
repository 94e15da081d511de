"""What is timed beside what, and the target of each comparison."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from quatorze.benchmarks.speed import learning, ours, peers, processes, solvers
from quatorze.benchmarks.speed.processes import GROWTH, MEGABYTES, SECONDS
from quatorze.benchmarks.speed.timing import GAMES, STEPS, Meter, rate

PIQUET, LE14, LE14_FOR_FOUR = "Piquet", "Le 14", "Le 14, 4 players"
SETUPS: dict[str, tuple[str, dict[str, Any]]] = {
    PIQUET: ("piquet", {}),
    LE14: ("le14", {}),
    LE14_FOR_FOUR: ("le14", {"num_players": 4}),
}
DEFAULTS = {work: game for work, (game, rules) in SETUPS.items() if not rules}
OPEN_SPIEL = {PIQUET: "skat", LE14: "gin_rummy", LE14_FOR_FOUR: "gin_rummy"}
LANES, VEC_LANES, MANY_LANES = 1024, 256, 100_000


class Line(NamedTuple):
    """A target bounds the ratio to the peer or, where there is none, our own figure."""

    work: str
    unit: str
    ours: Meter
    peer: Meter | None = None
    at_least: float | None = None
    at_most: float | None = None


Lines = Iterator[Line]


def _pettingzoo() -> Lines:
    holdem = rate("PettingZoo texas_holdem_v4", peers.texas_holdem)
    for work, (game, rules) in SETUPS.items():
        loop = rate(work, ours.pettingzoo_loop, f"quatorze/{game}-v0", rules)
        yield Line(work, STEPS, loop, holdem, 12)


def _batch() -> Lines:
    leduc = rate("Pgx leduc_holdem", peers.pgx_batch, "leduc_holdem", LANES)
    spiel = {
        (name, as_list): rate(f"OpenSpiel {name}, {way}", peers.open_spiel_loop, name, as_list)
        for name in OPEN_SPIEL.values()
        for as_list, way in ((False, "observer"), (True, "observation_tensor"))
    }
    targets = {PIQUET: (50, 4), LE14: (80, 1), LE14_FOR_FOUR: (80, 1)}
    for work, setup in SETUPS.items():
        batch = rate(work, ours.batch, *setup, LANES)
        for as_list in (False, True):
            yield Line(work, STEPS, batch, spiel[OPEN_SPIEL[work], as_list], targets[work][0])
        yield Line(work, STEPS, batch, leduc, targets[work][1])
        yield Line(work, STEPS, batch, rate("filling the output", ours.filling, *setup, LANES))


def _bots() -> dict[str, Meter]:
    return {
        name: rate(f"OpenSpiel {name}, random bots", peers.open_spiel_bots, name)
        for name in OPEN_SPIEL.values()
    }


def _kernel() -> Lines:
    bots = _bots()
    for work, setup in SETUPS.items():
        games = rate(work, ours.whole_games, *setup)
        yield Line(work, GAMES, games, bots[OPEN_SPIEL[work]], 20 if work in DEFAULTS else None)


def _vec_env(make_vec_env: Callable[..., Any]) -> Lines:
    for work, setup in SETUPS.items():
        dummy = rate("DummyVecEnv of our Gymnasium view", ours.dummy_vec_env, *setup, VEC_LANES)
        yield Line(
            work, STEPS, rate(work, ours.vec_env, make_vec_env, *setup, VEC_LANES), dummy, 10
        )


def _agents() -> Lines:
    skat = _bots()["skat"]
    for work, game in DEFAULTS.items():
        games = rate(work, ours.self_play, game, "heuristic")
        yield Line(f"{work}, two heuristics", GAMES, games, skat, {PIQUET: 5}.get(work))
    units = solvers.SOLVED, solvers.POSITIONS
    tricks, turns = (rate("solver", make, units=units) for make in (solvers.tricks, solvers.turns))
    yield Line("solve_tricks, at the first lead", solvers.SOLVED, tricks)
    for unit in units:
        yield Line("solve_turn, after the draw", unit, turns)


def _threads() -> Lines:
    for work, game in DEFAULTS.items():
        one, two = (
            rate(name, ours.large_batch, game, MANY_LANES, threads, clock=time.perf_counter)
            for name, threads in (("threads=1", 1), ("threads=2", 2))
        )
        yield Line(f"{work}, threads=2", STEPS, two, one, 1.7)


def _scale() -> Lines:
    for work, game in DEFAULTS.items():
        few, many = (rate(f"{n:,} lanes", ours.large_batch, game, n) for n in (50_000, 500_000))
        yield Line(f"{work}, {many.name}", STEPS, many, few, 0.9)


def _memory() -> Lines:
    for work, game in DEFAULTS.items():
        few, many = (processes.memory_of_lanes(game, lanes) for lanes in (10**5, 10**6))
        yield Line(
            f"{work}, {many.name}, in all", MEGABYTES, many, at_most={PIQUET: 2000}.get(work)
        )
        yield Line(f"{work}, {many.name}", GROWTH, many, few, at_most=11)
        steps = processes.memory_over_steps(game, 10**7)
        yield Line(f"{work}, {steps.name}", GROWTH, steps, at_most=1)


def _start_up() -> Lines:
    def importing(modules: str) -> Meter:
        return processes.start_up(f"import {modules}", "-c", f"import {modules}")

    asking = processes.start_up("quatorze --help", "-m", "quatorze", "--help")
    yield Line(asking.name, SECONDS, asking, importing("typer, rich"), at_most=3)
    libraries = importing("numba, pettingzoo")
    for work, game in DEFAULTS.items():
        warm = processes.start_up(work, "-c", processes.FIRST_STEP.format(game=game))
        yield Line(f"{work}, import to first step", SECONDS, warm, libraries, at_most=2)


def _compile() -> Lines:
    for work, game in DEFAULTS.items():
        yield Line(work, SECONDS, processes.first_compile(game), at_most=20)


def _training(train: Callable[..., Any]) -> Lines:
    for work, game in DEFAULTS.items():
        run = learning.our_training(game, train)
        plain = rate("MaskablePPO's defaults", learning.maskable_ppo, game, clock=time.perf_counter)
        yield Line(work, STEPS, run, plain, 5)
        yield Line(f"{work}, in the environment", learning.SHARE, run, at_most=0.1)


class Part(NamedTuple):
    title: str
    lines: Callable[[], Lines]
    one_core: bool = True


def parts(train: Callable[..., Any], make_vec_env: Callable[..., Any]) -> dict[str, Part]:
    """By name. The arguments are `quatorze`'s functions, which this layer cannot import."""
    return {
        "pettingzoo": Part("The PettingZoo loop", _pettingzoo),
        "batch": Part(f"A batch of {LANES:,} with observations and masks", _batch),
        "kernel": Part("Whole games inside the kernel", _kernel),
        "vecenv": Part(
            f"The SB3 VecEnv, {VEC_LANES} lanes against greedy", lambda: _vec_env(make_vec_env)
        ),
        "agents": Part("Agents and solvers", _agents),
        "threads": Part(f"Threads, on {MANY_LANES:,} lanes", _threads, False),
        "scale": Part("Ten times the lanes", _scale),
        "memory": Part("Memory", _memory, False),
        "startup": Part("Start-up with a warm cache", _start_up, False),
        "compile": Part("Import to first step with an empty cache", _compile, False),
        "training": Part("Training with the defaults", lambda: _training(train), False),
    }
