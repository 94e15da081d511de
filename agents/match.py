"""The duplicate match: every deal is played once from every seat."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from quatorze.agents.dealer import Dealer, MatchRoom, Played
from quatorze.agents.ledger import BLOCK, Ledger, LineUp, Performance
from quatorze.envs.errors import InputError, whole_number
from quatorze.envs.room_loops import FORFEIT

__all__ = ["MAX_DEALS", "Dealer", "Entrant", "MatchResult", "Result", "fill_table", "play_match"]

MAX_DEALS = 10**9
VERSION = 1  # of results as JSON
_CHUNK = 500

T = TypeVar("T")


class Entrant(NamedTuple):
    """An agent's label, and how to make it in any process."""

    label: str
    make: Callable[[], Any]


@dataclass(frozen=True)
class Result:
    """What matches and tournaments both tell."""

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
    def fields_from(ledger: Ledger, gain: float | None) -> dict[str, Any]:
        games = int(ledger.endings.sum())
        return {
            "game": ledger.dealer.definition.name,
            "rules": ledger.dealer.rules.changed(),
            "seed": ledger.dealer.seed,
            "deals": ledger.deals,
            "games": games,
            "forfeited": int(ledger.endings[:, FORFEIT:].sum()),
            "faults": ledger.faults(),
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
    def of(cls, ledger: Ledger, labels: Sequence[str], **more: Any) -> "MatchResult":
        first, *others = (ledger.performance(side, label) for side, label in enumerate(labels))
        fields = vars(first) | cls.fields_from(ledger, ledger.duplicate_gain([0]))
        agents = [labels[side] for side in ledger.line_ups[0].sides]
        return cls(**fields, agents=agents, opponents=others, **more)


def fill_table(entrants: Sequence[T], seats: int) -> list[T]:
    """The line-up for a match: the last agent takes any seats that are left."""
    if not 2 <= len(entrants) <= seats:
        most = "2" if seats == 2 else f"2 to {seats}"
        raise InputError(f"a match at this table takes {most} agents, not {len(entrants)}")
    return [*entrants, *[entrants[-1]] * (seats - len(entrants))]


def play_match(dealer: Dealer, entrants: Sequence[Entrant], deals: int) -> MatchResult:
    """A match in this process, as training plays them: an agent's error is raised."""
    deals = whole_number("deals", deals, 1, MAX_DEALS)
    sides = tuple(fill_table(range(len(entrants)), dealer.rules.seats))
    labels = [entrant.label for entrant in entrants]
    ledger = Ledger(dealer, [LineUp(tuple(labels[side] for side in sides), sides)])
    room = MatchRoom(dealer, [entrants[side].make() for side in sides], min(deals, _CHUNK))
    for block in range(0, deals, BLOCK):
        firsts = range(block, min(block + BLOCK, deals), _CHUNK)
        ledger.add(0, Played.joined([room.play(at, min(_CHUNK, deals - at)) for at in firsts]))
    return MatchResult.of(ledger, labels)
