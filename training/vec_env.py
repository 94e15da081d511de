"""The Stable-Baselines3 VecEnv: the learner has one seat in each game, and opponents the rest."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from quatorze.envs.core.rng import check_seed
from quatorze.envs.runtime.single_agent import Outcome, SingleAgentCore


class BatchedVecEnv(VecEnv):
    """A VecEnv whose environments are one batch, with no Python object for each."""

    render_mode = None

    def __init__(self, num_envs: int, high: NDArray[np.uint8], num_actions: int) -> None:
        observation_space = spaces.Box(0, high, dtype=np.uint8)
        super().__init__(num_envs, observation_space, spaces.Discrete(num_actions))
        self._actions: Any = None

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise NotImplementedError(
                "the environments are one object, so set_attr takes no indices"
            )
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"env_method can call only action_masks, not {method_name}")
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def action_masks(self) -> NDArray[np.bool_]:
        raise NotImplementedError

    def close(self) -> None:
        pass


class SingleAgentVecEnv(BatchedVecEnv):
    def __init__(self, core: SingleAgentCore, seed: int | None = None) -> None:
        self._core = core
        self.definition, self.rules = core.spec, core.config.rules
        super().__init__(
            core.num_envs, self.definition.observation.high, self.definition.num_actions
        )
        self.seed(seed)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Takes effect at the next reset. Each environment derives its own stream from the seed."""
        self._next_seed: int | None = check_seed(seed)
        return [self._next_seed] * self.num_envs

    def reset(self) -> NDArray[np.uint8]:
        outcome = self._core.reset(self._next_seed, self._options[0] or None)
        self._next_seed = None
        self._reset_options()
        self.reset_infos = self._infos(outcome)
        return outcome.observations

    def step_wait(self) -> VecEnvStepReturn:
        seats = self._core.seats
        outcome, ended, last = self._core.step_and_restart(self._actions)
        infos = self._infos(outcome, seats)
        for env_index, observation in zip(ended.tolist(), last, strict=True):
            infos[env_index]["terminal_observation"] = observation
        dones = outcome.terminated | outcome.truncated
        return outcome.observations, outcome.rewards.astype(np.float32), dones, infos

    def _infos(
        self, outcome: Outcome, seats: NDArray[np.int64] | None = None
    ) -> list[dict[str, Any]]:
        seats = self._core.seats if seats is None else seats
        columns = (
            outcome.masks.copy(),
            outcome.illegal.tolist(),
            seats.tolist(),
            outcome.truncated.tolist(),
        )
        return [
            {
                "action_mask": mask,
                "illegal_action": illegal,
                "seat": seat,
                "TimeLimit.truncated": truncated,
            }
            for mask, illegal, seat, truncated in zip(*columns, strict=True)
        ]

    def action_masks(self) -> NDArray[np.bool_]:
        return self._core.masks().astype(np.bool_)
