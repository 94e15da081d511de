"""The exact value of the tricks with both hands open, by MTD(f).

See Plaat, Schaeffer, Pijls and de Bruin, "Best-first fixed-depth minimax algorithms" (1996).

A value is the points that a player has yet to score, less the opponent's. `need` is the points
that the leader lacks for a pique, or minus those that the follower lacks, or 0 if neither can
make one.
"""

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, clone, count, highest, lowest, mix
from quatorze.envs.piquet.rules import (
    BONUS_AT,
    PIQUE,
    SUIT_OF,
    apply,
    beats,
    lead_points,
    points_for_cards,
    trick_points,
)
from quatorze.envs.piquet.state import NO_CARD, SUIT, TEN, TENS_UP, TRICKS_WON, State

TABLE_WORDS = 2**15  # two for each entry. Deals under the same rules can share a table.
_INFINITY = 1000
_TERNARY = ((np.arange(512)[:, None] >> np.arange(9) & 1) @ 3 ** np.arange(9)).astype(np.int16)


def _suit_tables(tens_count: bool) -> NDArray[np.int16]:
    """For each split of a suit: its pattern, my distinct cards, and my sure winners.

    Only the order of the cards in play matters and, in the classic game, which are tens or higher.
    So my cards that are adjacent in that order are equivalent, and only the highest is `distinct`.
    """
    owners = np.arange(3**9)[:, None] // 3 ** np.arange(9) % 3
    pattern, tens = np.ones(3**9, np.int64), (owners[:, TEN:] > 0).sum(axis=1) * tens_count
    distinct, winning, above, beaten = (np.zeros(3**9, np.int64) for _ in range(4))
    for rank in reversed(range(9)):
        owner = owners[:, rank]
        if tens_count and rank == TEN - 1:
            above[:] = 0
        pattern = np.where(owner > 0, 2 * pattern + owner - 1, pattern)
        distinct |= ((owner == 1) & (above != 1)) << rank
        beaten |= owner == 2
        winning |= ((owner == 1) & (beaten == 0)) << rank
        above = np.where(owner > 0, owner, above)
    return np.stack([pattern << 3 | tens, distinct, winning], axis=1).astype(np.int16)


_SUITS = np.stack([_suit_tables(True), _suit_tables(False)])
_PATTERN, _DISTINCT, _WINNING = range(3)


@inline_kernel
def of_suit(state: State, mine: int, theirs: int, suit: int, column: int) -> int:
    owners = _TERNARY[mine >> 9 * suit & SUIT] + 2 * _TERNARY[theirs >> 9 * suit & SUIT]
    return int(_SUITS[state["rubicon"] & 1, np.uint64(owners), column])


@inline_kernel
def of_hand(state: State, mine: int, theirs: int, column: int) -> int:
    cards = 0
    for suit in range(4):
        cards |= of_suit(state, mine, theirs, suit, column) << 9 * suit
    return cards


@inline_kernel
def key_of(state: State, mine: int, theirs: int, tricks: int, need: int) -> int:
    """A transposition key, shared by positions with the same suit patterns in any order."""
    a, b = of_suit(state, mine, theirs, 0, _PATTERN), of_suit(state, mine, theirs, 1, _PATTERN)
    c, d = of_suit(state, mine, theirs, 2, _PATTERN), of_suit(state, mine, theirs, 3, _PATTERN)
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    return a | min(b, c) << 13 | max(b, c) << 26 | d << 39 | tricks << 52 | (need & 63) << 56


@inline_kernel
def need_after(need: int, points: int) -> int:
    """The value of `need` once the leader has scored these points."""
    return need if not points else max(0, need - points) if need > 0 else 0


@inline_kernel
def with_pique(need: int, points: int) -> int:
    return points + (PIQUE if 0 < need <= points else 0)


@inline_kernel
def max_points(state: State, hand: int, tricks: int, need: int) -> int:
    """An upper bound on a hand's points: it leads every card and wins every trick."""
    left = count(hand)
    play = left + 2 + (0 if state["rubicon"] else count(hand & TENS_UP))
    return with_pique(need, play) + points_for_cards(state, tricks + left)


