"""The results of a match, and what those of a tournament share with them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from quatorze.benchmarks.match.match_stats import MatchStats, Performance
from quatorze.benchmarks.match.schedule import Entry
from quatorze.benchmarks.stats.sprt import SprtRun
from quatorze.envs.runtime.runner_loops import CUT_SHORT, FORFEIT

MAX_DEALS = 10**9
VERSION = 1  # of results as JSON


def unplayed_games(games: int, forfeited: int, cut_short: int) -> list[str]:
    """A caveat for each kind of game that was not played out."""
    counts = {
        "forfeited, and count as losses for the agent at fault": forfeited,
        "cut short at the limit on turns, and are shared evenly": cut_short,
    }
    return [f"{n:,} of {games:,} games were {how}." for how, n in counts.items() if n]


@dataclass(frozen=True)
class Result:
    """The fields that matches, tournaments and tuning share."""

    game: str
    rules: dict[str, Any]
    seed: int
    deals: int
    games: int
    forfeited: int  # games, whoever forfeited them
    faults: list[dict[str, Any]]
    duplicate_gain: float | None
    games_saved: int | None
    duplicate: bool
    caveats: list[str]  # whatever a reader must know before citing these figures

    @staticmethod
    def fields_from(
        stats: MatchStats, gain: float | None, entries: Sequence[Entry]
    ) -> dict[str, Any]:
        games, forfeited = int(stats.endings.sum()), int(stats.endings[:, FORFEIT:].sum())
        caveats = unplayed_games(games, forfeited, int(stats.endings[:, CUT_SHORT].sum()))
        return {
            "game": stats.schedule.spec.name,
            "rules": stats.schedule.rules.changed(),
            "seed": stats.schedule.seed,
            "deals": stats.deals,
            "games": games,
            "forfeited": forfeited,
            "faults": stats.faults(),
            "duplicate_gain": gain,
            "games_saved": None if gain is None else round(games * (gain - 1)),
            "duplicate": stats.schedule.duplicate,
            "caveats": caveats + [caveat for entry in entries for caveat in entry.caveats],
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
    def of(cls, stats: MatchStats, entries: Sequence[Entry], sprt: SprtRun | None) -> "MatchResult":
        labels = [entry.label for entry in entries]
        first, *others = (stats.performance(side, label) for side, label in enumerate(labels))
        fields = vars(first) | cls.fields_from(stats, stats.duplicate_gain([0]), entries)
        agents = [labels[side] for side in stats.line_ups[0].sides]
        test = None
        if sprt:
            test = sprt.to_dict() | {
                key: fields[key] for key in ("forfeited", "cut_short", "caveats")
            }
            if test["forfeited"] + test["cut_short"] == fields["games"]:
                test["accepted"] = None  # no game says anything of strength
        return cls(**fields, agents=agents, opponents=others, sprt=test)
