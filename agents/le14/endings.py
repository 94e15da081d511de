"""What each way to end a turn is worth, by rule of thumb.

A meld that does not go out gains nothing: its cards serve as well from the hand, where the next
player cannot use them. So only a heuristic that is told to shed makes one.
"""

from quatorze.agents.le14.greedy import fewest_left
from quatorze.agents.le14.outs import chance_of, quick_outs
from quatorze.agents.le14.plans import MELD_ALL, end_turn_so
from quatorze.agents.le14.reading import is_plain, likely_stock, next_seat
from quatorze.agents.le14.solver import (
    END,
    HAND,
    NEW_HAND,
    ROOT,
    SUM,
    WAY_OUT,
    WORDS,
    empties,
    offers_at,
)
from quatorze.agents.le14.weights import (
    CARDS_KEPT,
    DENY,
    HIGH,
    MOST_FINALISTS,
    OUTS,
    PAIRS_LEFT,
    SHED,
    TOTAL,
)
from quatorze.agents.search.top_k import UNIT, insert_top_k, without_repeats
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import clone, count, scratch
from quatorze.envs.le14.combinations import ONE, cards_in, total
from quatorze.envs.le14.state import State
from quatorze.envs.runtime.policy import PolicyState

_SQUARES = sum(rank * rank for rank in range(14))


@inline_kernel
def top_discard(state: State) -> int:
    return int(state["pile"][state["pile_size"] - 1]) if state["pile_size"] else 0


@kernel
def weigh_threats(
    state: State, hands: Ints, stock: int, pairs: int, sums: int, by_top: Ints
) -> None:
    """For each top discard, the chance that the next player goes out with one of these hands."""
    by_top[:] = 0
    if is_plain(state, next_seat(state, state["to_move"])):
        pairs = sums = 0
    for hand in hands:
        ranks = quick_outs(hand, pairs, sums, state["must_discard"] != 0)
        from_stock = int(UNIT * chance_of(ranks, stock))
        for top in range(14):
            by_top[top] += UNIT if ranks >> top & 1 else from_stock
    for top in range(14):
        by_top[top] //= max(1, len(hands))


@inline_kernel
def worth_of_outs(policy_state: PolicyState, ranks: int, stock: int) -> float:
    from_stock, high = chance_of(ranks, stock), 0
    for rank in range(1, 14):
        high += (ranks >> rank & 1) * rank * rank
    return (
        policy_state["parameters"][OUTS] * from_stock
        + policy_state["parameters"][HIGH] * (1 - from_stock) * high / _SQUARES
    )


@inline_kernel
def lasting_worth(policy_state: PolicyState, kept: int, pairs: int) -> float:
    """What a hand and a table are worth beyond the next turn."""
    weights = policy_state["parameters"]
    worth = weights[CARDS_KEPT] * cards_in(kept) + weights[TOTAL] * total(kept) / 14
    return worth + weights[PAIRS_LEFT] * count(pairs)


@kernel
def list_endings(
    state: State,
    policy_state: PolicyState,
    work: Ints,
    hands: Ints,
    every: bool,
    merits: Ints,
    endings: Ints,
) -> int:
    """The best endings against these `hands`, all going out if any does. Returns how many.

    They are from `every` position found, or from one for each hand.
    """
    weights, must_discard = policy_state["parameters"], state["must_discard"] != 0
    stock = likely_stock(state, state["to_move"])
    listed, offers, threats = 0, scratch(2), scratch(14)
    melding, may_swap = work[WAY_OUT] != 0 or weights[SHED] > 0, -int(state["max_swaps"] > 0)
    for node in range(ROOT, work[END], WORDS):
        hand = work[node + HAND]
        if not (work[node + NEW_HAND] or every):
            continue
        if work[WAY_OUT] and not empties(hand, work[SUM], must_discard):
            continue
        pairs = sums = top = 0
        if melding:
            after = clone(state)
            end_turn_so(after, policy_state, work, node << 4 | MELD_ALL)
            pairs, sums, top = after["table_pairs"], after["table_sums"], top_discard(after)
        else:
            offers_at(work, node, offers)
            pairs, sums = offers[0], offers[1]
        pairs, sums = pairs & may_swap, sums & may_swap
        weigh_threats(state, hands, stock, pairs, sums, threats)
        if melding:
            left = fewest_left(hand, 0, must_discard, cards_in(hand) + 1) if weights[SHED] else 0
            worth = lasting_worth(policy_state, 0, pairs) - weights[SHED] * left
            merit = int(UNIT * worth - weights[DENY] * threats[top])
            listed = insert_top_k(merits, endings, listed, merit, node << 4 | MELD_ALL)
            continue
        for rank in range(13, 0, -1):
            if hand >> 4 * (rank - 1) & 15:
                kept = hand - ONE[rank]
                ranks = quick_outs(kept, pairs, sums, must_discard) if weights[OUTS] else 0
                worth = lasting_worth(policy_state, kept, pairs) + worth_of_outs(
                    policy_state, ranks, stock
                )
                merit = int(UNIT * worth - weights[DENY] * threats[rank])
                listed = insert_top_k(merits, endings, listed, merit, node << 4 | rank)
    return listed


@kernel
def list_finalists(
    state: State, policy_state: PolicyState, work: Ints, hands: Ints, endings: Ints
) -> int:
    """Endings of each kind that a search should weigh, a third of the list at most for each.

    Those that differ only in the table would crowd out all other hands, so they are listed apart.
    So are those that stay in when the hand could go out, which is now and then the safer course.
    """
    merits, share, way_out = scratch(MOST_FINALISTS), len(endings) // 3, work[WAY_OUT]
    listed = 0
    for kind in range(3 if way_out and state["packets_left"][state["to_move"]] else 2):
        work[WAY_OUT] = way_out if kind < 2 else 0
        places = endings[listed : listed + share]
        listed += list_endings(state, policy_state, work, hands, kind == 1, merits[:share], places)
    work[WAY_OUT] = way_out
    return without_repeats(endings, listed)
