"""Duplicate deals: each is played once in every rotation of the line-up.

A player's place is its number in the line-up. Game `deal * seats + rotation` is that deal with
place 0 playing after `rotation` others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.game import Game
from quatorze.envs.core.rng import key_for
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.transcript import Transcript
from quatorze.envs.jit.arrays import Floats, Ints
from quatorze.envs.runtime.runner import GameRunner
from quatorze.envs.runtime.runner_loops import CUT_SHORT, DRAWN, FORFEIT


@cache
def shares_by_ending(seats: int) -> Floats:
    """Each place's score. A game that nobody wins is shared by all who did not forfeit it."""
    shares = np.zeros((FORFEIT + seats, seats))
    shares[:seats] = np.eye(seats)
    shares[[DRAWN, CUT_SHORT]] = 1 / seats
    shares[FORFEIT:] = (1 - np.eye(seats)) / (seats - 1)
    return shares


class Fault(NamedTuple):
    game: int
    place: int
    error: str
    actions: list[int]  # the game up to the fault


@dataclass
class GameResults:
    """A run of whole deals from deal `first`, with a row a game."""

    first: int
    endings: NDArray[np.int8]  # the winner's place, DRAWN, CUT_SHORT, or FORFEIT + a place
    margins: Floats  # by place
    figures: NDArray[np.int32]  # by place and figure
    timing: Floats  # two rows, by place: seconds, and the moves that took them
    faults: list[Fault] = field(default_factory=list)
    # Where they are kept: how many actions each game took, and all those actions
    lengths: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    actions: NDArray[np.int16] = field(default_factory=lambda: np.zeros(0, np.int16))

    @property
    def seats(self) -> int:
        return self.margins.shape[1]

    @property
    def deals(self) -> int:
        return len(self.endings) // self.seats

    @property
    def shares(self) -> Floats:
        return shares_by_ending(self.seats).take(self.endings, axis=0)

    def actions_of(self, game: int) -> list[int]:
        row = game - self.first * self.seats
        return self.actions[self.lengths[:row].sum() :][: self.lengths[row]].tolist()

    def head(self, deals: int) -> Self:
        """At most so many deals."""
        games, end = deals * self.seats, (self.first + deals) * self.seats
        columns = self.endings[:games], self.margins[:games], self.figures[:games]
        faults = [fault for fault in self.faults if fault.game < end]
        lengths = self.lengths[:games]
        actions = self.actions[: lengths.sum()]
        return type(self)(self.first, *columns, self.timing, faults, lengths, actions)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def join(name: str) -> Any:
            return np.concatenate([getattr(part, name) for part in parts])

        if len(parts) == 1:
            return parts[0]
        timing = np.sum([part.timing for part in parts], axis=0)
        faults = [fault for part in parts for fault in part.faults]
        columns = join("endings"), join("margins"), join("figures")
        return cls(parts[0].first, *columns, timing, faults, join("lengths"), join("actions"))


@dataclass(frozen=True)
class DealSchedule:
    """A numbered sequence of deals. No environment is ever dealt the same ones."""

    spec: GameSpec
    rules: Rules
    seed: int
    purpose: str = "evaluation"
    duplicate: bool = True  # if not, every game of every line-up has a deal of its own

    def deal_key(self, agents: Sequence[str]) -> int:
        return self.key() if self.duplicate else self.key("fresh", *agents)

    def key(self, *use: str) -> int:
        return key_for(self.seed, self.purpose, self.spec.name, *use)

    def dealt(self, agents: Sequence[str], games: Ints) -> GameRunner:
        """A runner that holds these games of a line-up as they are dealt."""
        runner = GameRunner(self.spec, self.rules, [None] * self.rules.seats, len(games))
        runner.slots["deal_key"] = self.deal_key(agents)
        runner.deal_duplicates(games, self.duplicate)
        return runner

    def replay(
        self, agents: Sequence[str], game: int, actions: Sequence[int]
    ) -> tuple[Game, list[int]]:
        """The game of this number as these actions play it, and the place in each of its seats."""
        runner, seats = self.dealt(agents, np.array([game])), self.rules.seats
        log = Transcript(self.spec, self.rules, runner.states.tobytes())
        log.actions += actions
        rotation = int(runner.slots["rotation"][0])
        return log.game(), [(seat - rotation) % seats for seat in range(seats)]
