"""Small questions about a state or a heap of cards, which several of Le 14's agents ask."""

from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel
from quatorze.envs.jit.primitives import lowest, without_lowest
from quatorze.envs.le14.state import State


@inline_kernel
def copies(heap: int, rank: int) -> int:
    """How many cards of this rank the heap holds."""
    return heap >> 4 * (rank - 1) & 15


@inline_kernel
def one_of_each(heap: int) -> int:
    """A heap with one card of each rank that this one holds. Its bits are quick to loop over."""
    return (heap | heap >> 1 | heap >> 2 | heap >> 3) & 0x1111111111111


@inline_kernel
def top_discard(state: State) -> int:
    """The rank on top of the discard pile, or 0 if it is empty."""
    return int(state["pile"][state["pile_size"] - 1]) if state["pile_size"] else 0


@inline_kernel
def next_seat(state: State, seat: int) -> int:
    return seat + 1 if seat + 1 < state["players"] else 0


@inline_kernel
def if_swaps_allowed(state: State, on_table: int) -> int:
    """Cards or pairs on the table, or 0 where the rules allow no swap to reach them."""
    return on_table if state["max_swaps"] > 0 else 0


@inline_kernel
def list_combinations(low: int, high: int, combinations: Ints) -> int:
    """List the combinations whose bits are set in these two words. Returns how many."""
    size = 0
    for word in range(2):
        bits = high if word else low
        while bits:
            combinations[size], bits = 64 * word + lowest(bits), without_lowest(bits)
            size += 1
    return size
