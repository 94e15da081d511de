"""Beliefs about hidden hands, from each player's last turn.

A player is assumed to go out when possible, to take any pair on offer, and to prefer discards that
are high and that leave many outs.

A naive player is one who has melded without going out and has never swapped. Such a player is
assumed to see no swaps, to meld all that is possible, and to discard the highest card.
"""

import math

from quatorze.agents.le14.parameters import SLOT
from quatorze.agents.le14.queries import if_swaps_allowed, next_seat, one_of_each
from quatorze.agents.le14.solver.outs import draw_probability, outs_on_table
from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import lowest, mix, scratch, without_lowest
from quatorze.envs.le14.combinations import ONE, allowed, cards_in, singles, total
from quatorze.envs.le14.hidden.resampling import any_card, stock_from, unseen_by
from quatorze.envs.le14.state import State
from quatorze.envs.runtime.policy import PolicyState, random_word

# Chosen to predict the outs of `heuristic` in its own games
_OVERSIGHT = 0.03  # the probability of missing a way out, or a pair to take
_PASSED_OUT = 0.5  # the weight of a hand with an out that its owner left on the pile
_CARE = 20.0  # a discard's logit, per unit of the probability of going out next turn
_HIGH_FIRST = 0.35  # a discard's logit, per rank
_LOW_KEPT = 0.02  # a hand's log-weight falls by this per pip, as earlier discards were high too


@inline_kernel
def is_naive(state: State, seat: int) -> bool:
    return state["sheds"][seat] != 0 and not state["has_swapped"][seat]


@kernel
def possible_stock(state: State, seat: int) -> int:
    """The cards that the next draw from the stock may be, as far as this seat knows."""
    unseen = unseen_by(state, seat)
    return stock_from(state, seat, unseen) if state["stock_size"] else int(state["pile_heap"])


@kernel
def sample_cards(heap: int, number: int, key: int) -> int:
    cards = 0
    for card in range(number):
        cards += ONE[any_card(heap - cards, mix(key, card))]
    return cards


@kernel
def likelihood(state: State, seat: int, hand: int, stock: int) -> float:
    """The unnormalised likelihood that the seat ended its last turn with this hand."""
    discarded, passed_over = int(state["discarded"][seat]), int(state["passed_over"][seat])
    if is_naive(state, seat):
        melds = allowed(hand, 0) | allowed(hand, 1)
        return _OVERSIGHT ** (cards_in(hand >> 4 * discarded) + int(melds != 0))
    # The look-ups come first and together, so that their waits for memory overlap.
    ranks, outs = outs_on_table(state, hand), scratch(14)
    others = discards = one_of_each(hand) & ~ONE[discarded]
    while discards:
        rank, discards = (lowest(discards) >> 2) + 1, without_lowest(discards)
        outs[rank] = outs_on_table(state, hand + ONE[discarded] - ONE[rank])
    probability, normaliser = draw_probability(ranks, stock), 1.0
    while others:
        rank, others = (lowest(others) >> 2) + 1, without_lowest(others)
        gain = draw_probability(outs[rank], stock) - probability
        normaliser += math.exp(_CARE * gain + _HIGH_FIRST * (rank - discarded))
    left_a_pair = singles(hand) & if_swaps_allowed(state, state["table_pairs"]) != 0
    missed = (ranks >> discarded & 1) + int(left_a_pair)
    weight = _OVERSIGHT**missed * (_PASSED_OUT if ranks >> passed_over & 1 else 1.0)
    return weight * math.exp(-_LOW_KEPT * total(hand)) / normaliser


@kernel
def last_turn_is_evidence(state: State, seat: int) -> bool:
    """Whether the seat kept its hand last turn, and nobody has since gone out onto the table."""
    if is_naive(state, seat):  # a naive player ignores the table
        return state["discarded"][seat] != 0
    while seat != state["to_move"] and state["discarded"][seat]:
        seat = next_seat(state, seat)
    return seat == state["to_move"]


@kernel
def sample_hand(state: State, policy_state: PolicyState, seat: int, unseen: int, stock: int) -> int:
    """Sample the seat's hand by importance resampling, from `tries` uniform proposals."""
    tries = int(policy_state["parameters"][SLOT.tries]) if last_turn_is_evidence(state, seat) else 1
    known, picked, total_weight = int(state["known"][seat]), 0, 0.0
    for _ in range(tries):
        word = random_word(policy_state)
        hand = known + sample_cards(unseen, state["size"][seat] - cards_in(known), word)
        weight = likelihood(state, seat, hand, stock) if tries > 1 else 1.0
        total_weight += weight
        if not picked or (word & 0xFFFF) * total_weight < 0x10000 * weight:
            picked = hand
    return picked


@kernel
def sample_next_hands(state: State, policy_state: PolicyState, hands: Ints) -> None:
    """Fill `hands` with samples of the next player's hand."""
    seat = int(state["to_move"])
    unseen, stock = unseen_by(state, seat), possible_stock(state, seat)
    for place in range(len(hands)):
        hands[place] = sample_hand(state, policy_state, next_seat(state, seat), unseen, stock)


@kernel
def sample_worlds(state: State, policy_state: PolicyState, worlds: Ints) -> None:
    """Fill `worlds` with determinizations, of MAX_SEATS heaps each.

    An opponent's heap is a hand. The mover's is the packet that it would pick up next.
    """
    mover = int(state["to_move"])
    all_unseen, stock = unseen_by(state, mover), possible_stock(state, mover)
    packet = state["packets_left"][mover] + 1 if state["packets_left"][mover] else 0
    for world in range(0, len(worlds), MAX_SEATS):
        unseen = all_unseen
        for seat in range(state["players"]):
            if seat != mover:
                worlds[world + seat] = sample_hand(state, policy_state, seat, unseen, stock)
                unseen -= worlds[world + seat] - state["known"][seat]
        worlds[world + mover] = sample_cards(unseen, packet, random_word(policy_state))
