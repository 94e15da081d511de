"""The heuristic exchange: give each card a value, and discard those worth less than a draw.

A card's value is the sum of what it does for the ruff and sequences, for sets, and for tricks.
"""

import numpy as np

from quatorze.agents.piquet.parameters import SLOT
from quatorze.agents.search.top_k import UNIT
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, count, lowest, scratch
from quatorze.envs.piquet.scoring import RUN_POINTS, SUIT_VALUE
from quatorze.envs.piquet.state import HAND, SIXES, SUIT, TEN, State
from quatorze.envs.runtime.policy import PolicyState


def _features() -> np.typing.NDArray[np.float32]:
    """By suit holding and rank: the card's part in a sequence, in a near one, guard, winner."""
    holdings, cards = np.arange(512)[:, None], 1 << np.arange(9)
    points = np.sqrt(RUN_POINTS)
    run = points[holdings] - points[holdings & ~cards]
    one_card_gains = (points[holdings | cards] - points[holdings]).sum(axis=1)
    near = one_card_gains[holdings] - one_card_gains[holdings & ~cards]
    counts = np.bitwise_count(holdings)
    guard = (cards < 128) & (holdings >> 7 == 1) & (counts == 2)
    winner = (holdings | cards - 1) == SUIT
    return np.stack([run, near.clip(0), guard, winner], axis=2).astype(np.float32)


_FEATURES = _features()
_ABOVE_ALL = 1 << 62


@kernel
def rank_cards(state: State, policy_state: PolicyState, hand: int, ranked: Ints) -> None:
    """Fill `ranked` with the hand's cards as `value << 6 | card`, lowest value first."""
    weights = policy_state["parameters"]
    best = 0
    for suit in range(4):
        best = max(best, int(SUIT_VALUE[hand >> 9 * suit & SUIT]))
    for_sets = weights[SLOT.cheap_sets] if state["trio_points"] < 8 else 1.0
    unsorted, place = scratch(HAND), 0
    for suit in range(4):
        holding = left = hand >> 9 * suit & SUIT
        of_suit = weights[SLOT.length] * count(holding)
        of_suit += weights[SLOT.best_suit] * max(0.0, 1 - (best - int(SUIT_VALUE[holding])) / 10)
        while left:
            rank = lowest(left)
            left &= left - 1
            features, set_size = _FEATURES[holding, rank], count(hand & SIXES << rank)
            value = of_suit + weights[SLOT.sequence] * features[0]
            value += weights[SLOT.near_sequence] * features[1]
            value += weights[SLOT.guard] * features[2] + weights[SLOT.winner] * features[3]
            value += weights[SLOT.rank] * rank + weights[SLOT.ace] * (rank == 8)
            of_set = weights[SLOT.single + set_size - 1]
            of_set *= 1 + weights[SLOT.high_set] * (rank - TEN)
            value += for_sets * of_set * (rank >= TEN)
            unsorted[place] = int(value * UNIT) << 6 | 9 * suit + rank
            place += 1
    for spare in range(place, HAND):  # a mini hand is padded, so that the loops below can unroll
        unsorted[spare] = _ABOVE_ALL + spare
    for card in range(HAND):  # sorting by counting smaller items needs no branch
        lesser = 0
        for other in range(HAND):
            lesser += int(unsorted[other] < unsorted[card])
        ranked[lesser] = unsorted[card]


@inline_kernel
def value_of_draw(policy_state: PolicyState, elder: bool, drawn: int) -> int:
    """The value of one more card from the talon, when `drawn` have been taken."""
    weights = policy_state["parameters"]
    first = weights[SLOT.elder_draw if elder else SLOT.younger_draw]
    return int((first + weights[SLOT.depth] * drawn) * UNIT)


@kernel
def choose_discards(
    state: State, policy_state: PolicyState, seat: int, least: int, most: int
) -> int:
    """The seat's discards: from `least` to `most` of its cards of lowest value."""
    ranked = scratch(HAND)
    rank_cards(state, policy_state, state["hand"][seat], ranked)
    discards = 0
    for drawn in range(most):
        threshold = value_of_draw(policy_state, seat == state["elder"], drawn)
        if drawn >= least and ranked[drawn] >> 6 >= threshold:
            break
        discards |= bit(ranked[drawn] & 63)
    return discards
