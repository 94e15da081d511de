"""The exact value of the trick play with both hands open: alpha-beta with a transposition table.

A value is the points that one player has yet to score, less the other's. `need` is what the
leader lacks for a pique; negative, what the other lacks; 0 when neither can make one.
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
from quatorze.envs.piquet.state import HAND, NO_CARD, SUIT, TEN, TENS_UP, TRICKS_WON, State

TABLE = 2**15  # words, two to an entry. A table serves any deals under the same options.
_FAR = 1000
_TERNARY = ((np.arange(512)[:, None] >> np.arange(9) & 1) @ 3 ** np.arange(9)).astype(np.int16)


def _suit_tables(tens_count: bool) -> NDArray[np.int16]:
    """For each way to share a suit: its pattern, my distinct cards, and those that must win.

    Only the order of the cards in play matters, and in the classic game which are tens or higher.
    So of my cards that touch in that order, one stands for all.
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
    sharing = _TERNARY[mine >> 9 * suit & SUIT] + 2 * _TERNARY[theirs >> 9 * suit & SUIT]
    return int(_SUITS[state["rubicon"] & 1, np.uint64(sharing), column])


@inline_kernel
def of_hand(state: State, mine: int, theirs: int, column: int) -> int:
    cards = 0
    for suit in range(4):
        cards |= of_suit(state, mine, theirs, suit, column) << 9 * suit
    return cards


@inline_kernel
def key_of(state: State, mine: int, theirs: int, tricks: int, need: int) -> int:
    """The same for all positions that differ only in the names of their cards and suits."""
    a, b = of_suit(state, mine, theirs, 0, _PATTERN), of_suit(state, mine, theirs, 1, _PATTERN)
    c, d = of_suit(state, mine, theirs, 2, _PATTERN), of_suit(state, mine, theirs, 3, _PATTERN)
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    return a | min(b, c) << 13 | max(b, c) << 26 | d << 39 | tricks << 52 | (need & 63) << 56


@inline_kernel
def need_after(need: int, points: int) -> int:
    """Once the leader has scored so many."""
    return need if not points else max(0, need - points) if need > 0 else 0


@inline_kernel
def with_pique(need: int, points: int) -> int:
    return points + (PIQUE if 0 < need <= points else 0)


@inline_kernel
def at_most(state: State, hand: int, tricks: int, need: int) -> int:
    """No hand scores more than by leading every card and winning every trick."""
    left = count(hand)
    play = left + 2 + (0 if state["rubicon"] else count(hand & TENS_UP))
    return with_pique(need, play) + points_for_cards(state, tricks + left)


@kernel
def solve(
    state: State, table: Ints, mine: int, theirs: int, tricks: int, need: int, floor: int
) -> int:
    """A bound on the leader's value: a lower one if it is `floor` or more, else an upper one."""
    left = count(mine)
    lost = HAND - left - tricks
    if not left:
        return points_for_cards(state, tricks) - points_for_cards(state, lost)
    if abs(need) > 2 * left + 2:
        need = 0
    key = key_of(state, mine, theirs, tricks, need)
    slot = mix(key, 0) & TABLE - 2
    if table[slot] == key:
        least, most = table[slot + 1] >> 16, (table[slot + 1] & 0xFFFF) - _FAR
    else:
        spare = max(0, 10 - int(state["capot_points"]))  # a capot may be set to score less
        least = -at_most(state, theirs, lost, -need) - spare
        most = at_most(state, mine, tricks, need) + spare
    if least >= floor or most < floor:
        return least if least >= floor else most

    best = -_FAR
    leads, winning = of_hand(state, mine, theirs, _DISTINCT), of_hand(state, mine, theirs, _WINNING)
    while leads and best < floor:
        led = highest(leads & winning if leads & winning else leads)
        leads ^= bit(led)
        points = lead_points(state, led)
        gain, needed, worst = with_pique(need, points), need_after(need, points), _FAR
        following = theirs & SUIT_OF[led]
        replies = of_hand(state, theirs, mine, _DISTINCT) & (following if following else -1)
        first = replies & -2 << led if following else replies & ~TENS_UP
        while replies and worst >= floor:
            card = lowest(replies & first if replies & first else replies)
            replies ^= bit(card)
            rest, others = mine ^ bit(led), theirs ^ bit(card)
            if beats(card, led):
                points = trick_points(state, card, False, left == 1)
                so_far = gain - with_pique(-needed, points)
                then = need_after(-needed, points)
                value = so_far - solve(
                    state, table, others, rest, lost + 1, then, so_far - floor + 1
                )
            else:
                points = trick_points(state, led, True, left == 1)
                so_far = gain + with_pique(needed, points)
                then = need_after(needed, points)
                value = so_far + solve(state, table, rest, others, tricks + 1, then, floor - so_far)
            worst = min(worst, value)
        best = max(best, worst)
    least, most = (best, most) if best >= floor else (least, best)
    table[slot], table[slot + 1] = key, least << 16 | most + _FAR
    return best


@kernel
def leaders_value(state: State, table: Ints, guess: int) -> int:
    """The exact value between two tricks, closed in on from a guess."""
    leader = state["leader"] & 1
    mine, theirs = int(state["points"][leader]), int(state["points"][1 - leader])
    need = 0
    if state["bonus_open"] and (mine == 0) != (theirs == 0):
        need = BONUS_AT - mine if mine else theirs - BONUS_AT
    hands, tricks = state["hand"], state["said"][leader, TRICKS_WON]
    least, most = -_FAR, _FAR
    while least < most:
        floor = max(guess, least + 1)
        guess = solve(state, table, hands[leader], hands[1 - leader], tricks, need, floor)
        least, most = (guess, most) if guess >= floor else (least, guess)
    return least


@inline_kernel
def distinct_cards(state: State) -> int:
    """The legal cards, less each that plays just as the next higher one does."""
    seat = state["to_move"] & 1
    theirs = state["hand"][1 - seat] | (0 if state["led"] == NO_CARD else bit(state["led"]))
    return of_hand(state, state["hand"][seat], theirs, _DISTINCT) & state["legal"][0]


@kernel
def keep_to_deal(state: State) -> None:
    """Make the game end with this deal, and every claim be made."""
    state["manual"] = state["deals"] = state["target"] = state["partie"] = 0


@kernel
def lead_after(state: State, table: Ints, card: int, guess: int) -> int:
    """The mover's lead in points at the end of the deal, if he plays this card and both go on
    at their best. The state has been through `keep_to_deal`."""
    seat, after = state["to_move"] & 1, clone(state)
    apply(after, card)
    lead = int(after["points"][seat]) - int(after["points"][1 - seat])
    if after["to_move"] == NOBODY:
        return lead
    if after["led"] == NO_CARD:
        sign = 1 if after["leader"] == seat else -1
        return lead + sign * leaders_value(after, table, sign * (guess - lead))
    worst, replies = _FAR, distinct_cards(after)
    while replies:
        worst = min(worst, -lead_after(after, table, lowest(replies), -guess))
        guess = worst
        replies &= replies - 1
    return worst


@kernel
def value_cards(state: State, table: Ints, leads: Ints) -> None:
    """`lead_after` for each legal card, at that card's place in `leads`."""
    distinct, cards = distinct_cards(state), int(state["legal"][0])
    lead = int(state["points"][state["to_move"]]) - int(state["points"][1 - state["to_move"]])
    while cards:
        card = highest(cards)
        cards ^= bit(card)
        if distinct >> card & 1:
            lead = lead_after(state, table, card, lead)
        leads[card] = lead
