"""Features of a hand, given what the table offers.

Melds and swaps keep a hand's sum modulo 14, which is therefore the rank of its final discard. The
features say which ranks the hand holds, and which it could get by swaps or after a trade.

A set of ranks is a word with 13 bits, the ace lowest. A set of pairs has 42, and what a table
offers has those of its pairs and then those of its ranks.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.jit.arrays import Vector
from quatorze.envs.jit.compiler import inline_kernel
from quatorze.envs.jit.primitives import bit, lowest, without_lowest
from quatorze.envs.le14.combinations import (
    COMBINATION_RANKS,
    PAIR_RANKS,
    allowed,
    cards_in,
    singles,
    total,
)
from quatorze.envs.le14.state import PAIRS

_STEPS = 3  # copies of a rank that the network tells apart
_SIZE_AT, _TOTAL_AT, _LAST_AT, _WAYS_AT = _STEPS * 13, _STEPS * 13 + 8, 51, 65
HAND_INPUTS = _WAYS_AT + 6 * 13 + 7
ALL_PAIRS = (1 << PAIRS) - 1


def rank_set(ranks: Iterable[int]) -> int:
    return sum({1 << rank - 1 for rank in ranks})


def _by_byte(images: list[int]) -> NDArray[np.int64]:
    """For each byte of a set and each value of it: the union of its members' images."""
    padded = np.array(images + [0] * (48 - len(images))).reshape(6, 1, 8)
    return np.bitwise_or.reduce(padded * (np.arange(256)[:, None] >> np.arange(8) & 1), axis=2)


def _pairs_by_rank(ranks: Iterable[int]) -> list[int]:
    """For each rank, the set of the pairs for which `ranks` has it."""
    ranks = list(ranks)
    return [sum(1 << pair for pair in range(PAIRS) if ranks[pair] == r) for r in range(1, 14)]


_IMAGES = np.stack(
    [
        _by_byte([rank_set(pair) for pair in PAIR_RANKS]),
        _by_byte([rank_set([sum(pair)]) for pair in PAIR_RANKS]),
        _by_byte(_pairs_by_rank(map(sum, PAIR_RANKS))),
        _by_byte(_pairs_by_rank(high for high, _ in PAIR_RANKS)),
        _by_byte(_pairs_by_rank(low * (low < high) for high, low in PAIR_RANKS)),
    ]
)
_RANKS_IN, _SUMS_OF, PAIRS_TO, _WITH_HIGH, _WITH_OTHER_LOW = range(5)
# The ranks of each meld of up to four cards
_SHORT_MELDS = np.array([rank_set(ranks) * (len(ranks) <= 4) for ranks in COMBINATION_RANKS])


@inline_kernel
def image(mapping: int, members: int) -> int:
    """Turn a set of pairs into a set of ranks, or the reverse."""
    union = 0
    for byte in range(6):
        union |= int(_IMAGES[mapping, byte, members >> 8 * byte & 255])
    return union


@inline_kernel
def write_flags(out: Vector, at: int, word: int) -> None:
    """Set the inputs for a word's bits. The others must be 0 already."""
    while word:
        out[at + lowest(word)] = 1
        word = without_lowest(word)


@inline_kernel
def _melded(hand: int) -> int:
    ranks = 0
    for word in range(2):
        melds = allowed(hand, word)
        while melds:
            ranks |= int(_SHORT_MELDS[64 * word + lowest(melds)])
            melds = without_lowest(melds)
    return ranks


@inline_kernel
def write_hand(hand: int, offered: int, tradable: int, out: Vector) -> None:
    """`tradable` has the pairs that one more trade could offer. `out` must hold zeros."""
    for rank in range(13):
        for step in range(_STEPS):
            out[13 * step + rank] = hand >> 4 * rank & 15 > step
    value = total(hand)
    write_flags(out, _SIZE_AT, bit(min(max(cards_in(hand) - 1, 0), 8)) - 1)
    write_flags(out, _TOTAL_AT, bit(min(value // 14, 4)) - 1)
    out[_LAST_AT + value % 14] = 1

    pairs, ranks, sums = offered & ALL_PAIRS, offered >> PAIRS, singles(hand)
    held, by_giving = sums >> PAIRS, image(_SUMS_OF, allowed(hand, 2)) & ranks
    by_taking = image(_RANKS_IN, sums & pairs)
    near = by_giving | by_taking
    paired = image(_WITH_HIGH, near | held) & image(_WITH_OTHER_LOW, near | held)
    ways = (
        _melded(hand),
        by_giving,
        by_taking,
        image(_RANKS_IN, sums & tradable),
        image(_SUMS_OF, paired) & ranks,
        image(_RANKS_IN, image(PAIRS_TO, near) & pairs),
    )
    last = bit(value % 14) >> 1
    out[_WAYS_AT + 6 * 13] = held & last != 0
    for way in range(6):
        write_flags(out, _WAYS_AT + 13 * way, ways[way])
        out[_WAYS_AT + 6 * 13 + 1 + way] = ways[way] & last != 0
