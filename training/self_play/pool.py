"""The learner's own past: a pool of snapshots, met most often where it does worst."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_MEMORY = 1000  # games against a snapshot after which older ones weigh about a third as much


@dataclass
class Pool:
    even: float  # the score of one seat among equals
    scores: dict[int, float] = field(default_factory=dict)  # by the step of each snapshot

    def add(self, step: int) -> None:
        self.scores[step] = self.even

    def weights(self) -> NDArray[np.float64]:
        """Each snapshot's chance of being met. It falls with the square of the learner's edge."""
        edge = (np.array(list(self.scores.values())) - self.even) / (1 - self.even)
        weights = np.maximum(1 - 2 * edge, 0.1) ** 2
        return weights / weights.sum()

    def draw(self, random: np.random.Generator) -> int:
        return int(random.choice(list(self.scores), p=self.weights()))

    def report(self, step: int, score: float, games: int) -> None:
        """The learner's mean score in so many more games against this snapshot."""
        self.scores[step] += (score - self.scores[step]) * games / (games + _MEMORY)
