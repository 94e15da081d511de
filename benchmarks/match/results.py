"""The results of a match, and what those of a tournament share with them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from quatorze.benchmarks.match.match_stats import MatchStats, Performance
from quatorze.envs.runtime.runner_loops import FORFEIT

MAX_DEALS = 10**9
VERSION = 1  # of results as JSON


@dataclass(frozen=True)
class Result:
    """The fields that matches and tournaments share."""

    game: str
    rules: dict[str, Any]
    seed: int
    deals: int
    games: int
    forfeited: int  # games, whoever forfeited them
    faults: list[dict[str, Any]]
    duplicate_gain: float | None
    games_saved: int | None

    @staticmethod
    def fields_from(stats: MatchStats, gain: float | None) -> dict[str, Any]:
        games = int(stats.endings.sum())
        return {
            "game": stats.schedule.spec.name,
            "rules": stats.schedule.rules.changed(),
            "seed": stats.schedule.seed,
            "deals": stats.deals,
            "games": games,
            "forfeited": int(stats.endings[:, FORFEIT:].sum()),
            "faults": stats.faults(),
            "duplicate_gain": gain,
            "games_saved": None if gain is None else round(games * (gain - 1)),
        }

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, **dataclasses.asdict(self)}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


@dataclass(frozen=True)
class MatchResult(Result, Performance):
    """The first agent's performance; `opponents` holds the others'."""

    agents: list[str]  # by place
    opponents: list[Performance]
    sprt: dict[str, Any] | None = None

    @classmethod
    def of(cls, stats: MatchStats, labels: Sequence[str], **more: Any) -> "MatchResult":
        first, *others = (stats.performance(side, label) for side, label in enumerate(labels))
        fields = vars(first) | cls.fields_from(stats, stats.duplicate_gain([0]))
        agents = [labels[side] for side in stats.line_ups[0].sides]
        return cls(**fields, agents=agents, opponents=others, **more)
