"""The VecEnv that training runs on: a block of lanes for each opponent of the mix."""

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
from quatorze.envs.runtime.config import EnvConfig
from quatorze.envs.runtime.single_agent import SingleAgentCore
from quatorze.training.run.config import Config
from quatorze.training.vec_env import BatchedVecEnv


class SelfPlayOpponent(NetworkAgent):
    """A network as a training opponent. It notes the time that it takes."""

    seconds = 0.0

    def act(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> NDArray[np.int64]:
        start = time.perf_counter()
        actions = super().act(observations, masks)
        self.seconds += time.perf_counter() - start
        return actions


def share_lanes(lanes: int, shares: Sequence[float]) -> list[int]:
    """At least one lane each, and the rest by the shares."""
    edges = np.cumsum([0, *shares]) / sum(shares) * (lanes - len(shares))
    return (np.diff(edges.round()).astype(int) + 1).tolist()


class Block:
    """The lanes of one opponent, and how the learner has fared there since it was last asked."""

    def __init__(self, one: SingleAgentCore, lanes: slice) -> None:
        self.one, self.lanes = one, lanes
        self.counted = np.ones(one.num_envs, np.bool_)
        self.points, self.games = 0.0, 0

    def count(self, rewards: NDArray[np.float64], ended: NDArray[np.int64]) -> None:
        rewards = rewards[ended[self.counted[ended]]]
        self.points += (rewards > 0).sum() + (rewards == 0).sum() / self.one.config.rules.seats
        self.games += len(rewards)
        self.counted[ended] = True

    def take_score(self) -> tuple[float, int]:
        score = float(self.points / max(self.games, 1)), self.games
        self.points, self.games = 0.0, 0
        return score


class SelfPlayVecEnv(BatchedVecEnv):
    def __init__(self, config: Config, opponents: Mapping[str, Sequence[AgentHandle]]) -> None:
        self._config = config
        settings = EnvConfig(config.game, config.reward, "raise", config.rules)
        self.blocks: dict[str, Block] = {}
        first, shares = 0, [config.blocks[name] for name in opponents]
        for name, lanes in zip(opponents, share_lanes(config.lanes, shares), strict=True):
            one = SingleAgentCore(
                settings,
                lanes,
                opponents[name],
                reveal=config.critic_sees_state,
                skip_forced=config.skip_forced,
            )
            self.blocks[name] = Block(one, slice(first, first + lanes))
            first += lanes
        self._sparring = [
            row[0].agent for row in opponents.values() if isinstance(row[0].agent, SelfPlayOpponent)
        ]
        self._potential = of_game(settings.spec).potential
        self._seconds = 0.0
        high = input_high(settings.spec, config.critic_sees_state)
        super().__init__(config.lanes, high, settings.spec.num_actions)

    @property
    def seconds(self) -> float:
        """Spent so far on the games and on all opponents but the learner's own networks."""
        return self._seconds - sum(network.seconds for network in self._sparring)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        for number, block in enumerate(self.blocks.values()):
            block.one.seed(None if seed is None else key_for(seed, number) % 2**64)
        return [seed] * self.num_envs

    def reset(self) -> NDArray[np.uint8]:
        start = time.perf_counter()
        observations = np.concatenate([b.one.reset().observations for b in self.blocks.values()])
        self._before = self._potential(observations)
        self._seconds += time.perf_counter() - start
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        start = time.perf_counter()
        infos: list[dict[str, Any]] = [{}] * self.num_envs  # SB3 only reads them
        outcomes, final = [], np.zeros(self.num_envs, np.float32)
        for block in self.blocks.values():
            outcome, ended, last = block.one.step_and_restart(self._actions[block.lanes])
            block.count(outcome.rewards, ended)
            outcomes.append(outcome)
            for place in np.flatnonzero(outcome.truncated[ended]):
                lane = block.lanes.start + ended[place]
                infos[lane] = {"terminal_observation": last[place], "TimeLimit.truncated": True}
                final[lane] = self._potential(last[place, None])[0]
        observations, _, rewards, terminated, truncated, _ = map(
            np.concatenate, zip(*outcomes, strict=True)
        )
        dones = terminated | truncated
        if self._config.shaping:
            # A finished game has no potential, so the best policy stays what it was.
            now = self._potential(observations)
            gain = self._config.gamma * np.where(dones, final, now) - self._before
            rewards += self._config.shaping * gain
            self._before = now
        self._seconds += time.perf_counter() - start
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> NDArray[np.bool_]:
        return np.concatenate([block.one.masks() for block in self.blocks.values()]).view(np.bool_)
