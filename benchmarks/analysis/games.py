"""Reviews of whole games, and each player's losses by phase."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quatorze.agents.lookahead.agent import Lookahead
from quatorze.benchmarks.analysis.moves import MoveReview, review_moves
from quatorze.benchmarks.execution.workers import workers_for
from quatorze.benchmarks.stats.intervals import Interval, Mean
from quatorze.envs.core.game import Game
from quatorze.envs.core.rng import key_for

VERSION = 1  # of reviews as JSON
ALL_PHASES = "all"
MEANING = (
    "Values are chances of winning if the judging policy plays on in every seat. The intervals "
    "cover the sampling of hidden cards, not that policy's own mistakes."
)


class Subject(NamedTuple):
    """A game to review. Games of one `deal` are one sample in an interval."""

    name: str
    game: Game
    players: list[str]
    deal: Hashable


@dataclass(frozen=True)
class GameReview:
    """One game's moves, in the order of play. `policy` is the one that judged them."""

    name: str
    game: str
    players: list[str]
    winner: int | None
    policy: str
    moves: list[MoveReview]

    def worst(self) -> list[MoveReview]:
        """The moves that lost something, the worst first."""
        return sorted((move for move in self.moves if move.loss), key=lambda move: -move.loss)

    def to_dict(self) -> dict[str, Any]:
        worst = [move.number for move in self.worst()]
        return {"version": VERSION, **dataclasses.asdict(self), "worst": worst}


@dataclass(frozen=True)
class PhaseLoss:
    """The chance of winning that a player gives up in one phase, as a mean for each game.

    It adds up the moves' `gain`. The 95% interval is over deals, and None for a single one.
    """

    player: str
    phase: str
    games: int
    decisions: int
    loss: float
    interval: Interval | None


@dataclass(frozen=True)
class Analysis:
    """What `quatorze.analyse` returns: a review of each game, and the players' losses by phase."""

    games: list[GameReview]
    losses: list[PhaseLoss]


def _review(judge: Lookahead, subject: Subject, player: str | None, seed: int) -> GameReview:
    game = subject.game
    search = judge.search_for(game.definition, game.rules)
    seats = [seat for seat, name in enumerate(subject.players) if player in (None, name)]
    moves = list(review_moves(search, game, seats, key_for(seed, subject.name)))
    label = search.policy.label
    return GameReview(subject.name, game.name, subject.players, game.winner, label, moves)


def _reviews(
    judge: Lookahead, subjects: Sequence[Subject], workers: int, *more: Any
) -> Iterator[GameReview]:
    if workers == 1:
        yield from (_review(judge, subject, *more) for subject in subjects)
        return
    with workers_for(workers, None, judge) as pool:
        answers = [pool.submit(_review, subject, *more) for subject in subjects]
        yield from (answer() for answer in answers)


def analyse_games(
    judge: Lookahead,
    subjects: Sequence[Subject],
    player: str | None,
    seed: int,
    workers: int,
    progress: Callable[[int, int], object] | None,
) -> Analysis:
    for subject in subjects:  # so that a policy that cannot play is refused before any work
        judge.check(subject.game.definition, subject.game.rules)
    reviews = []
    for review in _reviews(judge, subjects, min(workers, len(subjects)), player, seed):
        reviews.append(review)
        if progress:
            progress(len(reviews), len(subjects))
    names = [player] if player else sorted({name for one in subjects for name in one.players})
    deals = [subject.deal for subject in subjects]
    return Analysis(reviews, [row for name in names for row in _by_phase(name, reviews, deals)])


def _by_phase(
    player: str, reviews: Sequence[GameReview], deals: Sequence[Hashable]
) -> list[PhaseLoss]:
    """The costliest phase first, and the sum last."""
    seats: Counter[Hashable] = Counter()
    decisions = Counter({ALL_PHASES: 0})
    lost: dict[tuple[str, Hashable], float] = defaultdict(float)
    for review, deal in zip(reviews, deals, strict=True):
        seats.update([deal] * review.players.count(player))
        for move in review.moves:
            if review.players[move.seat] == player and move.alternatives:
                for phase in (move.phase, ALL_PHASES):
                    decisions[phase] += 1
                    lost[phase, deal] += move.gain
    rows = []
    for phase, number in decisions.items():
        by_deal = np.array([lost[phase, deal] / games for deal, games in seats.items()])
        mean = Mean(len(by_deal), float(by_deal.sum()), float(by_deal @ by_deal))
        rows.append(PhaseLoss(player, phase, seats.total(), number, mean.value, mean.interval()))
    return sorted(rows, key=lambda row: (row.phase == ALL_PHASES, -row.loss))
