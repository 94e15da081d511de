"""The exchange by rule of thumb: each card has a worth, and those worth too little are thrown.

A card's worth adds up three ideas: what it does for the ruff and the sequences of its suit, for
the set of its rank, and for winning tricks.
"""

import numpy as np

from quatorze.agents.piquet.weights import (
    ACE,
    BEST_SUIT,
    CHEAP_SETS,
    DEPTH,
    ELDER_DRAW,
    GUARD,
    HIGH_SET,
    LENGTH,
    NEAR_SEQUENCE,
    RANK,
    SEQUENCE,
    SINGLE,
    WINNER,
    YOUNGER_DRAW,
)
from quatorze.agents.search.top_k import UNIT
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, count, lowest, scratch
from quatorze.envs.piquet.scoring import RUN_POINTS, SUIT_VALUE
from quatorze.envs.piquet.state import HAND, SIXES, SUIT, TEN, State
from quatorze.envs.runtime.policy import PolicyState


def _traits() -> np.typing.NDArray[np.float32]:
    """For each holding and each rank in it: in a sequence, near one, a guard, a sure winner."""
    holdings, cards = np.arange(512)[:, None], 1 << np.arange(9)
    points = np.sqrt(RUN_POINTS)
    run = points[holdings] - points[holdings & ~cards]
    hopes = (points[holdings | cards] - points[holdings]).sum(axis=1)
    near = hopes[holdings] - hopes[holdings & ~cards]
    counts = np.bitwise_count(holdings)
    guard = (cards < 128) & (holdings >> 7 == 1) & (counts == 2)
    winner = (holdings | cards - 1) == SUIT
    return np.stack([run, near.clip(0), guard, winner], axis=2).astype(np.float32)


_TRAITS = _traits()


@kernel
def rank_cards(state: State, policy_state: PolicyState, hand: int, ranked: Ints) -> None:
    """The hand's twelve cards as `worth << 6 | card`, the least first."""
    weights = policy_state["parameters"]
    best = 0
    for suit in range(4):
        best = max(best, int(SUIT_VALUE[hand >> 9 * suit & SUIT]))
    for_sets = weights[CHEAP_SETS] if state["trio_points"] < 8 else 1.0
    unsorted, place = scratch(HAND), 0
    for suit in range(4):
        holding = left = hand >> 9 * suit & SUIT
        of_suit = weights[LENGTH] * count(holding)
        of_suit += weights[BEST_SUIT] * max(0.0, 1 - (best - int(SUIT_VALUE[holding])) / 10)
        while left:
            rank = lowest(left)
            left &= left - 1
            traits, alike = _TRAITS[holding, rank], count(hand & SIXES << rank)
            worth = of_suit + weights[SEQUENCE] * traits[0] + weights[NEAR_SEQUENCE] * traits[1]
            worth += weights[GUARD] * traits[2] + weights[WINNER] * traits[3]
            worth += weights[RANK] * rank + weights[ACE] * (rank == 8)
            of_set = weights[SINGLE + alike - 1] * (1 + weights[HIGH_SET] * (rank - TEN))
            worth += for_sets * of_set * (rank >= TEN)
            unsorted[place] = int(worth * UNIT) << 6 | 9 * suit + rank
            place += 1
    for card in range(HAND):  # counting the lesser needs no branch
        lesser = 0
        for other in range(HAND):
            lesser += int(unsorted[other] < unsorted[card])
        ranked[lesser] = unsorted[card]


@inline_kernel
def worth_of_draw(policy_state: PolicyState, elder: bool, drawn: int) -> int:
    """What one more card from the talon is worth, after so many."""
    weights = policy_state["parameters"]
    return int((weights[ELDER_DRAW if elder else YOUNGER_DRAW] + weights[DEPTH] * drawn) * UNIT)


@kernel
def discards(state: State, policy_state: PolicyState, seat: int, least: int, most: int) -> int:
    """The cards that the seat throws."""
    ranked = scratch(HAND)
    rank_cards(state, policy_state, state["hand"][seat], ranked)
    thrown = 0
    for drawn in range(most):
        if drawn >= least and ranked[drawn] >> 6 >= worth_of_draw(
            policy_state, seat == state["elder"], drawn
        ):
            break
        thrown |= bit(ranked[drawn] & 63)
    return thrown
