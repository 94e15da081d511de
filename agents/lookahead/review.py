"""What the search makes of a position, for a person to read."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from quatorze.agents.lookahead.belief import Belief
from quatorze.agents.lookahead.search import Outcomes, Search
from quatorze.envs.core.game import View


class Appraisal(NamedTuple):
    """The candidates, the search's choice first, with their rollouts in the same order."""

    probabilities: dict[str, float]
    outcomes: Outcomes
    belief: Belief


def appraise(search: Search, view: View, move: str, rng: np.random.Generator) -> Appraisal:
    """Roll out the search's candidates, with this move among them."""
    candidates = search.candidates(view, rng, also=move)
    belief, moves = search.belief(view, rng), list(candidates)
    outcomes = search.roll_out(view, moves, belief, rng)
    order = np.argsort(-search.gains(list(candidates.values()), outcomes), kind="stable")
    ranked = outcomes._replace(scores=outcomes.scores[order], margins=outcomes.margins[order])
    return Appraisal({moves[row]: candidates[moves[row]] for row in order}, ranked, belief)


def whereabouts(view: View, belief: Belief) -> dict[str, dict[str, float]]:
    """For each hidden place, the probability that it holds each card, the likeliest first."""
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for state, weight in zip(belief.worlds.states, belief.weights.tolist(), strict=True):
        for place, cards in view.definition.hidden_places(state, view.seat).items():
            places[place].update(dict.fromkeys(cards, weight))
    return {
        place: {card: min(1.0, chance) for card, chance in cards.most_common()}
        for place, cards in places.items()
        if cards
    }
