"""The Gymnasium environment: one seat, against opponents."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.game import Game
from quatorze.envs.core.rng import check_seed
from quatorze.envs.render.window import RENDER_MODES, Renderer
from quatorze.envs.runtime.config import EnvConfig
from quatorze.envs.runtime.exclusive import Exclusive
from quatorze.envs.runtime.player import Player
from quatorze.envs.runtime.single_agent import Outcome, SingleAgentCore

Observation = NDArray[Any]
Info = dict[str, Any]


class SingleAgentEnv(gymnasium.Env[Observation, np.int64]):
    """A Gymnasium environment in which the learner plays one seat.

    Args:
        config: The game, its rules and its rewards.
        opponents: One for each other seat, in the order of play after the learner.
        seat: The learner's seat. By default it is drawn for each game.
        render_mode: "ansi", "rgb_array", "human" or None.
        render_seat: The seat whose view is rendered, or "all". By default, the learner's.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        config: EnvConfig,
        opponents: Sequence[Player],
        seat: int | None = None,
        render_mode: str | None = None,
        render_seat: int | str | None = None,
    ) -> None:
        self._renderer = Renderer(render_mode, render_seat, config.rules.seats)
        self.render_mode = self._renderer.mode
        self.definition, self.rules = config.spec, config.rules
        self.observation_space = config.space()
        self.action_space = self.definition.action_space()
        self._core = SingleAgentCore(config, 1, opponents, seat, keep_actions=True)
        self._core.seed(self.np_random_seed)  # so that an unseeded run can be replayed
        self._exclusive = Exclusive()
        self._live = False
        self.seat = seat or 0

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        seed = None if seed is None else check_seed(seed)
        with self._exclusive:
            super().reset(seed=seed)
            self._live = False
            outcome = self._core.reset(seed, None if options is None else [options])
            self._live = True
            self.seat = int(self._core.seats[0])
        if self._renderer.automatic:
            self.render()
        return outcome.observations[0], self._info(outcome)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        with self._exclusive:
            if not self._live:
                raise gymnasium.error.ResetNeeded("there is no game under way: call reset() first")
            outcome, ended = self._core.step([self.definition.check_action(action)])
            self._live = not ended
        if self._renderer.automatic:
            self.render()
        reward, truncated = outcome.rewards.item(), outcome.truncated.item()
        terminated = outcome.terminated.item()
        return outcome.observations[0], reward, terminated, truncated, self._info(outcome)

    def _info(self, outcome: Outcome) -> Info:
        return {
            "action_mask": outcome.masks[0].copy(),
            "illegal_action": outcome.illegal.item(),
            "seat": self.seat,
        }

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, under the name that sb3-contrib looks for."""
        with self._exclusive:
            return self._core.masks()[0].astype(np.bool_)

    @property
    def game(self) -> Game:
        """A copy of the game, as of the last whole move."""
        with self._exclusive:
            self._core.masks()  # raises before the first reset
            return self._core.runner.game(0).copy()

    def render(self) -> Any:
        return None if self.render_mode is None else self._renderer.show(self.game, self.seat)

    def close(self) -> None:
        self._renderer.close()