@kernel
def null_window(
    state: State, table: Ints, mine: int, theirs: int, tricks: int, need: int, beta: int
) -> int:
    """Test whether the leader's value is at least `beta`, by fail-soft alpha-beta.

    A result of `beta` or more is a lower bound on the value; any other is an upper bound.
    """
    left = count(mine)
    lost = int(state["hand_size"]) - left - tricks
    if not left:
        return points_for_cards(state, tricks) - points_for_cards(state, lost)
    if abs(need) > 2 * left + 2:
        need = 0
    key = key_of(state, mine, theirs, tricks, need)
    slot = mix(key, 0) & TABLE_WORDS - 2
    if table[slot] == key:
        lower, upper = table[slot + 1] >> 16, (table[slot + 1] & 0xFFFF) - _INFINITY
    else:
        spare = max(0, 10 - int(state["capot_points"]))  # the rules may make a capot worth under 10
        lower = -max_points(state, theirs, lost, -need) - spare
        upper = max_points(state, mine, tricks, need) + spare
    if lower >= beta or upper < beta:
        return lower if lower >= beta else upper

    best = -_INFINITY
    leads, winning = of_hand(state, mine, theirs, _DISTINCT), of_hand(state, mine, theirs, _WINNING)
    while leads and best < beta:
        led = highest(leads & winning if leads & winning else leads)
        leads ^= bit(led)
        points = lead_points(state, led)
        gain, needed, worst = with_pique(need, points), need_after(need, points), _INFINITY
        following = theirs & SUIT_OF[led]
        replies = of_hand(state, theirs, mine, _DISTINCT) & (following if following else -1)
        first = replies & -2 << led if following else replies & ~TENS_UP
        while replies and worst >= beta:
            card = lowest(replies & first if replies & first else replies)
            replies ^= bit(card)
            rest, others = mine ^ bit(led), theirs ^ bit(card)
            if beats(card, led):
                points = trick_points(state, card, False, left == 1)
                so_far = gain - with_pique(-needed, points)
                then = need_after(-needed, points)
                value = so_far - null_window(
                    state, table, others, rest, lost + 1, then, so_far - beta + 1
                )
            else:
                points = trick_points(state, led, True, left == 1)
                so_far = gain + with_pique(needed, points)
                then = need_after(needed, points)
                value = so_far + null_window(
                    state, table, rest, others, tricks + 1, then, beta - so_far
                )
            worst = min(worst, value)
        best = max(best, worst)
    lower, upper = (best, upper) if best >= beta else (lower, best)
    table[slot], table[slot + 1] = key, lower << 16 | upper + _INFINITY
    return best


@kernel
def leaders_value(state: State, table: Ints, guess: int) -> int:
    """The leader's exact value between two tricks, by null-window searches from a first guess."""
    leader = state["leader"] & 1
    mine, theirs = int(state["points"][leader]), int(state["points"][1 - leader])
    need = 0
    if state["bonus_open"] and (mine == 0) != (theirs == 0):
        need = BONUS_AT - mine if mine else theirs - BONUS_AT
    hands, tricks = state["hand"], state["said"][leader, TRICKS_WON]
    lower, upper = -_INFINITY, _INFINITY
    while lower < upper:
        beta = max(guess, lower + 1)
        guess = null_window(state, table, hands[leader], hands[1 - leader], tricks, need, beta)
        lower, upper = (guess, upper) if guess >= beta else (lower, guess)
    return lower


@inline_kernel
def distinct_cards(state: State) -> int:
    """The legal cards, without those that are equivalent to the next higher one."""
    seat = state["to_move"] & 1
    theirs = state["hand"][1 - seat] | (0 if state["led"] == NO_CARD else bit(state["led"]))
    return of_hand(state, state["hand"][seat], theirs, _DISTINCT) & state["legal"][0]


@kernel
def end_with_this_deal(state: State) -> None:
    """Change the rules so that the game ends with this deal and every claim is made."""
    state["manual"] = state["deals"] = state["target"] = state["partie"] = 0


@inline_kernel
def points_lead(state: State, seat: int) -> int:
    """The seat's points in this deal so far, less the opponent's."""
    return int(state["points"][seat]) - int(state["points"][1 - seat])


@kernel
def lead_after(state: State, table: Ints, card: int, guess: int) -> int:
    """The mover's lead in points at the end of the deal, after this card and optimal play.

    The state must have been through `end_with_this_deal`.
    """
    seat, after = state["to_move"] & 1, clone(state)
    apply(after, card)
    lead = points_lead(after, seat)
    if after["to_move"] == NOBODY:
        return lead
    if after["led"] == NO_CARD:
        sign = 1 if after["leader"] == seat else -1
        return lead + sign * leaders_value(after, table, sign * (guess - lead))
    worst, replies = _INFINITY, distinct_cards(after)
    while replies:
        worst = min(worst, -lead_after(after, table, lowest(replies), -guess))
        guess = worst
        replies &= replies - 1
    return worst


@kernel
def value_cards(state: State, table: Ints, leads: Ints) -> None:
    """Set `leads[card]` to `lead_after` for each legal card."""
    distinct, cards = distinct_cards(state), int(state["legal"][0])
    lead = points_lead(state, state["to_move"])
    while cards:
        card = highest(cards)
        cards ^= bit(card)
        if distinct >> card & 1:
            lead = lead_after(state, table, card, lead)
        leads[card] = lead
