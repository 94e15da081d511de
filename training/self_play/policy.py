"""Our networks as the policy of sb3-contrib's MaskablePPO."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor

from quatorze.agents.neural.networks import Architecture
from quatorze.envs.core.spec import GameSpec


class CardsPolicy(MaskableActorCriticPolicy):
    """The actor sees only the seat's observation. The critic may also see the hidden cards.

    It works on logits directly: SB3's distribution objects cost as much as these small networks.
    """

    def __init__(
        self, *spaces: Any, spec: GameSpec, architecture: Architecture, **options: Any
    ) -> None:
        self._spec, self._architecture = spec, architecture
        super().__init__(*spaces, **options)

    def _build(self, lr_schedule: Any) -> None:
        self._visible = self._spec.observation.size
        sees_hidden = self.observation_space.shape != (self._visible,)
        self.actor = self._architecture.actor(self._spec)
        self.critic = self._architecture.critic(self._spec, self.actor, sees_hidden)
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def log_probs_and_values(self, observations: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        """The log-probabilities of the actions, and the state values."""
        masks = torch.as_tensor(masks, device=observations.device).bool()
        logits, summary = self.actor(observations[:, : self._visible], masks)
        return logits.log_softmax(dim=1), self.critic(summary, observations)

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.log_probs_and_values(obs, action_masks)
        actions = log_probs.argmax(dim=1) if deterministic else sample(log_probs)
        return actions, values, log_probs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.log_probs_and_values(obs, action_masks)
        entropy = -(probabilities_of(log_probs) * log_probs).sum(dim=1)
        return values, log_probs.gather(1, actions[:, None])[:, 0], entropy

    def predict_values(self, obs: Any) -> Tensor:
        return self.log_probs_and_values(obs, torch.zeros(len(obs), self._spec.num_actions))[1]


def probabilities_of(log_probs: Tensor) -> Tensor:
    return log_probs.softmax(dim=1)  # exp would be slow on the masked actions


def sample(log_probs: Tensor) -> Tensor:
    """Sample an action for each row by inverting its cumulative distribution."""
    cumulative = probabilities_of(log_probs).cumsum(dim=1)
    if not cumulative[:, -1].isfinite().all():
        raise FloatingPointError("the policy's probabilities are not finite")
    # In (0, total], so that an action of zero probability is never chosen
    threshold = (1 - torch.rand(len(cumulative), 1, device=cumulative.device)) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, threshold)[:, 0]
