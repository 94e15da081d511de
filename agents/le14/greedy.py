"""`greedy` in Le 14. It is a fixed baseline: its moves must never change."""

from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import lowest, without_lowest
from quatorze.envs.le14.combinations import HEAP, ONE, melds_with_top, top_rank
from quatorze.envs.le14.state import DISCARD, DRAW, DRAW_DISCARD, DRAW_STOCK, LAY_OUT, State
from quatorze.envs.runtime.policy import PolicyState

_NEVER = 1000


@kernel
def fewest_left(hand: int, first: int, must_keep: bool, limit: int) -> int:
    """The fewest cards left by melds numbered `first` or more, capped at `limit`.

    The recursion tries each meld of the highest card, and then keeping every card of that rank.
    """
    if not hand:
        return limit if must_keep else min(0, limit)
    rank = top_rank(hand)
    for word in range(2):
        melds = melds_with_top(hand, rank, word, first)
        while melds and limit > must_keep:
            meld = 64 * word + lowest(melds)
            limit = fewest_left(hand - HEAP[meld], meld, must_keep, limit)
            melds = without_lowest(melds)
    kept = hand >> 4 * (rank - 1)
    if kept < limit:
        limit = kept + fewest_left(hand - kept * int(ONE[rank]), 0, False, limit - kept)
    return limit


@kernel
def greedy(state: State, policy_state: PolicyState) -> int:
    hand, must_keep = state["hand"][state["to_move"]], state["must_discard"] != 0
    if state["phase"] == DRAW:
        if state["pile_size"]:
            hand += ONE[state["pile"][state["pile_size"] - 1]]
            if fewest_left(hand, 0, must_keep, 2) < 2:
                return DRAW_DISCARD
        return DRAW_STOCK
    if state["legal"][0] or state["legal"][1]:
        laying_out = state["phase"] == LAY_OUT
        left = 0 if laying_out else fewest_left(hand, 0, must_keep, _NEVER)
        for word in range(2):
            melds = state["legal"][word]
            while melds:
                meld = 64 * word + lowest(melds)
                if laying_out or fewest_left(hand - HEAP[meld], 0, must_keep, left + 1) == left:
                    return meld
                melds = without_lowest(melds)
    return DISCARD + top_rank(hand)
