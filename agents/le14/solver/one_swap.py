"""The outs of a hand that need at most one swap.

The heuristics ask this about a thousand times a turn. Which swaps would let a hand go out does not
depend on the table, so for small hands that is worked out once, and kept in a memo of 17 MB.
"""

from math import comb

import numpy as np

from quatorze.agents.le14.queries import copies
from quatorze.agents.le14.solver.positions import TAKEN, empties
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.memos import match_words, memo
from quatorze.envs.jit.primitives import bit, lowest, scratch, times, without_lowest
from quatorze.envs.le14.combinations import ONE, PAIR_RANKS, allowed, cards_in, singles, total
from quatorze.envs.le14.state import PAIRS

EVERY_DRAW = -1  # the outs of a hand that can be laid out without drawing


def _pairs(flags: list[list[bool]]) -> np.typing.NDArray[np.int64]:
    return np.array(flags) @ (1 << np.arange(len(PAIR_RANKS)))


_HOLDING = _pairs([[rank in pair for pair in PAIR_RANKS] for rank in range(14)])
_ADDING_TO = _pairs([[rank == sum(pair) for pair in PAIR_RANKS] for rank in range(14)])

# A hand's ways out are two words for each rank drawn, with 0 for no draw: first the pairs that it
# can take to go out, and from _GIVES on those that it can give. Two more bits follow the pairs.
_GIVES, _WORDS, _RANKS = 14, 28, (1 << 14) - 1
_EVERY_PAIR, _NO_SWAP, _KNOWN = (1 << PAIRS) - 1, 1 << PAIRS, 2 << PAIRS
_SMALL = 7  # cards
_ways_out = memo("ways_out", _WORDS * comb(_SMALL + 13, 13))

# The combinatorial number system numbers the small hands, from how many cards they hold up to each
# rank. This is its sum for each byte of those running counts.
_TERMS = np.array([[comb(cards + rank, rank + 1) for cards in range(16)] for rank in range(14)])
_TERMS[13] = 0
_NUMBER = (_TERMS[0::2, None, :] + _TERMS[1::2, :, None]).reshape(7, 256).astype(np.int32)


@inline_kernel
def number_of(hand: int) -> int:
    running, number = times(hand, 0x1111111111111), 0
    for byte in range(7):
        number += int(_NUMBER[byte, running >> 8 * byte & 255])
    return number


@inline_kernel
def lays_out(hand: int, hand_sum: int) -> bool:
    return hand_sum % 14 == 0 and empties(hand, hand_sum, False)


@inline_kernel
def swaps_that_empty(hand: int, hand_sum: int, pairs: int, sign: int) -> int:
    """Those of these pairs that empty the hand when taken, or with a sign of -1 when given."""
    found = 0
    while pairs:
        pair, pairs = lowest(pairs), without_lowest(pairs)
        found |= bit(pair) * int(empties(hand + sign * TAKEN[pair], hand_sum, False))
    return found


@kernel
def find_ways_out(hand: int, pairs: int, sums: int, ways: Ints) -> None:
    """Fill `ways`, trying only these pairs to take and to give."""
    hand_sum = total(hand)
    ways[0], ways[_GIVES] = _KNOWN | _NO_SWAP * int(lays_out(hand, hand_sum)), _KNOWN
    for rank in range(1, 14):
        held, held_sum = hand + ONE[rank], hand_sum + rank
        takes, gives, last = _NO_SWAP, 0, held_sum % 14
        if not empties(held, held_sum, False):
            takes, gives = singles(held) & pairs, allowed(held, 2) & sums
            if last and not copies(held, last):  # the swap must bring the card to discard
                takes, gives = takes & _HOLDING[last], gives & _ADDING_TO[last]
            takes = swaps_that_empty(held, held_sum, takes, 1)
            gives = swaps_that_empty(held, held_sum, gives, -1)
        ways[rank], ways[_GIVES + rank] = _KNOWN | takes, _KNOWN | gives


@inline_kernel
def outs_among(ways: Ints, at: int, pairs: int, sums: int) -> int:
    """A bit for each rank with a way out that the table allows; -1 if some word is not known."""
    takes = match_words(ways, at, pairs & _EVERY_PAIR | _NO_SWAP, _KNOWN)
    gives = match_words(ways, at + _WORDS - 16, sums & _EVERY_PAIR, _KNOWN) >> 16 - _GIVES
    return (takes | gives) & _RANKS if (takes & gives) >> 16 & _RANKS == _RANKS else -1


@kernel
def work_out(hand: int, pairs: int, sums: int) -> int:
    """`outs_among` for a hand that is not in the memo. A small one is put there."""
    if cards_in(hand) > _SMALL:
        ways = scratch(_WORDS)
        find_ways_out(hand, pairs, sums, ways)
    else:
        ways = _ways_out()[_WORDS * number_of(hand) :]
        find_ways_out(hand, _EVERY_PAIR, _EVERY_PAIR, ways)
    return outs_among(ways, 0, pairs, sums)


@inline_kernel
def one_swap_outs(hand: int, pairs: int, sums: int, must_discard: bool) -> int:
    """The outs that need at most one swap, where `pairs` can be taken and `sums` given."""
    ranks = -1
    if cards_in(hand) <= _SMALL:
        ranks = outs_among(_ways_out(), _WORDS * number_of(hand), pairs, sums)
    if ranks < 0:
        ranks = work_out(hand, pairs, sums)
    if must_discard:
        ranks &= ~bit(14 - total(hand) % 14)
    return EVERY_DRAW if ranks & 1 else ranks
