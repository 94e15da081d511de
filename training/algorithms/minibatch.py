"""What a loss is given."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from quatorze.training.algorithms.policy import SelfPlayPolicy
from quatorze.training.rollouts.buffer import RolloutBuffer

_FLOOR = 0.1  # in standard deviations; it bounds the weights


class Minibatch:
    """Samples, with what the network now says of them. Each attribute is a tensor with a row each.

    Attributes:
        observations, masks, actions: The decisions.
        log_probs: The log-probability of every action. Those of illegal actions are about -1e8.
        values: The critic's values.
        advantages: Generalised advantage estimates, standardised over the rollout.
        returns: The targets of the values.
    """

    def __init__(
        self,
        policy: SelfPlayPolicy,
        buffer: RolloutBuffer,
        rows: NDArray[np.int64],
        weights: NDArray[np.float32],
    ) -> None:
        self._policy, self._buffer, self._rows = policy, buffer, rows
        inputs = [self._stored(name) for name in ("observations", "masks", "hidden")]
        self.observations, self.masks = inputs[:2]
        log_probs, values, _ = policy(*inputs)
        # Weighing the gradients, and not the loss, lets any loss take plain means.
        self.log_probs = _weighed(log_probs, policy.tensor(weights[:, None]))
        self.values = _weighed(values, policy.tensor(weights))
        self.actions, self.returns = self._stored("actions"), self._stored("returns")
        self.advantages = self._stored("advantages")

    def _stored(self, name: str) -> Tensor:
        return self._policy.tensor(self._buffer.take(name, self._rows))

    @cached_property
    def old_log_probs(self) -> Tensor:
        """`log_probs` when the decisions were made."""
        return self._stored("log_probs")

    @cached_property
    def old_values(self) -> Tensor:
        """`values` when the decisions were made."""
        return self._stored("values")

    @cached_property
    def log_prob(self) -> Tensor:
        """The log-probability of the action that was taken."""
        return self.log_probs.gather(1, self.actions[:, None])[:, 0]

    @cached_property
    def ratio(self) -> Tensor:
        """That action's probability, over its probability when it was taken."""
        return (self.log_prob - self._stored("log_prob")).exp()

    @cached_property
    def probs(self) -> Tensor:
        """The probability of every action."""
        return self.log_probs.softmax(dim=1)  # exp would be slow on the illegal actions

    @cached_property
    def entropy(self) -> Tensor:
        return -(self.probs * self.log_probs).sum(dim=1)


def _weighed(output: Tensor, weights: Tensor) -> Tensor:
    if output.requires_grad:
        output.register_hook(lambda gradient: gradient * weights)
    return output


def importance_sample(
    advantages: NDArray[np.float32], share: float, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """About this share of the samples, in a random order, and weights that undo the choice.

    A sample's gradient is in proportion to its advantage, so most carry almost none: in a game that
    is already decided, no move matters. Each is kept with a probability that grows with its size.
    """
    sizes = np.abs(advantages) + np.float32(_FLOOR)
    chances = np.ones_like(sizes)
    if share < 1:
        chances = sizes * np.float32(share / sizes.mean())
        for _ in range(3):  # what is cut off at 1 goes to the others
            chances = np.minimum(chances * np.float32(share / np.minimum(chances, 1).mean()), 1)
    kept = rng.permutation(np.flatnonzero(rng.random(len(sizes)) < chances))
    return kept, chances.mean() / chances[kept]
