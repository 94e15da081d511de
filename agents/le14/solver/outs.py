"""Outs: the draws with which a hand can go out. A set of outs has a bit for each rank."""

import numpy as np

from quatorze.agents.le14.queries import copies, if_swaps_allowed
from quatorze.agents.le14.solver.positions import TAKEN, empties, goes_out
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import lowest, without_lowest
from quatorze.envs.le14.combinations import ONE, PAIR_RANKS, allowed, cards_in, singles, total
from quatorze.envs.le14.state import State


def _pairs(flags: list[list[bool]]) -> np.typing.NDArray[np.int64]:
    return np.array(flags) @ (1 << np.arange(len(PAIR_RANKS)))


_HOLDING = _pairs([[rank in pair for pair in PAIR_RANKS] for rank in range(14)])
_ADDING_TO = _pairs([[rank == sum(pair) for pair in PAIR_RANKS] for rank in range(14)])
EVERY_DRAW = -1  # the outs of a hand that can be laid out without drawing


@inline_kernel
def out_by_one_swap(hand: int, hand_sum: int, pairs: int, sums: int) -> bool:
    if empties(hand, hand_sum, False):
        return True
    last = hand_sum % 14
    if last and not copies(hand, last):
        pairs, sums = pairs & _HOLDING[last], sums & _ADDING_TO[last]
    takes, gives = singles(hand) & pairs if pairs else 0, allowed(hand, 2) & sums if sums else 0
    while takes:
        if empties(hand + TAKEN[lowest(takes)], hand_sum, False):
            return True
        takes = without_lowest(takes)
    while gives:
        if empties(hand - TAKEN[lowest(gives)], hand_sum, False):
            return True
        gives = without_lowest(gives)
    return False


@inline_kernel
def lays_out(hand: int, hand_sum: int) -> bool:
    return hand_sum % 14 == 0 and empties(hand, hand_sum, False)


@kernel
def one_swap_outs(hand: int, pairs: int, sums: int, must_discard: bool) -> int:
    """The outs that need at most one swap, where `pairs` can be taken and `sums` given."""
    hand_sum, ranks = total(hand), 0
    if lays_out(hand, hand_sum):
        return EVERY_DRAW
    for rank in range(1, 14):
        if not must_discard or (hand_sum + rank) % 14:
            ranks |= int(out_by_one_swap(hand + ONE[rank], hand_sum + rank, pairs, sums)) << rank
    return ranks


@kernel
def solved_outs(work: Ints, hand: int) -> int:
    """The outs that the solver finds, on the table that `work` is prepared for."""
    if lays_out(hand, total(hand)):
        return EVERY_DRAW
    ranks = 0
    for rank in range(1, 14):
        ranks |= int(goes_out(work, hand + ONE[rank])) << rank
    return ranks


@inline_kernel
def draw_probability(ranks: int, stock: int) -> float:
    """The probability of drawing one of these ranks from the heap `stock`."""
    cards = 0
    for rank in range(1, 14):
        cards += (ranks >> rank & 1) * copies(stock, rank)
    return cards / max(1, cards_in(stock))


@kernel
def outs_on_table(state: State, hand: int) -> int:
    """`one_swap_outs` on this state's table."""
    pairs = if_swaps_allowed(state, state["table_pairs"])
    sums = if_swaps_allowed(state, state["table_sums"])
    return one_swap_outs(hand, pairs, sums, state["must_discard"] != 0)


@kernel
def best_out_probability(state: State, hand: int, stock: int) -> float:
    """The probability of drawing an out next turn, after the best discard from this hand."""
    best = 0.0
    for rank in range(1, 14):
        if copies(hand, rank):
            best = max(best, draw_probability(outs_on_table(state, hand - ONE[rank]), stock))
    return best


@kernel
def second_draw_probability(state: State, hand: int, ranks: int, stock: int) -> float:
    """The probability of missing the outs `ranks`, then drawing an out on the turn after."""
    probability = 0.0
    for rank in range(1, 14):
        if not ranks >> rank & 1:
            probability += draw_probability(1 << rank, stock) * best_out_probability(
                state, hand + ONE[rank], stock
            )
    return probability
