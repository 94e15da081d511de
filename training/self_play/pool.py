"""The opponent pool: past snapshots, weighted toward those that the learner finds hardest."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.neural.agent import NetworkAgent

_MEMORY = 1000  # the time constant of a score's moving average, in games


@dataclass
class Pool:
    even: float  # the expected score among equal players
    scores: dict[int, float] = field(default_factory=dict)  # the learner's, by snapshot step

    def add(self, step: int) -> None:
        self.scores[step] = self.even

    def weights(self) -> NDArray[np.float64]:
        """Each snapshot's probability, which falls as the learner's edge over it grows."""
        edge = (np.array(list(self.scores.values())) - self.even) / (1 - self.even)
        weights = np.maximum(1 - 2 * edge, 0.1) ** 2
        return weights / weights.sum()

    def sample(self, rng: np.random.Generator) -> int:
        return int(rng.choice(list(self.scores), p=self.weights()))

    def update(self, step: int, score: float, games: int) -> None:
        """Take in the learner's mean `score` over `games` new games against a snapshot."""
        self.scores[step] += (score - self.scores[step]) * games / (games + _MEMORY)


class PoolOpponent(NetworkAgent):
    """Samples from whichever snapshot is its `policy`. It times its own moves."""

    policy: NetworkAgent
    seconds = 0.0

    def __init__(self, history: int) -> None:
        super().__init__(deterministic=False)
        self.history = history

    def logits(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> NDArray[Any]:
        start = time.perf_counter()
        logits = self.policy.logits(observations, masks)
        self.seconds += time.perf_counter() - start
        return logits
