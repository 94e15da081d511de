"""The heuristic value of each way to end a turn.

A meld that does not go out gains nothing: its cards are as useful in the hand, where the next
player cannot reach them. So only a heuristic with a positive `shed` weight makes one.
"""

from quatorze.agents.le14.greedy import fewest_left
from quatorze.agents.le14.heuristic.belief import is_naive, possible_stock
from quatorze.agents.le14.parameters import MAX_FINALISTS, MAX_GUESSES, SLOT
from quatorze.agents.le14.queries import if_swaps_allowed, next_seat, one_of_each, top_discard
from quatorze.agents.le14.solver.one_swap import one_swap_outs
from quatorze.agents.le14.solver.outs import draw_probability
from quatorze.agents.le14.solver.plans import MELD_ALL, play_ending
from quatorze.agents.le14.solver.positions import (
    END,
    HAND,
    NEW_HAND,
    NODE_WORDS,
    ROOT,
    SUM,
    WAY_OUT,
    empties,
    offers_at,
)
from quatorze.agents.search.top_k import UNIT, deduplicate, insert_top_k
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, clone, count, lowest, scratch, without_lowest
from quatorze.envs.le14.combinations import ONE, cards_in, top_rank, total
from quatorze.envs.le14.state import State
from quatorze.envs.runtime.policy import PolicyState

_SQUARES = sum(rank * rank for rank in range(14))


@kernel
def next_out_probabilities(
    state: State, hands: Ints, stock: int, pairs: int, sums: int, tops: int, by_top: Ints
) -> None:
    """Fill `by_top`: for some top discards, the probability that the next player goes out.

    It is the mean over `hands`, which are samples of that player's hand. `tops` has bit `4 * rank`
    for each top discard wanted, with rank 0 for none.
    """
    if is_naive(state, next_seat(state, state["to_move"])):
        pairs = sums = 0
    outs, misses = scratch(MAX_GUESSES), scratch(MAX_GUESSES)
    for place in range(len(hands)):
        outs[place] = one_swap_outs(hands[place], pairs, sums, state["must_discard"] != 0)
    from_stock = 0
    for place in range(len(hands)):
        probability = int(UNIT * draw_probability(outs[place], stock))
        from_stock += probability
        misses[place] = UNIT - probability
    while tops:
        top, tops, from_top = lowest(tops) >> 2, without_lowest(tops), 0
        for place in range(len(hands)):
            from_top += misses[place] & -(outs[place] >> top & 1)
        by_top[top] = (from_stock + from_top) // max(1, len(hands))


@inline_kernel
def value_of_outs(policy_state: PolicyState, ranks: int, stock: int) -> float:
    """The value of these outs: their share of the stock, plus a bonus for likely discards."""
    from_stock, high = draw_probability(ranks, stock), 0
    for rank in range(1, 14):
        high += (ranks >> rank & 1) * rank * rank
    weights = policy_state["parameters"]
    return weights[SLOT.outs] * from_stock + weights[SLOT.high] * (1 - from_stock) * high / _SQUARES


@inline_kernel
def long_term_value(policy_state: PolicyState, kept: int, pairs: int) -> float:
    """The value of a hand and of the pairs left on the table, beyond the next turn."""
    weights = policy_state["parameters"]
    value = weights[SLOT.cards] * cards_in(kept) + weights[SLOT.total] * total(kept) / 14
    return value + weights[SLOT.pairs] * count(pairs)


@kernel
def list_endings(
    state: State,
    policy_state: PolicyState,
    work: Ints,
    hands: Ints,
    every_position: bool,
    scores: Ints,
    endings: Ints,
) -> int:
    """List the best endings, given samples of the next player's hand. Returns how many.

    If any ending goes out, only those that do are listed. Without `every_position`, only the first
    position found for each hand is considered.
    """
    weights, must_discard = policy_state["parameters"], state["must_discard"] != 0
    stock = possible_stock(state, state["to_move"])
    listed, offers, threats = 0, scratch(2), scratch(14)
    melding = work[WAY_OUT] != 0 or weights[SLOT.shed] > 0
    for node in range(ROOT, work[END], NODE_WORDS):
        hand = work[node + HAND]
        if not (work[node + NEW_HAND] or every_position):
            continue
        if work[WAY_OUT] and not empties(hand, work[SUM], must_discard):
            continue
        pairs = sums = top = 0
        if melding:
            after = clone(state)
            play_ending(after, policy_state, work, node << 4 | MELD_ALL)
            pairs, sums, top = after["table_pairs"], after["table_sums"], top_discard(after)
        else:
            offers_at(work, node, offers)
            pairs, sums = offers[0], offers[1]
        pairs, sums = if_swaps_allowed(state, pairs), if_swaps_allowed(state, sums)
        tops = bit(4 * top) if melding else one_of_each(hand) << 4
        next_out_probabilities(state, hands, stock, pairs, sums, tops, threats)
        if melding:
            value = long_term_value(policy_state, 0, pairs)
            if weights[SLOT.shed]:
                value -= weights[SLOT.shed] * fewest_left(hand, 0, must_discard, cards_in(hand) + 1)
            score = int(UNIT * value - weights[SLOT.deny] * threats[top])
            listed = insert_top_k(scores, endings, listed, score, node << 4 | MELD_ALL)
            continue
        discards = one_of_each(hand)
        while discards:
            rank = top_rank(discards)
            kept, discards = hand - ONE[rank], discards - ONE[rank]
            ranks = one_swap_outs(kept, pairs, sums, must_discard) if weights[SLOT.outs] else 0
            value = long_term_value(policy_state, kept, pairs)
            value += value_of_outs(policy_state, ranks, stock)
            score = int(UNIT * value - weights[SLOT.deny] * threats[rank])
            listed = insert_top_k(scores, endings, listed, score, node << 4 | rank)
    return listed


@kernel
def list_candidates(
    state: State, policy_state: PolicyState, work: Ints, hands: Ints, endings: Ints
) -> int:
    """List varied endings for a search to evaluate. Returns how many.

    Three kinds get up to a third of the list each: the best with one position for each hand; the
    best of all, which often differ only in the table; and, if the hand could go out, the best that
    stay in, which is sometimes safer.
    """
    scores, share, way_out = scratch(MAX_FINALISTS), len(endings) // 3, work[WAY_OUT]
    listed = 0
    for kind in range(3 if way_out and state["packets_left"][state["to_move"]] else 2):
        work[WAY_OUT] = way_out if kind < 2 else 0
        places = endings[listed : listed + share]
        listed += list_endings(state, policy_state, work, hands, kind == 1, scores[:share], places)
    work[WAY_OUT] = way_out
    return deduplicate(endings, listed)
