"""What a loss is given."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from quatorze.training.algorithms.policy import SelfPlayPolicy
from quatorze.training.rollouts.buffer import RolloutBuffer


class Minibatch:
    """Samples, with what the network now says of them. Each attribute is a tensor with a row each.

    Attributes:
        observations, masks, actions: The decisions.
        log_probs: The log-probability of every action. Those of illegal actions are about -1e8.
        values: The critic's values.
        advantages: Generalised advantage estimates, scaled to a mean of 0 and a deviation of 1.
        returns: The targets of the values.
    """

    def __init__(
        self, policy: SelfPlayPolicy, buffer: RolloutBuffer, rows: NDArray[np.int64]
    ) -> None:
        self._policy, self._buffer, self._rows = policy, buffer, rows
        inputs = [self._stored(name) for name in ("observations", "masks", "hidden")]
        self.observations, self.masks = inputs[:2]
        self.log_probs, self.values, self.summary = policy(*inputs)
        self.actions, self.returns = self._stored("actions"), self._stored("returns")
        advantages = buffer.take("returns", rows) - buffer.take("values", rows)
        if len(rows) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        self.advantages = policy.tensor(advantages)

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
