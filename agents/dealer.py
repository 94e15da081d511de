"""Duplicate deals: each is played once for every turn of the line-up round the table.

A player's place is its number in the line-up. Game `deal * seats + turn` is that deal with place
0 playing after `turn` others.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.arrays import Floats, Ints
from quatorze.envs.base import Rules
from quatorze.envs.chance import key_for
from quatorze.envs.definition import Definition
from quatorze.envs.errors import InputError
from quatorze.envs.game import Game, Transcript
from quatorze.envs.room import Room, moves_in_text, policy_of
from quatorze.envs.room_loops import CUT_SHORT, DRAWN, FORFEIT

_GIVE_UP = -2  # never legal, so the kernel takes it for a forfeit
_TIMED_DEALS = 200  # timing slows quick compiled players, so a sample serves for them
_MAX_ERROR = 1000


def figures_of(definition: Definition) -> Any:
    """The game's module with FIGURES (moves first), POSITIONS, MARGIN and the kernel `watch`."""
    return import_module(f"quatorze.envs.{definition.name}.figures")


@cache
def shares_by_ending(seats: int) -> Floats:
    """Each place's score. A game that nobody wins is shared by all who did not forfeit it."""
    shares = np.zeros((FORFEIT + seats, seats))
    shares[:seats] = np.eye(seats)
    shares[[DRAWN, CUT_SHORT]] = 1 / seats
    shares[FORFEIT:] = (1 - np.eye(seats)) / (seats - 1)
    return shares


class AgentFailed(Exception):
    """The message says what an agent did instead of moving."""


class TooSlow(AgentFailed):
    pass


class Fault(NamedTuple):
    game: int
    place: int
    error: str
    actions: list[int]  # the game up to the fault


@dataclass
class Played:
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
class Dealer:
    """A run of deals. Those for evaluation are never those that an environment deals."""

    definition: Definition
    rules: Rules
    seed: int
    purpose: str = "evaluation"

    def key(self, *use: str) -> int:
        return key_for(self.seed, self.purpose, self.definition.name, *use)

    def replay(self, game: int, actions: Sequence[int]) -> tuple[Game, list[int]]:
        """The game of this number as these actions play it, and the place in each of its seats."""
        seats = self.rules.seats
        room = Room(self.definition, self.rules, [None] * seats, 1)
        room.tables["deals"] = self.key()
        self.definition.room_loops.begin_duplicates(
            room.states, room.tables, room._minds, room.all, game
        )
        log = Transcript(self.definition, self.rules, room.states.tobytes())
        log.actions += actions
        return log.game(), [
            (seat - int(room.tables["rotation"][0])) % seats for seat in range(seats)
        ]


