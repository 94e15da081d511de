"""How far a run has come."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Evaluation(NamedTuple):
    """A snapshot's score against one opponent, with its 95% interval from `low` to `high`."""

    steps: int
    opponent: str
    deals: int
    score: float
    low: float
    high: float


class TrainingProgress(NamedTuple):
    """What `progress` receives after each update. The counts include the warm start's steps."""

    done: int
    total: int
    steps_per_second: float
    latest: Evaluation | None


@dataclass
class TrainingState:
    """What a checkpoint stores besides tensors. The fields' names are part of its format."""

    steps: int = 0
    imitated: int = 0  # steps of the warm start
    seconds: float = 0.0
    environment_seconds: float = 0.0
    evaluations: list[Evaluation] = field(default_factory=list)
    pool: dict[int, float] = field(default_factory=dict)  # the learner's score, by snapshot step

    def best_step(self) -> int:
        """The step of the snapshot with the best mean evaluation. The later one wins a tie."""
        totals: dict[int, float] = {}
        for row in self.evaluations:
            totals[row.steps] = totals.get(row.steps, 0.0) + row.score
        return max(totals, key=lambda steps: (totals[steps], steps))
