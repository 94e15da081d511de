"""Each move's loss against the best one that the search finds. Values are in score."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

import numpy as np

from quatorze.agents.lookahead.review import Appraisal, appraise, whereabouts
from quatorze.agents.lookahead.search import Search
from quatorze.benchmarks.stats.intervals import PSEUDO_DEALS, Interval, Mean, Variance, half_width
from quatorze.envs.core.game import Game, View
from quatorze.envs.core.rng import key_for
from quatorze.envs.jit.arrays import Floats

_SECOND_LOOK = 2  # times as many worlds, for the two moves that are compared afresh


@dataclass(frozen=True)
class Alternative:
    """A candidate move, with the policy's probability and the mover's chance of winning."""

    move: str
    probability: float
    value: float
    interval: Interval


@dataclass(frozen=True)
class MoveReview:
    """One move. A forced one has no value, alternatives or hidden cards.

    Attributes:
        number: Its place among the game's moves, from 1.
        best: The move itself, unless two independent sets of worlds both favour another.
        loss: The chance of winning that it gave up against `best`. It is never negative.
        interval: The 95% interval of the loss.
        gain: What the search's choice gains over it on fresh worlds. It can be negative, and so
            adds up without the bias that `loss` has.
        value: The mover's chance of winning after it.
        alternatives: The candidates, the search's choice first.
        hidden: For each place that the mover could not see, each card's chance of being there.
    """

    number: int
    seat: int
    phase: str
    move: str
    best: str
    loss: float = 0.0
    interval: Interval = (0.0, 0.0)
    gain: float = 0.0
    value: float | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    hidden: dict[str, dict[str, float]] = field(default_factory=dict)


def alternatives(appraisal: Appraisal) -> list[Alternative]:
    weights, found = appraisal.outcomes.weights, []
    worlds = _effective(weights)
    for (move, probability), scores in zip(
        appraisal.probabilities.items(), appraisal.outcomes.scores, strict=True
    ):
        mean = Mean(worlds, worlds * float(scores @ weights), worlds * float(scores**2 @ weights))
        interval = mean.score_interval() if worlds >= 2 else (0.0, 1.0)
        found.append(Alternative(move, probability, min(mean.value, 1.0), interval))
    return found


def _effective(weights: Floats) -> float:
    """The number of equally weighted worlds that these are worth."""
    return float(1 / (weights @ weights))


def review_move(search: Search, view: View, move: str, number: int, seed: int) -> MoveReview:
    """The first worlds pick the move's strongest rival, and fresh ones measure the difference.

    Measured on the worlds that picked it, the best of many moves would look better than it is.
    """
    names = number, view.seat, str(view.phase), move
    if len(view.legal_moves()) == 1:
        return MoveReview(*names, best=move)
    rng = np.random.default_rng(key_for(seed, "review", number) % 2**64)
    appraisal = appraise(search, view, move, rng)
    first, second, *_ = appraisal.probabilities
    rival = second if first == move else first
    fresh = search.roll_out(view, [move, rival], search.belief(view, rng, _SECOND_LOOK), rng)
    (difference,), (variance,) = fresh.mean(np.diff(fresh.scores, axis=0))
    # Pseudo-worlds won by each move keep the interval open when no rollout told them apart.
    worlds = _effective(fresh.weights)
    half = half_width([Variance(variance + 2 * PSEUDO_DEALS / worlds**2, max(worlds - 1, 1))])
    gain = float(difference) if first != move else 0.0
    loss = max(gain, 0.0)
    return MoveReview(
        *names,
        best=rival if loss else move,
        loss=loss,
        interval=(
            min(loss, max(0.0, float(difference - half))),
            float(np.clip(difference + half, 0, 1)),
        ),
        gain=gain,
        value=min(float(fresh.scores[0] @ fresh.weights), 1.0),
        alternatives=alternatives(appraisal),
        hidden=whereabouts(view, appraisal.belief),
    )


def review_moves(
    search: Search, game: Game, seats: Container[int], seed: int
) -> Iterator[MoveReview]:
    """The moves of these seats, each from the view that the seat had."""
    spell = game.definition.notation.spell
    moves = enumerate(game._log.moves[1:], 1)
    for (number, actions), before in zip(moves, game._replayed(), strict=False):
        if before.to_move in seats:
            yield review_move(search, before.view(), spell(actions), number, seed)
