"""Outs: the draws with which a hand can go out. A set of outs has a bit for each rank."""

import numpy as np

from quatorze.agents.le14.queries import if_swaps_allowed, one_of_each
from quatorze.agents.le14.solver.one_swap import one_swap_outs
from quatorze.agents.le14.solver.positions import (
    MUST_DISCARD,
    PAIRS_OFFERED,
    SUMS_OFFERED,
    SWAPS,
    budget_of,
    goes_out,
)
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import count, lowest, without_lowest
from quatorze.envs.le14.combinations import ONE, allowed, cards_in, singles
from quatorze.envs.le14.state import State

_EVERY_RANK = (1 << 14) - 2
# For seven ranks' bits, a heap with all four bits set for each of those ranks
_SPREAD = (np.arange(128)[:, None] >> np.arange(7) & 1) @ (15 << 4 * np.arange(7, dtype=np.int64))


@kernel
def sure_outs(work: Ints, hand: int) -> int:
    """Some of `solved_outs`, found without a search: those that the solver's first swap reaches."""
    pairs, sums = work[PAIRS_OFFERED], work[SUMS_OFFERED]
    # A draw adds at most six pairs to take, and one to give for each card held.
    swaps = count(singles(hand) & pairs) + count(allowed(hand, 2) & sums) + 6 + cards_in(hand)
    if not work[SWAPS] or swaps >= budget_of(work):
        pairs = sums = 0
    return one_swap_outs(hand, pairs, sums, work[MUST_DISCARD] != 0)


@kernel
def solved_outs(work: Ints, hand: int) -> int:
    """The outs that the solver finds, on the table that `work` is prepared for."""
    ranks = sure_outs(work, hand)
    doubtful = ~ranks & _EVERY_RANK
    while doubtful:
        rank, doubtful = lowest(doubtful), without_lowest(doubtful)
        ranks |= int(goes_out(work, hand + ONE[rank])) << rank
    return ranks


@inline_kernel
def cards_among(ranks: int, heap: int) -> int:
    """How many of the heap's cards have one of these ranks."""
    return cards_in(heap & (int(_SPREAD[ranks >> 1 & 127]) | int(_SPREAD[ranks >> 8 & 63]) << 28))


@inline_kernel
def draw_probability(ranks: int, stock: int) -> float:
    """The probability of drawing one of these ranks from the heap `stock`."""
    return cards_among(ranks, stock) / max(1, cards_in(stock))


@inline_kernel
def outs_on_table(state: State, hand: int) -> int:
    """`one_swap_outs` on this state's table."""
    pairs = if_swaps_allowed(state, state["table_pairs"])
    sums = if_swaps_allowed(state, state["table_sums"])
    return one_swap_outs(hand, pairs, sums, state["must_discard"] != 0)


@inline_kernel
def best_out_probability(state: State, hand: int, stock: int) -> float:
    """The probability of drawing an out next turn, after the best discard from this hand."""
    best, discards = 0, one_of_each(hand)
    while discards:
        kept, discards = hand - (discards & -discards), without_lowest(discards)
        best = max(best, cards_among(outs_on_table(state, kept), stock))
    return best / max(1, cards_in(stock))


@kernel
def second_draw_probability(state: State, hand: int, ranks: int, stock: int) -> float:
    """The probability of missing the outs `ranks`, then drawing an out on the turn after."""
    probability, misses = 0.0, ~ranks & _EVERY_RANK
    while misses:
        rank, misses = lowest(misses), without_lowest(misses)
        drawing = draw_probability(1 << rank, stock)
        probability += drawing * best_out_probability(state, hand + ONE[rank], stock)
    return probability
