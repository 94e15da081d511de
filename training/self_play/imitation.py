"""The warm start: before it plays to win, the actor learns to move as a fixed agent does.

The critic learns what those games are worth. Left untrained, its first errors would pass through
the trunk that the two share, and undo the lessons.
"""

import time
from typing import Any

import numpy as np
import torch
from torch.nn.functional import mse_loss, nll_loss

from quatorze.agents.handle import AgentHandle
from quatorze.envs.core.rng import env_keys
from quatorze.envs.io.errors import InputError
from quatorze.envs.runtime import policy_loops
from quatorze.training.run.config import Config
from quatorze.training.self_play.env import SelfPlayVecEnv
from quatorze.training.self_play.policy import CardsPolicy, draw

_OWN_MOVES = 0.25  # how often the pupil's action is played, so that it learns to mend its errors
_TEACHER = "teacher"


class Imitation:
    def __init__(self, config: Config, teacher: AgentHandle, seed: int) -> None:
        if teacher.mode == "choose":
            raise InputError(
                f"warm_start needs a built-in or an agent with act(), not {teacher.label}"
            )
        self._config, self._teacher, self._policy_states = config, teacher, None
        if policy := teacher.policy:
            self._policy_states = policy.new_states(config.lanes)
            self._policy_states["rng_key"] = env_keys(seed, config.lanes)
        self._arena = SelfPlayVecEnv(
            config.model_copy(update={"opponent": _TEACHER}),
            {_TEACHER: [teacher] * (teacher.rules.seats - 1)},
        )
        self._arena.seed(seed)
        self._observations: Any = self._arena.reset()
        self._advising = 0.0

    @property
    def seconds(self) -> float:
        """Spent so far on the games and on the teacher."""
        return self._arena.seconds + self._advising

    def _advice(self) -> Any:
        runner = self._arena.blocks[_TEACHER].one.runner
        if self._policy_states is not None:
            actions = np.empty(len(runner.all), np.int64)
            runner.spec.specialise(policy_loops).decide_all(
                runner.states, self._policy_states, actions
            )
            return actions
        visible = self._observations[:, : runner.spec.observation.size]
        return self._teacher.act(visible, self._arena.action_masks())

    def teach(self, policy: CardsPolicy, learning_rate: float) -> dict[str, float]:
        """One rollout's worth of steps, each on fresh positions."""
        for group in policy.optimizer.param_groups:
            group["lr"] = learning_rate
        agreement, value_loss = np.mean(
            [self._step(policy) for _ in range(self._config.rollout)], 0
        )
        return {"warm_start/agreement": agreement, "warm_start/value_loss": value_loss}

    def _step(self, policy: CardsPolicy) -> tuple[float, float]:
        def tensor(array: Any) -> torch.Tensor:
            return torch.as_tensor(array, device=policy.device)

        start = time.perf_counter()
        advice = tensor(self._advice()).long()
        self._advising += time.perf_counter() - start
        log_probs, values = policy.judge(tensor(self._observations), self._arena.action_masks())
        own = torch.rand(len(advice), device=policy.device) < _OWN_MOVES
        actions = torch.where(own, draw(log_probs.detach()), advice)
        self._observations, rewards, dones, _ = self._arena.step(actions.cpu().numpy())
        with torch.no_grad():
            later = policy.predict_values(tensor(self._observations))[:, 0] * tensor(~dones)
        value_loss = mse_loss(values[:, 0], tensor(rewards) + self._config.gamma * later)
        policy.optimizer.zero_grad()
        (nll_loss(log_probs, advice) + value_loss).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        policy.optimizer.step()
        return (log_probs.argmax(dim=1) == advice).float().mean().item(), value_loss.item()
