"""What each way to end a turn is worth, by rule of thumb.

A meld that does not go out gains nothing: its cards serve as well from the hand, where the next
player cannot use them. So only a heuristic that is told to shed makes one.
"""

from quatorze.agents.le14.greedy import fewest_left
from quatorze.agents.le14.outs import chance_of, quick_outs
from quatorze.agents.le14.plans import MELD_ALL, end_turn_so
from quatorze.agents.le14.solver import (
    END,
    HAND,
    LAID,
    MOST_LAID,
    NEW_HAND,
    ROOT,
    SUM,
    THOROUGH,
    WAY_OUT,
    WORDS,
    empties,
    table_at,
)
from quatorze.agents.le14.weights import (
    CARDS_KEPT,
    DENY,
    GUESSES,
    HIGH,
    MOST_GUESSES,
    OUTS,
    PAIRS_LEFT,
    SHED,
    TOTAL,
)
from quatorze.agents.ranking import UNIT, enrol
from quatorze.envs.arrays import Ints
from quatorze.envs.compiler import inline_kernel, kernel
from quatorze.envs.le14.combinations import ONE, PAIRS_IN, SUMS_IN, cards_in, total
from quatorze.envs.le14.sampling import any_card, stock_from, unseen_by
from quatorze.envs.le14.state import State
from quatorze.envs.policy import Mind, random_word
from quatorze.envs.primitives import clone, count, mix, scratch

_SQUARES = sum(rank * rank for rank in range(14))


@inline_kernel
def next_seat(state: State, seat: int) -> int:
    return seat + 1 if seat + 1 < state["players"] else 0


@inline_kernel
def top_discard(state: State) -> int:
    return int(state["pile"][state["pile_size"] - 1]) if state["pile_size"] else 0


@kernel
def likely_stock(state: State, seat: int) -> int:
    unseen = unseen_by(state, seat)
    return stock_from(state, seat, unseen) if state["stock_size"] else int(state["pile_heap"])


@kernel
def guess_hand(state: State, seat: int, unseen: int, key: int) -> int:
    """The known cards of this seat's hand, and as many of the unseen as it lacks."""
    hand = int(state["hand"][seat])
    for card in range(cards_in(hand), state["size"][seat]):
        one = ONE[any_card(unseen, mix(key, card))]
        hand, unseen = hand + one, unseen - one
    return hand


@kernel
def weigh_threats(
    state: State, hands: Ints, stock: int, pairs: int, sums: int, by_top: Ints
) -> None:
    """For each top discard, the chance that the next player goes out with one of these hands."""
    by_top[:] = 0
    for hand in hands:
        ranks = quick_outs(hand, pairs, sums, state["must_discard"] != 0)
        from_stock = int(UNIT * chance_of(ranks, stock))
        for top in range(14):
            by_top[top] += UNIT if ranks >> top & 1 else from_stock
    for top in range(14):
        by_top[top] //= max(1, len(hands))


@inline_kernel
def worth_of_outs(mind: Mind, ranks: int, stock: int) -> float:
    from_stock, high = chance_of(ranks, stock), 0
    for rank in range(1, 14):
        high += (ranks >> rank & 1) * rank * rank
    return (
        mind["parameters"][OUTS] * from_stock
        + mind["parameters"][HIGH] * (1 - from_stock) * high / _SQUARES
    )


@inline_kernel
def lasting_worth(mind: Mind, kept: int, pairs: int) -> float:
    """What a hand and a table are worth beyond the next turn."""
    weights = mind["parameters"]
    worth = weights[CARDS_KEPT] * cards_in(kept) + weights[TOTAL] * total(kept) / 14
    return worth + weights[PAIRS_LEFT] * count(pairs)


@kernel
def list_endings(state: State, mind: Mind, work: Ints, merits: Ints, endings: Ints) -> int:
    """The best endings among the positions found, all going out if any does. Returns how many."""
    weights, seat, must_discard = mind["parameters"], state["to_move"], state["must_discard"] != 0
    stock, unseen, key = likely_stock(state, seat), unseen_by(state, seat), random_word(mind)
    hands = scratch(MOST_GUESSES)[: int(weights[GUESSES])]
    for guess in range(len(hands)):
        hands[guess] = guess_hand(state, next_seat(state, seat), unseen, mix(key, guess))
    listed, table, threats = 0, scratch(MOST_LAID), scratch(14)
    melding, may_swap = work[WAY_OUT] != 0 or weights[SHED] > 0, -int(state["max_swaps"] > 0)
    for node in range(ROOT, work[END], WORDS):
        hand = work[node + HAND]
        if not (work[node + NEW_HAND] or work[THOROUGH]):
            continue
        if work[WAY_OUT] and not empties(hand, work[SUM], must_discard):
            continue
        pairs = sums = top = 0
        if melding:
            after = clone(state)
            end_turn_so(after, mind, work, node << 4 | MELD_ALL)
            pairs, sums, top = after["table_pairs"], after["table_sums"], top_discard(after)
        else:
            table_at(work, node, table)
            for place in range(work[LAID]):
                pairs, sums = pairs | PAIRS_IN[table[place]], sums | SUMS_IN[table[place]]
        pairs, sums = pairs & may_swap, sums & may_swap
        weigh_threats(state, hands, stock, pairs, sums, threats)
        if melding:
            left = fewest_left(hand, 0, must_discard, cards_in(hand) + 1) if weights[SHED] else 0
            worth = lasting_worth(mind, 0, pairs) - weights[SHED] * left
            merit = int(UNIT * worth - weights[DENY] * threats[top])
            listed = enrol(merits, endings, listed, merit, node << 4 | MELD_ALL)
            continue
        for rank in range(13, 0, -1):
            if hand >> 4 * (rank - 1) & 15:
                kept = hand - ONE[rank]
                ranks = quick_outs(kept, pairs, sums, must_discard) if weights[OUTS] else 0
                worth = lasting_worth(mind, kept, pairs) + worth_of_outs(mind, ranks, stock)
                merit = int(UNIT * worth - weights[DENY] * threats[rank])
                listed = enrol(merits, endings, listed, merit, node << 4 | rank)
    return listed
