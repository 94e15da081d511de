"""The games against one opponent of the mix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.rng import env_keys, key_for
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Ints, RewardRows
from quatorze.envs.runtime.player import Player
from quatorze.envs.runtime.runner import GameRunner


class Block:
    """The learner holds one seat against `opponents` or, if there are none, every seat.

    Attributes:
        envs: The block's rows among all the environments.
    """

    def __init__(
        self,
        spec: GameSpec,
        rules: Rules,
        opponents: Sequence[Player],
        envs: slice,
        skip_forced: bool,
    ) -> None:
        self.envs, self._self_play = envs, not opponents
        players = [None] * (rules.seats - len(opponents)) + list(opponents)
        size = envs.stop - envs.start
        self.runner = GameRunner(spec, rules, players, size, skip_forced=skip_forced)
        self._counted = np.ones(size, np.bool_)  # whether the game under way will be scored
        self._points, self._games = 0.0, 0

    def seed(self, seed: int) -> None:
        slots, name = self.runner.slots, self.runner.spec.name
        for field, purpose in (("deal_key", "training"), ("rng_key", "opponents")):
            slots[field] = env_keys(key_for(seed, purpose, name), len(slots))
        slots["games"] = 0

    def reset(self) -> None:
        self.runner.deal(self.runner.all, draw_seats=True)
        self.runner.reset_batched_players()
        self._start(self.runner.all)

    def play(self, actions: Ints, by_margin: bool, rewards: RewardRows) -> Ints:
        """Returns the environments whose games end, and writes every seat's reward in those."""
        runner = self.runner
        runner.spec.check_batch(runner.states, actions, legal=True)
        runner.advance(runner.all, actions)
        ended = np.flatnonzero(runner.slots["asked"] == NOBODY)
        runner.loops.pay_seats.unchecked(runner.states, ended, by_margin, rewards)
        games = ended[self._counted[ended]]
        winners = runner.states["winner"][games]  # with margins, the reward does not say who won
        self._points += np.count_nonzero(winners == self.seats[games])
        self._points += np.count_nonzero(winners == NOBODY) / runner.rules.seats
        self._games += len(games)
        self._counted[ended] = True
        return ended

    def restart(self, ended: Ints) -> None:
        self.runner.deal(ended, draw_seats=True)
        self._start(ended)

    def _start(self, envs: Ints) -> None:
        runner = self.runner
        while len(envs):  # forced moves alone can end a short game, which is then dealt again
            runner.start(envs)
            envs = envs[runner.slots["asked"][envs] == NOBODY]
            runner.deal(envs, draw_seats=True)
        if self._self_play:  # the seat to move becomes player 0, whom the runner shows and reveals
            runner.slots["rotation"] = runner.states["to_move"]

    @property
    def seats(self) -> NDArray[np.int64]:
        """The learner's seat that is to move, in each game."""
        return self.runner.slots["rotation"]

    def discount_games_under_way(self) -> None:
        """Leave them out of the score: they began against another opponent."""
        self._counted[:] = False

    def take_score(self) -> tuple[float, int]:
        """The learner's score since the last call, and its games. Self-play has none."""
        score = self._points / max(self._games, 1), 0 if self._self_play else self._games
        self._points, self._games = 0.0, 0
        return score


def block_sizes(num_envs: int, shares: Sequence[float]) -> list[int]:
    """One environment for each block, and the rest in proportion to the shares."""
    edges = np.cumsum([0, *shares]) / sum(shares) * (num_envs - len(shares))
    return (np.diff(edges.round()).astype(int) + 1).tolist()
