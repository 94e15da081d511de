"""One seat in many games, against opponents. The Gymnasium and SB3 environments share this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.rng import check_seed, env_keys, key_for
from quatorze.envs.core.state import NOBODY
from quatorze.envs.io.errors import InputError, whole_number
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.runtime.config import EnvConfig
from quatorze.envs.runtime.player import Player
from quatorze.envs.runtime.runner import GameRunner

MAX_ENVS = 2**18


class Outcome(NamedTuple):
    """The result of a reset or step: new arrays, with a row for each environment."""

    observations: NDArray[np.uint8]
    masks: NDArray[np.int8]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]


class SingleAgentCore:
    """The learner's seat in many games, with opponents in the others.

    Args:
        config: The game, its rules and its rewards.
        num_envs: The number of environments.
        opponents: One for each other seat, in the order of play after the learner.
        seat: The learner's seat. By default it is drawn for each game.
        keep_actions: Log the actions, so that the game can be rebuilt.
        reveal: Append the hidden cards to each observation, for a critic.
        skip_forced: Take a sole legal action without asking the learner.
    """

    def __init__(
        self,
        config: EnvConfig,
        num_envs: int,
        opponents: Sequence[Player],
        seat: int | None = None,
        *,
        keep_actions: bool = False,
        reveal: bool = False,
        skip_forced: bool = False,
    ) -> None:
        self.config, self.spec, rules = config, config.spec, config.rules
        rules.check_every_seat_moves()
        if len(opponents) != rules.seats - 1:
            raise InputError(f"this game takes {rules.seats - 1} opponents, not {len(opponents)}")
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self._seat = None if seat is None else whole_number("seat", seat, 0, rules.seats - 1)
        self._reveal = reveal
        self.runner = GameRunner(
            self.spec,
            rules,
            [None, *opponents],
            self.num_envs,
            keep_actions=keep_actions,
            skip_forced=skip_forced,
        )
        self.runner.slots["rotation"] = self._seat or 0
        self._masks: NDArray[np.int8] | None = None
        self._recorded = False
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        """Make the next games those of this seed, opponents and seats included."""
        seed, name, slots = check_seed(seed), self.spec.name, self.runner.slots
        slots["deal_key"] = env_keys(key_for(seed, "training", name), self.num_envs)
        slots["rng_key"] = env_keys(key_for(seed, "opponents", name), self.num_envs)
        slots["games"] = 0

    def reset(self, seed: int | None = None, options: object = None) -> Outcome:
        if seed is not None:
            self.seed(seed)
        runner = self.runner
        key = (
            key_for(int(runner.slots["deal_key"][0]), int(runner.slots["games"][0]))
            if options
            else 0
        )
        recorded = self.config.recorded_game(options, key)
        if recorded and self.num_envs > 1:
            raise InputError("only a single environment can start from a record")
        if self._recorded:  # the record's rules were for that game alone
            runner.states[:] = self.spec.new_states(runner.rules, self.num_envs)
        self._recorded = recorded is not None
        self._masks = None
        runner.deal(runner.all, self._seat is None)
        runner.reset_batched_players()
        runner.start(runner.all, recorded)
        ended = np.flatnonzero(runner.slots["asked"] == NOBODY)
        if recorded and len(ended):
            raise InputError(f"the record's game ends before seat {self.seats[0]} is to move")
        self._begin(ended)
        return self._outcome()[0]

    def _begin(self, envs: Ints) -> None:
        while len(envs):  # forced moves alone can end a short game, which is then dealt again
            self.runner.deal(envs, self._seat is None)
            self.runner.start(envs)
            envs = envs[self.runner.slots["asked"][envs] == NOBODY]

    def step(self, actions: Any) -> tuple[Outcome, int]:
        """One action for each environment. Returns the outcome, and how many games have ended."""
        self.masks()  # raises before the first reset
        actions = self.spec.check_actions(actions, self.num_envs)
        self.spec.check_batch(self.runner.states, actions, self.config.raises)
        self.runner.advance(self.runner.all, actions)
        outcome, ended = self._outcome()
        if ended and outcome.illegal.any():
            self.config.warn_of_forfeit()
        return outcome, ended

    def step_and_restart(self, actions: Any) -> tuple[Outcome, Ints, NDArray[np.uint8]]:
        """As `step`, with the next game begun at once where one ends.

        Also returns those environments, and the last observations of their games.
        """
        outcome, _ = self.step(actions)
        ended = np.flatnonzero(outcome.terminated | outcome.truncated)
        last = outcome.observations[ended]
        if len(ended):
            self._begin(ended)
            outcome.observations[ended], outcome.masks[ended] = self._observe(ended)
        return outcome, ended, last

    def _observe(self, envs: Ints) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        observations, masks = self.runner.observe(envs, 0)
        if self._reveal:
            hidden = np.empty((len(envs), self.spec.hidden.size), np.uint8)
            self.runner.loops.reveal(self.runner.states, self.runner.slots, envs, hidden)
            observations = np.concatenate([observations, hidden], axis=1)
        return observations, masks

    def _outcome(self) -> tuple[Outcome, int]:
        rewards = np.empty(self.num_envs)
        flags = [np.empty(self.num_envs, np.bool_) for _ in range(3)]
        ended = self.runner.loops.pay.unchecked(
            self.runner.states, self.runner.slots, self.config.by_margin, rewards, *flags
        )
        observations, self._masks = self._observe(self.runner.all)
        return Outcome(observations, self._masks, rewards, *flags), ended

    def masks(self) -> NDArray[np.int8]:
        """The learner's latest action masks. Raises before the first `reset`."""
        if self._masks is None:
            raise RuntimeError("there is no game yet: call reset() first")
        return self._masks

    @property
    def seats(self) -> Ints:
        """The learner's seat in each environment's game."""
        return self.runner.slots["rotation"].copy()