class MatchRoom(Room):
    """One line-up, playing up to `deals` deals at a time.

    With `forfeits`, a player that fails loses its game; without, its error is raised. A player
    with an attribute `seconds` adds its own thinking time to it.
    """

    def __init__(
        self,
        dealer: Dealer,
        players: Sequence[Any],
        deals: int,
        *,
        forfeits: bool = False,
        keep_actions: bool = False,
    ) -> None:
        definition, rules = dealer.definition, dealer.rules
        # A player that thinks in text may remember its game, so it plays one at a time.
        alone = any(moves_in_text(player, definition, rules) for player in players)
        super().__init__(
            definition, rules, players, 1 if alone else deals * rules.seats, keep_actions
        )
        self._forfeits, self._keeps = forfeits, keep_actions
        self._figures = figures_of(definition)
        self.tables["deals"], self.tables["luck"] = dealer.key(), dealer.key("players")
        self.tables["watcher"] = self._figures.watch.address
        _ = definition.room_loops.advance.unchecked  # loaded now, and not on a player's clock
        policies = [policy_of(player, definition, rules) for player in players]
        self._compiled = [place for place, policy in enumerate(policies) if policy]
        self._quick = all(policy and not policy.slow for policy in policies)

    def play(self, first: int, deals: int) -> Played:
        seats, loops = self.rules.seats, self.definition.room_loops
        games, figures = deals * seats, len(self._figures.FIGURES)
        played = Played(
            first,
            np.empty(games, np.int8),
            np.empty((games, seats)),
            np.empty((games, seats, figures), np.int32),
            np.zeros((2, seats)),
        )
        self._timed, self._seconds = first < _TIMED_DEALS or not self._quick, played.timing[0]
        self._errors: dict[int, str] = {}
        self._journal: list[tuple[Ints, Ints]] = []
        self._seconds -= self._thinking()
        for self._start in range(0, games, len(self.all)):  # noqa: B020
            lanes, part = self.all[:games], slice(self._start, self._start + len(self.all))
            number = first * seats + self._start
            loops.begin_duplicates.unchecked(self.states, self.tables, self._minds, lanes, number)
            self._unready: dict[int, str] = {}
            if self._talkers:
                self._open_logs(lanes)
            for place in self._batched:
                self._greet(self.players[place], 0, place)
            self.advance(lanes, self._idle)
            columns = played.endings[part], played.margins[part], played.figures[part]
            loops.settle.unchecked(self.states, self.tables, *columns)
        self._seconds += self._thinking()
        if self._timed:
            played.timing[1] = played.figures[:, :, 0].sum(axis=0)
        self._close(played)
        return played

    def _thinking(self) -> list[float]:
        return [getattr(player, "seconds", 0.0) for player in self.players]

    def _close(self, played: Played) -> None:
        if self._keeps:
            rows, actions = map(np.concatenate, zip(*self._journal, strict=True))
            order = np.argsort(rows.astype(np.min_scalar_type(len(played.endings))), kind="stable")
            played.actions = actions[order].astype(np.int16)
            played.lengths = np.bincount(rows, minlength=len(played.endings)).astype(np.int32)
        for row in np.flatnonzero(played.endings >= FORFEIT).tolist():
            game, place = played.first * played.seats + row, int(played.endings[row]) - FORFEIT
            error = self._errors.get(row, "its compiled policy chose an action outside the mask")
            if not self._forfeits:
                raise InputError(f"the agent in place {place}: {error}")
            so_far = played.actions_of(game) if self._keeps else []
            played.faults.append(Fault(game, place, error[:_MAX_ERROR], so_far))

    def _run(self, lanes: Ints, actions: Ints) -> int:
        """While they are timed, the compiled players move one at a time.

        The clock is this thread's own, which leaves out any wait for a core or the GIL.
        """
        if not (self._timed and self._compiled):
            return super()._run(lanes, actions)
        everybody = sum(1 << place for place in self._compiled)
        for place in self._compiled:
            self.tables["held"] = everybody ^ 1 << place
            start = time.thread_time()
            waiting = super()._run(lanes, actions)
            self._seconds[place] += (
                self._returned if self._traces.size else time.thread_time()
            ) - start
            actions = self._idle
        self.tables["held"] = 0
        return waiting

    def _transcribe(self, lanes: Ints) -> None:
        self._returned = time.thread_time()  # what follows is no part of a player's time
        if self._talkers:
            super()._transcribe(lanes)
        if self._keeps:
            traced = self.tables["traced"][lanes]
            traces = self._traces[lanes, : traced.max()]
            taken = np.arange(traces.shape[1]) < traced[:, None]
            self._journal.append(((self._start + lanes).repeat(traced), traces[taken]))

    def _greet(self, player: Any, lane: int, number: int) -> None:
        try:
            super()._greet(player, lane, number)
        except AgentFailed as error:
            self._unready[number] = f"in new_game, {error}"

    def _give_up(self, lanes: Sequence[int], number: int, error: object) -> int:
        reason = str(error).removeprefix(f"the agent {self.players[number].label}: ")
        self._errors.update({self._start + lane: reason for lane in lanes})
        return _GIVE_UP

    def _ask_in_text(self, number: int, lane: int) -> int:
        if not self._forfeits:
            return super()._ask_in_text(number, lane)
        if number in self._unready:
            return self._give_up([lane], number, self._unready[number])
        try:
            return super()._ask_in_text(number, lane)
        except (AgentFailed, InputError) as error:
            return self._give_up([lane], number, error)

    def _ask_batch(self, number: int, lanes: Ints) -> Ints:
        """If a call fails, each game is asked for alone, so that only those at fault are lost."""
        if not self._forfeits:
            return super()._ask_batch(number, lanes)
        failure: object = self._unready.get(number)
        if not failure:
            try:
                observations, masks = self.look(lanes, number)
                answer = self.players[number].act(observations, masks.astype(np.bool_))
                actions = self.definition.check_actions(answer, len(lanes))
                return self._screened(number, lanes, actions, masks)
            except (AgentFailed, InputError) as error:
                failure = error
            if len(lanes) > 1:
                actions = np.concatenate([self._ask_batch(number, one) for one in lanes[:, None]])
                if isinstance(failure, TooSlow) or (actions == _GIVE_UP).any():
                    return actions
                failure = f"{failure} (only when asked for several games at once)"
        return np.full(len(lanes), self._give_up(lanes.tolist(), number, failure))

    def _screened(self, number: int, lanes: Ints, actions: Ints, masks: Any) -> Ints:
        within = actions.clip(0, self.definition.num_actions - 1)
        for row in np.flatnonzero(
            (within != actions) | (masks[self.all[: len(lanes)], within] == 0)
        ):
            action = int(actions[row])
            known = action == within[row]
            why = self.definition.outside_mask(action) if known else f"there is no action {action}"
            within[row] = self._give_up([int(lanes[row])], number, why)
        return within
