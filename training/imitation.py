"""The warm start: before it plays to win, the actor learns to move as a fixed agent does."""

from typing import Any

import numpy as np
import torch

from quatorze.envs.chance import lane_keys
from quatorze.envs.errors import InputError
from quatorze.envs.one_seat import OneSeat
from quatorze.envs.policy import MIND
from quatorze.envs.room import name_of, policy_of
from quatorze.envs.settings import Settings
from quatorze.training.config import Config
from quatorze.training.policy import CardsPolicy, draw

_OWN_MOVES = 0.25  # how often the pupil's action is played, so that it learns to mend its errors


class Lessons:
    def __init__(self, config: Config, teacher: Any, seed: int) -> None:
        settings = Settings(config.game, config.reward, "raise", config.rules)
        compiled = policy_of(teacher, settings.definition, settings.rules)
        if not (compiled or hasattr(teacher, "act")):
            raise InputError(
                f"warm_start needs a built-in or an agent with act(), not {name_of(teacher)}"
            )
        self._config, self._teacher, self._minds = config, teacher, None
        if compiled:
            self._minds = np.zeros(config.lanes, MIND)
            self._minds[:] = compiled.mind()
            self._minds["luck"] = lane_keys(seed, config.lanes)
        opponents = [teacher] * (settings.rules.seats - 1)
        self._one = OneSeat(
            settings, config.lanes, opponents, reveal=config.critic_sees_state, skip_forced=True
        )
        self._outcome = self._one.reset(seed)

    def _advice(self) -> Any:
        if self._minds is not None:
            return self._one.room.advice(self._minds)
        visible = self._outcome.observations[:, : self._one.definition.observation.size]
        return self._teacher.act(visible, self._outcome.masks.view(np.bool_))

    def teach(self, policy: CardsPolicy, learning_rate: float) -> dict[str, float]:
        """One rollout's worth of steps, each on fresh positions."""
        for group in policy.optimizer.param_groups:
            group["lr"] = learning_rate
        agreement = 0.0
        for _ in range(self._config.rollout):
            advice = torch.as_tensor(self._advice(), device=policy.device).long()
            observations = torch.as_tensor(self._outcome.observations, device=policy.device)
            log_odds = policy.judge(observations, self._outcome.masks)[0]
            policy.optimizer.zero_grad()
            torch.nn.functional.nll_loss(log_odds, advice).backward()
            torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
            policy.optimizer.step()
            agreement += (log_odds.argmax(dim=1) == advice).float().mean().item()
            own = torch.rand(len(advice), device=policy.device) < _OWN_MOVES
            actions = torch.where(own, draw(log_odds.detach()), advice)
            self._outcome = self._one.step_and_restart(actions.cpu().numpy())[0]
        return {"warm_start/agreement": agreement / self._config.rollout}
