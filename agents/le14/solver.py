"""Every position that swaps and trades can reach in one turn of Le 14.

Melds can wait until last: a swap with a combination just melded only regroups cards that could
have stayed in the hand. So the search is over swaps alone, which keep the hand's sum, and that
sum modulo 14 names the one card with which the hand can go out.

Positions with a hand not seen before are searched first. That finds nearly every way out within
a few dozen positions; a thorough search then goes on through all the others.
"""

import numpy as np

from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import lowest, mix, scratch, without_lowest
from quatorze.envs.le14.combinations import (
    HEAP,
    MERGED,
    ONE,
    PAIR_HEAP,
    PAIR_SUM,
    PAIRS_IN,
    SPLIT,
    SUMS_IN,
    allowed,
    singles,
    splits,
    total,
)
from quatorze.envs.le14.state import CARDS, COMBINATIONS, GIVE_PAIR, PICK, TAKE_PAIR, TRADE, State

# A search keeps all in one array: these words, the table, the positions, and a hash set.
SWAPS, THOROUGH, END, WAY_OUT, SPENT, BOUND, SUM, MUST_DISCARD, LAID = range(9)
_SEEN, _SEEN_SIZE, _TABLE = range(9, 12)
MOST_LAID = CARDS // 2
ROOT = _TABLE + MOST_LAID
# A position. Its move is the first action, then a byte each for two places on the table.
HAND, _HASH, PARENT, MOVE, DEPTH, NEW_HAND, WORDS = range(7)

# The hash of a table is the sum of these; any random words that cannot overflow will do.
_CODES = np.array([mix(14, number) >> 7 for number in range(COMBINATIONS)], np.int64)
TAKEN = PAIR_HEAP - ONE[PAIR_SUM]  # what "one for two" adds to the hand


def words_for(budget: int) -> int:
    """The size of the array for a search of so many positions."""
    return ROOT + WORDS * budget + (4 << (budget - 1).bit_length())


@inline_kernel
def empties(hand: int, its_sum: int, must_discard: bool) -> bool:
    """Whether melds, and perhaps a discard, leave nothing of this hand."""
    last = its_sum % 14
    if last and not hand >> 4 * (last - 1) & 15:
        return False
    if must_discard and not last:
        return False
    rest = hand - ONE[last]
    if its_sum < 42:  # beside one combination, the others make 14 too
        return its_sum < 28 or allowed(rest, 0) | allowed(rest, 1) != 0
    return splits(rest, 0)


@inline_kernel
def slot_for(work: Ints, key: int) -> int:
    """Where the hash set holds this key, or would. The low 7 bits of an entry are its depth."""
    slot = key >> 7
    while True:
        slot &= work[_SEEN_SIZE] - 1
        entry = work[work[_SEEN] + slot]
        if not entry or (entry ^ key) >> 7 == 0:
            return work[_SEEN] + slot
        slot += 1


@inline_kernel
def is_new(work: Ints, hand: int) -> bool:
    return work[slot_for(work, mix(hand, 1))] == 0


@kernel
def reach(work: Ints, parent: int, move: int, hand: int, table_hash: int) -> int:
    """Note a position, unless it was reached before in as few swaps. Returns it, or 0."""
    depth = work[parent + DEPTH] + 1 if parent else 0
    key = mix(table_hash, 0) & -128 | 1 << 62
    slot = slot_for(work, key)
    if work[slot] and work[slot] & 127 <= depth:
        return 0
    if depth > work[SWAPS] or work[END] == work[_SEEN]:
        work[BOUND if depth > work[SWAPS] else SPENT] = 1
        return 0
    node = work[END]
    work[END] += WORDS
    work[slot] = key | depth
    work[node + HAND], work[node + _HASH] = hand, table_hash
    work[node + PARENT], work[node + MOVE], work[node + DEPTH] = parent, move, depth
    slot = slot_for(work, mix(hand, 1))
    work[node + NEW_HAND] = work[slot] == 0
    if not work[slot]:
        work[slot] = mix(hand, 1)
        if not work[WAY_OUT] and empties(hand, work[SUM], work[MUST_DISCARD] != 0):
            work[WAY_OUT] = node
    return node


@inline_kernel
def swap_on(table: Ints, move: int) -> None:
    first, here, there = move >> 16, move >> 8 & 255, move & 255
    if first >= TRADE:
        table[here], table[there] = (
            MERGED[table[here], first - TRADE],
            SPLIT[table[there], first - TRADE],
        )
    elif first >= GIVE_PAIR:
        table[here] = SPLIT[table[here], first - GIVE_PAIR]
    else:
        table[here] = MERGED[table[here], first - TAKE_PAIR]


@kernel
def follow_swaps(work: Ints, node: int, table: Ints) -> None:
    if work[node + PARENT] != ROOT:
        follow_swaps(work, work[node + PARENT], table)
    swap_on(table, work[node + MOVE])


@inline_kernel
def table_at(work: Ints, node: int, table: Ints) -> None:
    """The combinations on the table in this position."""
    for place in range(work[LAID]):
        table[place] = work[_TABLE + place]
    if node != ROOT:
        follow_swaps(work, node, table)


@kernel
def offers_at(work: Ints, node: int, offers: Ints) -> None:
    """The pairs that the table then holds, and those whose sums it holds."""
    table = scratch(MOST_LAID)
    table_at(work, node, table)
    offers[:] = 0
    for combination in table[: work[LAID]]:
        offers[0] |= PAIRS_IN[combination]
        offers[1] |= SUMS_IN[combination]


