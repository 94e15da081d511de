"""Guesses at hands. A player's last turn says much of his: he would have gone out with the card
that he discarded had he been able, taken any pair that he could, and kept the better cards.

A plain player is one who has melded without going out, and has yet to swap. He is taken to see no
swaps, to meld all that he can and to throw his highest.
"""

import math

from quatorze.agents.le14.outs import chance_of, outs_on_table
from quatorze.agents.le14.weights import TRIES
from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import mix
from quatorze.envs.le14.combinations import ONE, allowed, cards_in, singles, total
from quatorze.envs.le14.hidden.resampling import any_card, stock_from, unseen_by
from quatorze.envs.le14.state import State
from quatorze.envs.runtime.policy import PolicyState, random_word

# These are about what best foretells the outs of `heuristic` in its own games.
_OVERSIGHT = 0.03  # the chance that a player misses a way out, or a pair to take
_PASSED_OUT = 0.5  # for an out that he left on the pile: his hand may have changed since
_CARE = 20.0  # the log odds of a discard grow by this times the chance of going out next,
_HIGH_FIRST = 0.35  # and by this with each rank
_LOW_KEPT = 0.02  # earlier discards were high too, so each pip in a hand makes it less likely


@inline_kernel
def next_seat(state: State, seat: int) -> int:
    return seat + 1 if seat + 1 < state["players"] else 0


@inline_kernel
def is_plain(state: State, seat: int) -> bool:
    return state["sheds"][seat] != 0 and not state["has_swapped"][seat]


@kernel
def likely_stock(state: State, seat: int) -> int:
    unseen = unseen_by(state, seat)
    return stock_from(state, seat, unseen) if state["stock_size"] else int(state["pile_heap"])


@kernel
def some_cards(heap: int, number: int, key: int) -> int:
    cards = 0
    for card in range(number):
        cards += ONE[any_card(heap - cards, mix(key, card))]
    return cards


@kernel
def likelihood(state: State, seat: int, hand: int, stock: int) -> float:
    """Of the seat's having ended its last turn with this hand, on this table."""
    discarded, passed_over = int(state["discarded"][seat]), int(state["passed_over"][seat])
    if is_plain(state, seat):
        melds = allowed(hand, 0) | allowed(hand, 1)
        return _OVERSIGHT ** (cards_in(hand >> 4 * discarded) + int(melds != 0))
    ranks = outs_on_table(state, hand)
    chance, choices = chance_of(ranks, stock), 1.0
    for rank in range(1, 14):
        if rank != discarded and hand >> 4 * (rank - 1) & 15:
            other = outs_on_table(state, hand + ONE[discarded] - ONE[rank])
            gain = chance_of(other, stock) - chance
            choices += math.exp(_CARE * gain + _HIGH_FIRST * (rank - discarded))
    left_a_pair = state["max_swaps"] > 0 and singles(hand) & state["table_pairs"] != 0
    missed = (ranks >> discarded & 1) + int(left_a_pair)
    weight = _OVERSIGHT**missed * (_PASSED_OUT if ranks >> passed_over & 1 else 1.0)
    return weight * math.exp(-_LOW_KEPT * total(hand)) / choices


@kernel
def can_be_read(state: State, seat: int) -> bool:
    """Whether the seat kept its hand last turn, and nobody has gone out onto the table since."""
    if is_plain(state, seat):  # the table is nothing to him
        return state["discarded"][seat] != 0
    while seat != state["to_move"] and state["discarded"][seat]:
        seat = next_seat(state, seat)
    return seat == state["to_move"]


@kernel
def likely_hand(state: State, policy_state: PolicyState, seat: int, unseen: int, stock: int) -> int:
    """A hand for this seat, picked by its likelihood from as many as the policy_state tries."""
    tries = int(policy_state["parameters"][TRIES]) if can_be_read(state, seat) else 1
    known, picked, so_far = int(state["known"][seat]), 0, 0.0
    for _ in range(tries):
        word = random_word(policy_state)
        hand = known + some_cards(unseen, state["size"][seat] - cards_in(known), word)
        weight = likelihood(state, seat, hand, stock) if tries > 1 else 1.0
        so_far += weight
        if not picked or (word & 0xFFFF) * so_far < 0x10000 * weight:
            picked = hand
    return picked


@kernel
def guess_next_hands(state: State, policy_state: PolicyState, hands: Ints) -> None:
    """Hands for the player after the mover."""
    seat = int(state["to_move"])
    unseen, stock = unseen_by(state, seat), likely_stock(state, seat)
    for place in range(len(hands)):
        hands[place] = likely_hand(state, policy_state, next_seat(state, seat), unseen, stock)


@kernel
def guess_worlds(state: State, policy_state: PolicyState, worlds: Ints) -> None:
    """For each world a heap a seat: the others' hands, and the mover's own next packet."""
    mover = int(state["to_move"])
    all_unseen, stock = unseen_by(state, mover), likely_stock(state, mover)
    packet = state["packets_left"][mover] + 1 if state["packets_left"][mover] else 0
    for world in range(0, len(worlds), MAX_SEATS):
        unseen = all_unseen
        for seat in range(state["players"]):
            if seat != mover:
                worlds[world + seat] = likely_hand(state, policy_state, seat, unseen, stock)
                unseen -= worlds[world + seat] - state["known"][seat]
        worlds[world + mover] = some_cards(unseen, packet, random_word(policy_state))
