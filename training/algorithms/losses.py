"""The built-in algorithms."""

import torch
from torch import Tensor

from quatorze.training.algorithms.base import SelfPlayAlgorithm
from quatorze.training.algorithms.minibatch import Minibatch


class PPO(SelfPlayAlgorithm):
    """Proximal policy optimisation (Schulman et al., 2017). Override `loss` or one of its terms."""

    def loss(self, batch: Minibatch) -> Tensor:
        """The number that one step of the optimiser lowers."""
        policy, value, entropy = (
            self.policy_loss(batch),
            self.value_loss(batch),
            batch.entropy.mean(),
        )
        self.record("policy_gradient_loss", policy)
        self.record("value_loss", value)
        self.record("entropy_loss", -entropy.detach())
        return policy + self.vf_coef * value - self.ent_coef * entropy

    def policy_loss(self, batch: Minibatch) -> Tensor:
        """The clipped surrogate objective, negated."""
        clip, ratio = self.config.clip, batch.ratio
        clipped = ratio.clamp(1 - clip, 1 + clip)
        with torch.no_grad():
            self.record("approx_kl", ratio - 1 - ratio.log())
            self.record("clip_fraction", ratio != clipped)
        return -torch.min(ratio * batch.advantages, clipped * batch.advantages).mean()

    def value_loss(self, batch: Minibatch) -> Tensor:
        """The critic's mean squared error."""
        return torch.nn.functional.mse_loss(batch.values, batch.returns)


class MMD(PPO):
    """Magnetic mirror descent (Sokota et al., 2023), in the deep form of Rudolph et al. (2025).

    The magnet is the uniform policy, so the pull towards it is the entropy bonus. A reverse KL
    divergence from the rollout's policy is the proximal term.

    Attributes:
        kl_coef: An option: the weight of that divergence.
    """

    kl_coef = 0.05

    def loss(self, batch: Minibatch) -> Tensor:
        divergence = (batch.probs * (batch.log_probs - batch.old_log_probs)).sum(dim=1).mean()
        self.record("reverse_kl", divergence)
        return super().loss(batch) + self.kl_coef * divergence
