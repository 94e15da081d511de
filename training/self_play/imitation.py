"""The warm start: before reinforcement learning, the actor imitates a fixed agent, the teacher.

The critic is trained on the same games. Otherwise its large early errors would flow back through
the shared trunk and undo the imitation.
"""

import dataclasses
import time
from typing import Any

import numpy as np
import torch
from torch.nn.functional import mse_loss, nll_loss

from quatorze.agents.handle import AgentHandle
from quatorze.envs.core.rng import env_keys
from quatorze.envs.io.errors import InputError
from quatorze.envs.runtime import policy_loops
from quatorze.envs.runtime.failures import raise_failures
from quatorze.training.run.config import Config
from quatorze.training.self_play.env import SelfPlayVecEnv
from quatorze.training.self_play.policy import CardsPolicy, sample

# How often the learner's own action is played, so that it learns to recover from its mistakes
_OWN_MOVES = 0.25
_TEACHER = "teacher"


class Imitation:
    def __init__(self, config: Config, teacher: AgentHandle, seed: int) -> None:
        if teacher.mode == "choose":
            raise InputError(
                f"warm_start needs a built-in or an agent with act(), not {teacher.label}"
            )
        if teacher.hooks.games:
            raise InputError(f"warm_start needs an agent without memory, not {teacher.label}")
        self._config, self._teacher, self._policy_states = config, teacher, None
        if policy := teacher.policy:
            self._policy_states = policy.new_states(config.lanes)
            self._policy_states["rng_key"] = env_keys(seed, config.lanes)
        self._vec_env = SelfPlayVecEnv(
            dataclasses.replace(config, opponent=_TEACHER),
            {_TEACHER: [teacher] * (teacher.rules.seats - 1)},
        )
        self._vec_env.seed(seed)
        self._observations: Any = self._vec_env.reset()
        self._teacher_seconds = 0.0

    @property
    def seconds(self) -> float:
        """Time spent in the games and the teacher."""
        return self._vec_env.seconds + self._teacher_seconds

    def _teacher_actions(self) -> Any:
        runner = self._vec_env.blocks[_TEACHER].core.runner
        if self._policy_states is not None:
            actions = np.empty(len(runner.all), np.int64)
            runner.spec.specialise(policy_loops).decide_all(
                runner.states, self._policy_states, actions
            )
            raise_failures(self._teacher, runner.states, self._policy_states)
            return actions
        visible = runner.observe(runner.all, 0, self._teacher.hooks.history)[0]
        return self._teacher.act(visible, self._vec_env.action_masks())

    def train(self, policy: CardsPolicy, learning_rate: float) -> dict[str, float]:
        """Take `rollout` gradient steps, each on new observations. Returns the metrics."""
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
        targets = tensor(self._teacher_actions()).long()
        self._teacher_seconds += time.perf_counter() - start
        masks = self._vec_env.action_masks()
        log_probs, values = policy.log_probs_and_values(tensor(self._observations), masks)
        own = torch.rand(len(targets), device=policy.device) < _OWN_MOVES
        taught = torch.ones_like(own)
        if self._teacher.ours:
            # A built-in cannot finish a kind of move that it never begins, as `greedy` a swap.
            taught = tensor(masks).gather(1, targets[:, None])[:, 0].bool()
        own |= ~taught
        actions = torch.where(own, sample(log_probs.detach()), targets)
        self._observations, rewards, dones, _ = self._vec_env.step(actions.cpu().numpy())
        with torch.no_grad():
            next_values = policy.predict_values(tensor(self._observations))[:, 0] * tensor(~dones)
        value_loss = mse_loss(values[:, 0], tensor(rewards) + self._config.gamma * next_values)
        policy.optimizer.zero_grad()
        loss = nll_loss(log_probs[taught], targets[taught]) if taught.any() else 0
        (loss + value_loss).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        policy.optimizer.step()
        return (log_probs.argmax(dim=1) == targets).float().mean().item(), value_loss.item()