@kernel
def write_swaps(work: Ints, node: int, actions: Ints) -> int:
    """The actions that lead to this position. Returns how many."""
    if node == ROOT:
        return 0
    written, table = write_swaps(work, work[node + PARENT], actions), scratch(MOST_LAID)
    table_at(work, work[node + PARENT], table)
    move = work[node + MOVE]
    actions[written], actions[written + 1] = move >> 16, PICK + table[move >> 8 & 255]
    if move >> 16 < TRADE:
        return written + 2
    actions[written + 2] = PICK + table[move & 255]
    return written + 3


@kernel
def try_swaps(work: Ints, node: int, table: Ints) -> None:
    hand, table_hash = work[node + HAND], work[node + _HASH]
    for giving in range(2):
        possible = allowed(hand, 2) if giving else singles(hand)
        for place in range(work[LAID]):
            old = table[place]
            pairs = possible & (SUMS_IN[old] if giving else PAIRS_IN[old])
            while pairs:
                pair, pairs = lowest(pairs), without_lowest(pairs)
                after = hand - TAKEN[pair] if giving else hand + TAKEN[pair]
                if work[THOROUGH] or is_new(work, after):
                    new = SPLIT[old, pair] if giving else MERGED[old, pair]
                    move = ((GIVE_PAIR if giving else TAKE_PAIR) + pair) << 16 | place << 8
                    reach(work, node, move, after, table_hash - _CODES[old] + _CODES[new])


@inline_kernel
def opens_a_hand(work: Ints, hand: int, takes: int) -> bool:
    """Whether taking one of these pairs gives a hand not seen before."""
    while takes:
        if is_new(work, hand + TAKEN[lowest(takes)]):
            return True
        takes = without_lowest(takes)
    return False


@kernel
def try_trades(work: Ints, node: int, table: Ints) -> None:
    hand = work[node + HAND]
    may_take = singles(hand)
    for here in range(work[LAID]):
        source = table[here]
        for there in range(work[LAID] if PAIRS_IN[source] else 0):
            target = table[there]
            pairs = PAIRS_IN[source] & SUMS_IN[target] if here != there else 0
            while pairs:
                pair, pairs = lowest(pairs), without_lowest(pairs)
                merged, split = MERGED[source, pair], SPLIT[target, pair]
                # A trade leaves the same cards on the table, so only the pairs on offer change.
                takes = (PAIRS_IN[merged] | PAIRS_IN[split]) & may_take
                opens = opens_a_hand(work, hand, takes)
                if opens or work[THOROUGH]:
                    change = _CODES[merged] + _CODES[split] - _CODES[source] - _CODES[target]
                    move = (TRADE + pair) << 16 | here << 8 | there
                    child = reach(work, node, move, hand, work[node + _HASH] + change)
                    if child and opens:
                        table[here], table[there] = merged, split
                        try_swaps(work, child, table)
                        table[here], table[there] = source, target


@kernel
def prepare(work: Ints, state: State, budget: int, swaps: int, thorough: bool) -> None:
    """Set up searches on this state's table."""
    work[SWAPS], work[THOROUGH] = swaps, thorough
    work[MUST_DISCARD], work[LAID], work[_SEEN_SIZE] = state["must_discard"], 0, 4
    work[_SEEN] = ROOT + WORDS * budget
    while work[_SEEN_SIZE] < 4 * budget:
        work[_SEEN_SIZE] *= 2
    for word in range(2):
        laid = state["laid"][word]
        while laid:
            combination, laid = 64 * word + lowest(laid), without_lowest(laid)
            for _ in range(state["table"][combination]):
                work[_TABLE + work[LAID]] = combination
                work[LAID] += 1


@kernel
def expand(work: Ints, stops: bool) -> None:
    table = scratch(MOST_LAID)
    swapped = traded = ROOT
    while traded < work[END] and not (work[SPENT] or (stops and work[WAY_OUT])):
        node = swapped if swapped < work[END] else traded
        if work[node + NEW_HAND] or work[THOROUGH]:
            table_at(work, node, table)
            if node == swapped:
                try_swaps(work, node, table)
            if node != swapped or work[THOROUGH]:
                try_trades(work, node, table)
        if node != swapped or work[THOROUGH]:
            traded += WORDS
        swapped += WORDS * int(node == swapped)


@kernel
def explore(work: Ints, hand: int, stops: bool) -> int:
    """Search from this hand; if `stops`, only until it can go out. Returns that position, or 0."""
    work[END], work[SUM] = ROOT, total(hand)
    work[WAY_OUT] = work[SPENT] = work[BOUND] = 0
    work[work[_SEEN] : work[_SEEN] + work[_SEEN_SIZE]] = 0
    reach(work, 0, 0, hand, 0)
    for thorough in range(work[THOROUGH] + 1):
        work[THOROUGH] = thorough
        expand(work, stops)
    return work[WAY_OUT]


@kernel
def may_go_out(work: Ints, hand: int) -> bool:
    """False if the card to go out with is in neither the hand nor the table."""
    last = total(hand) % 14
    if not last:
        return not work[MUST_DISCARD]
    for place in range(work[LAID]):
        hand |= HEAP[work[_TABLE + place]]
    return hand >> 4 * (last - 1) & 15 != 0


@kernel
def goes_out(work: Ints, hand: int) -> bool:
    if empties(hand, total(hand), work[MUST_DISCARD] != 0):
        return True
    return may_go_out(work, hand) and explore(work, hand, True) != 0
