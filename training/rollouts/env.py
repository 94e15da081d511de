"""The VecEnv that training runs on: a block of environments for each opponent in the mix."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from quatorze.agents.neural.networks.architecture import kept_inputs
from quatorze.agents.neural.networks.spec import of_game
from quatorze.envs.core.registry import definition
from quatorze.envs.core.rng import check_seed, key_for
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.runtime.player import Player
from quatorze.training.rollouts.block import Block, block_sizes
from quatorze.training.run.config import Config
from quatorze.training.vec_env import BatchedVecEnv


class Turn(NamedTuple):
    """The learner's next decision in each game."""

    observations: NDArray[np.uint8]  # with the fields of `hide` blanked
    masks: NDArray[np.bool_]
    hidden: NDArray[np.uint8]  # the cards that the seat cannot see, if the critic may
    seats: NDArray[np.int64]
    potentials: NDArray[np.float32]  # times the weight of shaping


class SelfPlayVecEnv(BatchedVecEnv):
    """In self-play an environment passes from seat to seat, so SB3's own buffers do not fit it.

    Attributes:
        turn: What the last `reset` or `step` led to.
        final_rewards: By environment and seat, for the games that ended in the last step.
        seconds: The time spent in the games and the opponents.
        on_end: Called with a block's finished games, before they are dealt again.
    """

    def __init__(self, config: Config, opponents: Mapping[str, Sequence[Player]]) -> None:
        self._config, self._spec = config, definition(config.game, config.history)
        self.rules = self._spec.rules.parse(config.rules)
        self.blocks: dict[str, Block] = {}
        first, shares = 0, [config.blocks[name] for name in opponents]
        for name, size in zip(opponents, block_sizes(config.lanes, shares), strict=True):
            envs, first = slice(first, first + size), first + size
            block = Block(self._spec, self.rules, opponents[name], envs, config.skip_forced)
            self.blocks[name] = block
        self._kept = kept_inputs(self._spec, config.history, config.hide)
        self._potential, self.seconds = of_game(self._spec).potential, 0.0
        self.on_end: Callable[[Ints], None] = lambda ended: None
        super().__init__(config.lanes, self._spec.observation.high, self._spec.num_actions)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        for number, block in enumerate(self.blocks.values()):
            block.seed(key_for(check_seed(seed), number) % 2**64)
        return [seed] * self.num_envs

    def reset(self) -> NDArray[np.uint8]:
        for block in self.blocks.values():
            block.reset()
        return self._observe()

    def step_wait(self) -> VecEnvStepReturn:
        start, by_margin = time.perf_counter(), self._config.reward == "margin"
        actions = self._spec.check_actions(self._actions, self.num_envs)
        self.final_rewards = np.zeros((self.num_envs, self.rules.seats), np.float32)
        dones = np.zeros(self.num_envs, np.bool_)
        for block in self.blocks.values():
            ended = block.play(actions[block.envs], by_margin, self.final_rewards[block.envs])
            dones[block.envs][ended] = True
            self.on_end(ended)
            block.restart(ended)
        rewards = self.final_rewards[np.arange(self.num_envs), self.turn.seats]
        observations = self._observe()
        self.seconds += time.perf_counter() - start
        infos: list[dict[str, Any]] = [{}] * self.num_envs  # callbacks only read them
        return observations, rewards, dones, infos

    def _observe(self) -> NDArray[np.uint8]:
        size = self._spec.hidden.size * self._config.critic_sees_state
        hidden, parts = np.empty((self.num_envs, size), np.uint8), []
        for block in self.blocks.values():
            runner = block.runner
            parts.append((*runner.observe(runner.all, 0), block.seats))
            if size:
                runner.loops.reveal(runner.states, runner.slots, runner.all, hidden[block.envs])
        observations, masks, seats = map(np.concatenate, zip(*parts, strict=True))
        potentials = self._potential(observations) * np.float32(self._config.shaping)
        if self._kept is not None:
            observations *= self._kept
        self.turn = Turn(observations, masks.view(np.bool_), hidden, seats, potentials)
        return observations

    def action_masks(self) -> NDArray[np.bool_]:
        return self.turn.masks
