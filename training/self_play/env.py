"""The VecEnv that training runs on: a block of environments for each opponent in the mix."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from quatorze.agents.handle import AgentHandle
from quatorze.agents.neural.networks import input_high, of_game
from quatorze.agents.neural.saved import NetworkAgent
from quatorze.envs.core.rng import key_for
from quatorze.envs.core.state import NOBODY
from quatorze.envs.runtime.config import EnvConfig
from quatorze.envs.runtime.single_agent import Outcome, SingleAgentCore
from quatorze.training.run.config import Config
from quatorze.training.vec_env import BatchedVecEnv


class SelfPlayOpponent(NetworkAgent):
    """The learner or one of its snapshots, as an opponent. It times its own moves."""

    seconds = 0.0

    def act(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> NDArray[np.int64]:
        start = time.perf_counter()
        actions = super().act(observations, masks)
        self.seconds += time.perf_counter() - start
        return actions


def block_sizes(num_envs: int, shares: Sequence[float]) -> list[int]:
    """One environment for each block, and the rest in proportion to the shares."""
    edges = np.cumsum([0, *shares]) / sum(shares) * (num_envs - len(shares))
    return (np.diff(edges.round()).astype(int) + 1).tolist()


class ScoredCore(SingleAgentCore):
    """Notes who won before the next game is dealt. With margins, the reward does not say."""

    def step(self, *arguments: Any) -> tuple[Outcome, int]:
        result = super().step(*arguments)
        winners = self.runner.states["winner"]
        self.won, self.shared = winners == self.seats, winners == NOBODY
        return result


class Block:
    """The environments of one opponent, and the learner's score in them since `take_score`."""

    def __init__(self, core: ScoredCore, envs: slice) -> None:
        self.core, self.envs = core, envs
        self.counted = np.ones(core.num_envs, np.bool_)  # whether the current game will count
        self.points, self.games = 0.0, 0

    def count(self, ended: NDArray[np.int64]) -> None:
        core, games = self.core, ended[self.counted[ended]]
        self.points += core.won[games].sum() + core.shared[games].sum() / core.config.rules.seats
        self.games += len(games)
        self.counted[ended] = True

    def take_score(self) -> tuple[float, int]:
        score = float(self.points / max(self.games, 1)), self.games
        self.points, self.games = 0.0, 0
        return score


class SelfPlayVecEnv(BatchedVecEnv):
    def __init__(self, config: Config, opponents: Mapping[str, Sequence[AgentHandle]]) -> None:
        self._config = config
        env_config = EnvConfig(config.game, config.reward, "raise", config.rules)
        self.blocks: dict[str, Block] = {}
        first, shares = 0, [config.blocks[name] for name in opponents]
        for name, size in zip(opponents, block_sizes(config.lanes, shares), strict=True):
            core = ScoredCore(
                env_config,
                size,
                opponents[name],
                reveal=config.critic_sees_state,
                skip_forced=config.skip_forced,
            )
            self.blocks[name] = Block(core, slice(first, first + size))
            first += size
        self._self_play_opponents = [
            row[0].agent for row in opponents.values() if isinstance(row[0].agent, SelfPlayOpponent)
        ]
        self._potential = of_game(env_config.spec).potential
        self._seconds = 0.0
        high = input_high(env_config.spec, config.critic_sees_state)
        super().__init__(config.lanes, high, env_config.spec.num_actions)

    @property
    def seconds(self) -> float:
        """Time spent in the games and the fixed opponents, without the self-play networks."""
        return self._seconds - sum(network.seconds for network in self._self_play_opponents)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        for number, block in enumerate(self.blocks.values()):
            block.core.seed(None if seed is None else key_for(seed, number) % 2**64)
        return [seed] * self.num_envs

    def reset(self) -> NDArray[np.uint8]:
        start = time.perf_counter()
        observations = np.concatenate([b.core.reset().observations for b in self.blocks.values()])
        self._last_potential = self._potential(observations)
        self._seconds += time.perf_counter() - start
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        start = time.perf_counter()
        infos: list[dict[str, Any]] = [{}] * self.num_envs  # SB3 only reads them
        outcomes, final_potential = [], np.zeros(self.num_envs, np.float32)
        for block in self.blocks.values():
            outcome, ended, last = block.core.step_and_restart(self._actions[block.envs])
            block.count(ended)
            outcomes.append(outcome)
            for index in np.flatnonzero(outcome.truncated[ended]):
                env_index = block.envs.start + ended[index]
                infos[env_index] = {
                    "terminal_observation": last[index],
                    "TimeLimit.truncated": True,
                }
                final_potential[env_index] = self._potential(last[index, None])[0]
        observations, _, rewards, terminated, truncated, _ = map(
            np.concatenate, zip(*outcomes, strict=True)
        )
        dones = terminated | truncated
        if self._config.shaping:
            # Terminal states have zero potential, so shaping leaves the optimal policy unchanged.
            potential = self._potential(observations)
            gain = (
                self._config.gamma * np.where(dones, final_potential, potential)
                - self._last_potential
            )
            rewards += self._config.shaping * gain
            self._last_potential = potential
        self._seconds += time.perf_counter() - start
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> NDArray[np.bool_]:
        return np.concatenate([block.core.masks() for block in self.blocks.values()]).view(np.bool_)
