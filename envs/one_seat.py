"""One seat at many tables, against opponents. The Gymnasium and SB3 forms all sit on this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.arrays import Ints
from quatorze.envs.base import NOBODY
from quatorze.envs.chance import check_seed, key_for, lane_keys
from quatorze.envs.errors import InputError, whole_number
from quatorze.envs.room import Room
from quatorze.envs.settings import Settings

MAX_LANES = 2**18


class Outcome(NamedTuple):
    """New arrays, a row a lane, that nothing changes afterwards."""

    observations: NDArray[np.uint8]
    masks: NDArray[np.int8]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]


class OneSeat:
    """`opponents` sit in order after the learner. With `reveal`, each observation is followed by
    what the seat cannot see, for a critic; with `skip_forced`, the only legal action is taken
    without asking."""

    def __init__(
        self,
        settings: Settings,
        lanes: int,
        opponents: Sequence[Any],
        seat: int | None = None,
        *,
        transcribe: bool = False,
        reveal: bool = False,
        skip_forced: bool = False,
    ) -> None:
        self.settings, self.definition, rules = settings, settings.definition, settings.rules
        rules.check_every_seat_moves()
        if len(opponents) != rules.seats - 1:
            raise InputError(f"this game takes {rules.seats - 1} opponents, not {len(opponents)}")
        self.lanes = whole_number("num_envs", lanes, 1, MAX_LANES)
        self._seat = None if seat is None else whole_number("seat", seat, 0, rules.seats - 1)
        self._reveal = reveal
        self.room = Room(
            self.definition, rules, [None, *opponents], self.lanes, transcribe, skip_forced
        )
        self.room.tables["rotation"] = self._seat or 0
        self._masks: NDArray[np.int8] | None = None
        self._recorded = False
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        """Make the next games those of this seed, opponents and seats included."""
        seed, name, tables = check_seed(seed), self.definition.name, self.room.tables
        tables["deals"] = lane_keys(key_for(seed, "training", name), self.lanes)
        tables["luck"] = lane_keys(key_for(seed, "opponents", name), self.lanes)
        tables["games"] = 0

    def reset(self, seed: int | None = None, options: object = None) -> Outcome:
        if seed is not None:
            self.seed(seed)
        room = self.room
        key = key_for(int(room.tables["deals"][0]), int(room.tables["games"][0])) if options else 0
        recorded = self.settings.recorded_game(options, key)
        if recorded and self.lanes > 1:
            raise InputError("only a single environment can start from a record")
        if self._recorded:  # the record's rules were for that game alone
            room.states[:] = self.definition.new_states(room.rules, self.lanes)
        self._recorded = recorded is not None
        self._masks = None
        if recorded:
            room.begin(room.all, self._seat is None, recorded)
            if room.tables["asked"][0] == NOBODY:
                raise InputError(f"the record's game ends before seat {self.seats[0]} is to move")
        else:
            self._begin(room.all)
        return self._outcome()[0]

    def _begin(self, lanes: Ints) -> None:
        while len(lanes):  # again where forced moves alone took a short game to its end
            self.room.begin(lanes, self._seat is None)
            lanes = lanes[self.room.tables["asked"][lanes] == NOBODY]

    def step(self, actions: Any) -> tuple[Outcome, int]:
        """One action a lane. Returns how things then stand, and how many games have ended."""
        self.masks()
        actions = self.definition.check_actions(actions, self.lanes)
        self.definition.check_batch(self.room.states, actions, self.settings.raises)
        self.room.advance(self.room.all, actions)
        outcome, ended = self._outcome()
        if ended and outcome.illegal.any():
            self.settings.warn_of_forfeit()
        return outcome, ended

    def step_and_restart(self, actions: Any) -> tuple[Outcome, Ints, NDArray[np.uint8]]:
        """As `step`, with the next game begun at once where one ends.

        Also returns those lanes, and the last observations of their games.
        """
        outcome, _ = self.step(actions)
        ended = np.flatnonzero(outcome.terminated | outcome.truncated)
        last = outcome.observations[ended]
        if len(ended):
            self._begin(ended)
            outcome.observations[ended], outcome.masks[ended] = self._look(ended)
        return outcome, ended, last

    def _look(self, lanes: Ints) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        observations, masks = self.room.look(lanes, 0)
        if self._reveal:
            hidden = np.empty((len(lanes), self.definition.hidden.size), np.uint8)
            self.definition.room_loops.reveal(self.room.states, self.room.tables, lanes, hidden)
            observations = np.concatenate([observations, hidden], axis=1)
        return observations, masks

    def _outcome(self) -> tuple[Outcome, int]:
        rewards = np.empty(self.lanes)
        flags = [np.empty(self.lanes, np.bool_) for _ in range(3)]
        ended = self.definition.room_loops.pay.unchecked(
            self.room.states, self.room.tables, self.settings.by_margin, rewards, *flags
        )
        observations, self._masks = self._look(self.room.all)
        return Outcome(observations, self._masks, rewards, *flags), ended

    def masks(self) -> NDArray[np.int8]:
        if self._masks is None:
            raise RuntimeError("there is no game yet: call reset() first")
        return self._masks

    @property
    def seats(self) -> Ints:
        """The learner's seat in each lane's game."""
        return self.room.tables["rotation"].copy()
