"""What the trick solver needs to know of two open hands, looked up suit by suit."""

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.jit.compiler import inline_kernel
from quatorze.envs.piquet.state import SUIT, TEN, State

# A suit's facts are one word: sets of nine bits at these places, and its pattern above them.
MY_DISTINCT = 0  # of cards that are equivalent, only the highest
THEIR_DISTINCT = 9
MY_WINNERS = 18  # each wins if I lead them from the top
THEIR_WINNERS = 27
TOPPED = 36  # all of mine, if I hold the highest
_PATTERN = 45

_TERNARY = ((np.arange(512)[:, None] >> np.arange(9) & 1) @ 3 ** np.arange(9)).astype(np.int16)


def _facts(tens_count: bool) -> NDArray[np.int64]:
    """For each split of a suit, as a number with a ternary digit for each rank: mine 1, theirs 2.

    Only the order of the cards in play matters and, in the classic game, which are tens or higher.
    That is the pattern, and one hand's cards that are adjacent in that order are equivalent.
    """
    owners = np.arange(3**9)[:, None] // 3 ** np.arange(9) % 3
    pattern, tens = np.ones(3**9, np.int64), (owners[:, TEN:] > 0).sum(axis=1) * tens_count
    distinct, top_run, above, seen = (np.zeros(3**9, np.int64) for _ in range(4))
    for rank in reversed(range(9)):
        owner = owners[:, rank]
        if tens_count and rank == TEN - 1:
            above[:] = 0
        pattern = np.where(owner > 0, 2 * pattern + owner - 1, pattern)
        distinct |= (owner != above) << rank
        seen |= owner
        top_run |= (seen == owner) << rank
        above = np.where(owner > 0, owner, above)
    mine, theirs = ((owners == owner) @ (1 << np.arange(9)) for owner in (1, 2))

    def winners(cards: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.int64]:
        draws_all = np.bitwise_count(cards & top_run) >= np.bitwise_count(others)
        return np.where(draws_all, cards, cards & top_run)

    return (
        (mine & distinct) << MY_DISTINCT
        | (theirs & distinct) << THEIR_DISTINCT
        | winners(mine, theirs) << MY_WINNERS
        | winners(theirs, mine) << THEIR_WINNERS
        | mine * (mine > theirs) << TOPPED
        | (pattern << 3 | tens) << _PATTERN
    )


_FACTS = np.stack([_facts(True), _facts(False)])


@inline_kernel
def suit_facts(state: State, mine: int, theirs: int, suit: int) -> int:
    owners = _TERNARY[mine >> 9 * suit & SUIT] + 2 * _TERNARY[theirs >> 9 * suit & SUIT]
    return int(_FACTS[state["rubicon"] & 1, np.uint64(owners)])


@inline_kernel
def cards_at(place: int, a: int, b: int, c: int, d: int) -> int:
    """One of the sets of cards, from the facts of the four suits."""
    low = a >> place & SUIT | (b >> place & SUIT) << 9
    return low | (c >> place & SUIT) << 18 | (d >> place & SUIT) << 27


@inline_kernel
def whole_suits(hand: int, cards: int) -> int:
    """The suits of the hand that lie wholly among these cards."""
    whole = 0
    for suit in range(4):
        held = hand & SUIT << 9 * suit
        whole |= 0 if held & ~cards else held
    return whole


@inline_kernel
def shape_of(a: int, b: int, c: int, d: int) -> int:
    """52 bits that are the same for positions with the same suit patterns in any order."""
    a, b, c, d = a >> _PATTERN, b >> _PATTERN, c >> _PATTERN, d >> _PATTERN
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    return a | min(b, c) << 13 | max(b, c) << 26 | d << 39
