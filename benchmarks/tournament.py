"""The round robin: every two agents play a duplicate match, all on the same deals."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from quatorze.agents.intervals import Tally
from quatorze.agents.match import Dealer, Entrant, Progress
from quatorze.envs.errors import InputError, whole_number
from quatorze.envs.room import policy_of

VERSION = 1
RESULTS = "results.json"
MAX_AGENTS = 64
MAX_DEALS = 10**7


@dataclass(frozen=True)
class Score:
    """A mean score with its 95% interval; over the whole field if `against` is None."""

    agent: str
    against: str | None
    games: int
    score: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class TournamentResult:
    game: str
    rules: dict[str, Any]
    seed: int
    deals: int
    standings: list[Score]  # best first
    pairings: list[Score]

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, **dataclasses.asdict(self)}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


def line_ups(seats: int) -> list[list[int]]:
    """How two agents, 0 and 1, share a table so that neither is favoured."""
    alternating = [seat % 2 for seat in range(seats)]
    return [alternating] if seats % 2 == 0 else [alternating, [1 - who for who in alternating]]


def tournament_deals(agents: int, seats: int, deals: int) -> int:
    """How many deals `progress` will be told of."""
    return agents * (agents - 1) // 2 * len(line_ups(seats)) * deals


def round_robin(
    dealer: Dealer,
    entrants: Sequence[Entrant],
    deals: int,
    workers: int = 1,
    progress: Progress | None = None,
) -> TournamentResult:
    """An agent's score is its seats' mean, so an even share is one over the number of players."""
    whole_number("the number of agents", len(entrants), 2, MAX_AGENTS)
    deals, seats = whole_number("deals", deals, 1, MAX_DEALS), dealer.rules.seats
    for label, times in Counter(entrant.label for entrant in entrants).items():
        if times > 1:
            raise InputError(f"two agents are called {label!r}: label them, as in greedy:label=A")
    for entrant in entrants:  # a misspelt agent must not cost the matches before its own
        policy_of(entrant.make(), dealer.definition, dealer.rules)

    games = deals * seats * len(line_ups(seats))
    overall, pairings = np.zeros((len(entrants), deals)), []
    for pair in combinations(range(len(entrants)), 2):
        scores = _pairing(dealer, [entrants[who] for who in pair], deals, workers, progress)
        for side, who in enumerate(pair):
            overall[who] += scores[side] / (len(entrants) - 1)
            against = entrants[pair[1 - side]].label
            pairings.append(_score(entrants[who].label, against, games, scores[side]))
    # All pairings share the deals, so a deal with all its games is one sample here too.
    standings = [
        _score(entrant.label, None, games * (len(entrants) - 1), scores)
        for entrant, scores in zip(entrants, overall, strict=True)
    ]
    standings.sort(key=lambda row: -row.score)
    name, rules = dealer.definition.name, dealer.rules.changed()
    return TournamentResult(name, rules, dealer.seed, deals, standings, pairings)


def _pairing(
    dealer: Dealer, pair: Sequence[Entrant], deals: int, workers: int, progress: Progress | None
) -> Any:
    """For each of the two agents, its score on each deal."""
    tables = line_ups(dealer.rules.seats)
    scores = np.zeros((2, deals))
    for table in tables:
        done = 0
        for played in dealer.chunks([pair[who] for who in table], deals, workers):
            part = slice(done, done := done + len(played.winners))
            for side in (0, 1):
                places = [place for place, who in enumerate(table) if who == side]
                scores[side, part] += played.scores(places) / len(tables)
            if progress:
                progress(len(played.winners))
    return scores


def _score(agent: str, against: str | None, games: int, by_deal: Any) -> Score:
    tally = Tally()
    tally.add(by_deal)
    return Score(agent, against, games, tally.mean, tally.score_interval())
