"""Agents that are asked from Python: one that works on text, and the shipped policies."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

from quatorze.agents.builtin import BuiltIn
from quatorze.agents.loading import load_agent
from quatorze.benchmarks.speed.timing import Workload
from quatorze.envs.core.game import View, new_game
from quatorze.envs.core.registry import definition

MOVES = "moves/s"


class FirstMove:
    """Plays the first legal move. At an exchange it writes that out, as thousands are legal."""

    def choose(self, view: Any) -> str:
        if view.phase == "exchange":
            return " ".join(["exchange", *view.hand[: view.exchange_limits[0]]])
        return view.legal_moves()[0]


def first_moves(game: str) -> Workload:
    agent, seeds = FirstMove(), count()

    def workload() -> tuple[int, int]:
        moves = 0
        for seed in islice(seeds, 10):
            played = new_game(game, seed)
            while not played.over:
                played.play(agent.choose(played.view()))
                moves += 1
        return moves, 10

    return workload


def matches(match: Callable[..., Any], game: str, agents: list[object], deals: int) -> Workload:
    """Whole calls of `match`, each on new deals. Their moves are not counted."""
    seeds = count()
    return lambda: (0, match(game, agents, deals, next(seeds), workers=1).games)


def _views(game: str) -> Iterator[View]:
    agent = BuiltIn("heuristic", seed=0)
    for seed in count():
        played = new_game(game, seed)
        while not played.over:
            yield (view := played.view())
            played.play(agent.choose(view))


def choices(game: str, name: str) -> Workload:
    """One `choose` at a time, on positions from games between two `heuristic`s."""
    spec, views = definition(game), list(islice(_views(game), 260))
    agent = load_agent(name, spec, spec.rules.parse({})).agent
    return lambda: (len([agent.choose(view) for view in views]), 0)
