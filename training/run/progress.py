"""How far a run has come."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Evaluation(NamedTuple):
    """A snapshot's score against one opponent, with its 95% interval from `low` to `high`."""

    steps: int
    opponent: str
    deals: int
    score: float
    low: float
    high: float


class Exploitability(NamedTuple):
    """A snapshot's exact exploitability, in reward: as drawn, and by its likeliest action."""

    steps: int
    drawn: float
    likeliest: float


class TrainingProgress(NamedTuple):
    """What `progress` receives after each update.

    Attributes:
        done: The steps so far, with those of a warm start.
        total: The steps that were asked for, with those of a warm start.
        steps_per_second: The mean speed since the run began or resumed.
        latest: The newest evaluation against the first evaluation opponent, if there is one.
    """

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
    # For each evaluation, its games that were cut short; None if an older release made it
    cut_short: list[int | None] = field(default_factory=list)
    exploitability: list[Exploitability] = field(default_factory=list)

    def rows(self) -> Iterator[dict[str, Any]]:
        """The evaluations, as their table has them."""
        exact = {row.steps: row for row in self.exploitability}
        for row, cut_short in zip(self.evaluations, self.cut_short, strict=True):
            found = exact.get(row.steps)
            yield row._asdict() | {
                "cut_short": cut_short,
                "exploitability": found and found.drawn,
                "exploitability_likeliest": found and found.likeliest,
            }

    def check(self) -> None:
        """Raise ValueError if the fields disagree."""
        evaluated = {row.steps for row in self.evaluations}
        if evaluated != self.pool.keys() or len(self.cut_short) != len(self.evaluations):
            raise ValueError("its evaluations and its pool disagree")
        if max(evaluated, default=0) > self.steps or (self.steps and not evaluated):
            raise ValueError("its evaluations and its steps disagree")
        if self.imitated < 0 or not all(0 <= score <= 1 for score in self.pool.values()):
            raise ValueError("it has numbers out of range")

    def caveats(self, seats: int) -> list[str]:
        """What a reader must know before citing the evaluations."""
        counts: dict[str, list[tuple[int, int]]] = {}
        for row, cut_short in zip(self.evaluations, self.cut_short, strict=True):
            counts.setdefault(row.opponent, []).append((cut_short or 0, row.deals * seats))
        return [
            f"{affected} of {len(rows)} evaluations against {opponent} had games cut short at the "
            f"limit on turns, which are shared evenly: {rows[-1][0]:,} of {rows[-1][1]:,} games "
            "in the last."
            for opponent, rows in counts.items()
            if (affected := sum(cut_short > 0 for cut_short, _ in rows))
        ]

    def best_step(self) -> int:
        """The step of the snapshot with the best mean evaluation. The later one wins a tie."""
        totals: dict[int, float] = {}
        for row in self.evaluations:
            totals[row.steps] = totals.get(row.steps, 0.0) + row.score
        return max(totals, key=lambda steps: (totals[steps], steps))
