"""The draws that would empty a hand: a quick guess, and the turn solver's answer."""

import numpy as np

from quatorze.agents.le14.solver import TAKEN, empties, goes_out
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import lowest, without_lowest
from quatorze.envs.le14.combinations import ONE, PAIR_RANKS, allowed, cards_in, singles, total
from quatorze.envs.le14.state import State


def _pairs(flags: list[list[bool]]) -> np.typing.NDArray[np.int64]:
    return np.array(flags) @ (1 << np.arange(len(PAIR_RANKS)))


_HOLDING = _pairs([[rank in pair for pair in PAIR_RANKS] for rank in range(14)])
_ADDING_TO = _pairs([[rank == sum(pair) for pair in PAIR_RANKS] for rank in range(14)])
EVERY_DRAW = -1  # for a hand that is laid out with no draw at all


@inline_kernel
def out_by_one_swap(hand: int, its_sum: int, pairs: int, sums: int) -> bool:
    if empties(hand, its_sum, False):
        return True
    last = its_sum % 14
    if last and not hand >> 4 * (last - 1) & 15:
        pairs, sums = pairs & _HOLDING[last], sums & _ADDING_TO[last]
    takes, gives = singles(hand) & pairs if pairs else 0, allowed(hand, 2) & sums if sums else 0
    while takes:
        if empties(hand + TAKEN[lowest(takes)], its_sum, False):
            return True
        takes = without_lowest(takes)
    while gives:
        if empties(hand - TAKEN[lowest(gives)], its_sum, False):
            return True
        gives = without_lowest(gives)
    return False


@inline_kernel
def lays_out(hand: int, its_sum: int) -> bool:
    return its_sum % 14 == 0 and empties(hand, its_sum, False)


@kernel
def quick_outs(hand: int, pairs: int, sums: int, must_discard: bool) -> int:
    """A bit for each rank that does with one swap at most, for these `pairs` and `sums`."""
    its_sum, ranks = total(hand), 0
    if lays_out(hand, its_sum):
        return EVERY_DRAW
    for rank in range(1, 14):
        if not must_discard or (its_sum + rank) % 14:
            ranks |= int(out_by_one_swap(hand + ONE[rank], its_sum + rank, pairs, sums)) << rank
    return ranks


@kernel
def solved_outs(work: Ints, hand: int) -> int:
    """A bit for each rank that does, on the table that the solver is prepared for."""
    if lays_out(hand, total(hand)):
        return EVERY_DRAW
    ranks = 0
    for rank in range(1, 14):
        ranks |= int(goes_out(work, hand + ONE[rank])) << rank
    return ranks


@inline_kernel
def chance_of(ranks: int, stock: int) -> float:
    """Of drawing one of these ranks from this heap."""
    cards = 0
    for rank in range(1, 14):
        cards += (ranks >> rank & 1) * (stock >> 4 * (rank - 1) & 15)
    return cards / max(1, cards_in(stock))


@kernel
def outs_on_table(state: State, hand: int) -> int:
    may_swap = -int(state["max_swaps"] > 0)
    pairs, sums = state["table_pairs"] & may_swap, state["table_sums"] & may_swap
    return quick_outs(hand, pairs, sums, state["must_discard"] != 0)


@kernel
def best_chance(state: State, hand: int, stock: int) -> float:
    """The best chance for the next draw that a discard from this hand can leave."""
    best = 0.0
    for rank in range(1, 14):
        if hand >> 4 * (rank - 1) & 15:
            best = max(best, chance_of(outs_on_table(state, hand - ONE[rank]), stock))
    return best


@kernel
def second_chance(state: State, hand: int, ranks: int, stock: int) -> float:
    """Of drawing none of these ranks, and going out with the draw after."""
    chance = 0.0
    for rank in range(1, 14):
        if not ranks >> rank & 1:
            chance += chance_of(1 << rank, stock) * best_chance(state, hand + ONE[rank], stock)
    return chance
