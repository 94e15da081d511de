"""How far a run has come."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Evaluation(NamedTuple):
    steps: int
    opponent: str
    deals: int
    score: float
    low: float
    high: float


@dataclass
class TrainingState:
    steps: int = 0
    imitated: int = 0
    seconds: float = 0.0
    environment_seconds: float = 0.0
    evaluations: list[Evaluation] = field(default_factory=list)
    pool: dict[int, float] = field(default_factory=dict)

    def best_step(self) -> int:
        """The snapshot with the best mean score in its evaluation; the later of equals."""
        totals: dict[int, float] = {}
        for row in self.evaluations:
            totals[row.steps] = totals.get(row.steps, 0.0) + row.score
        return max(totals, key=lambda steps: (totals[steps], steps))
