"""Beliefs about the opponent's hand.

A uniform sample of the hidden cards ignores that players keep their good cards. These kernels move
such a sample towards deals in which the opponent exchanged sensibly.
"""

import math

from quatorze.agents.piquet.card_values import choose_discards, rank_cards
from quatorze.agents.piquet.parameters import SLOT
from quatorze.agents.search.top_k import UNIT
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.bits import nth_bit
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, count, scratch
from quatorze.envs.piquet.hidden.constraints import FREE, SURE, fits
from quatorze.envs.piquet.hidden.resampling import unseen_by
from quatorze.envs.piquet.state import EXCHANGED, HAND, State
from quatorze.envs.runtime.policy import PolicyState, random_below, random_word

_STEPS = 300


@kernel
def discard_regret(state: State, policy_state: PolicyState, dealt: int, discards: int) -> float:
    """The value of these discards, less that of the cheapest discards of the same number."""
    ranked = scratch(HAND)
    rank_cards(state, policy_state, dealt, ranked)
    regret = 0
    for place in range(count(dealt)):
        sign = (discards >> (ranked[place] & 63) & 1) - int(place < count(discards))
        regret += sign * (ranked[place] >> 6)
    return regret / UNIT


@inline_kernel
def swapped(cards: int, pair: int) -> int:
    """The set of cards after the two in `pair` have changed places."""
    return cards ^ pair if count(cards & pair) == 1 else cards


@kernel
def reweight_hand(state: State, policy_state: PolicyState, seat: int, notes: Ints) -> None:
    """Resample the opponent's hand in the tricks, with weight exp(-trust * discard regret).

    This is the algorithm of Metropolis et al. (1953). Each step proposes to swap two cards, and
    rejects a hand that breaks the constraints, which `resample` left in `notes`.
    """
    opponent, trust = 1 - seat, policy_state["parameters"][SLOT.trust]
    if state["shown"][opponent] or not trust:
        return
    hand = int(state["hand"][opponent] | state["played"][opponent])
    dealt, discards = int(state["dealt"][opponent]), int(state["discards"][opponent])
    cards = unseen_by(state, seat) | hand
    before = discard_regret(state, policy_state, dealt, discards)
    for _ in range(_STEPS):
        pair = bit(nth_bit(dealt, random_below(policy_state, state["hand_size"])))
        pair ^= bit(nth_bit(cards, random_below(policy_state, count(cards))))
        held = swapped(hand, pair)
        allowed = not (held & ~(notes[SURE] | notes[FREE]) or notes[SURE] & ~held)
        if allowed and pair and (held == hand or fits(state, notes, held)):
            new_dealt, new_discards = swapped(dealt, pair), swapped(discards, pair)
            after = discard_regret(state, policy_state, new_dealt, new_discards)
            uniform = (random_word(policy_state) & 0xFFFFFF) / 0x1000000
            if after <= before or uniform < math.exp(trust * (before - after)):
                hand, dealt, discards, before = held, new_dealt, new_discards, after
    state["hand"][opponent] = hand & ~state["played"][opponent]


@kernel
def redo_exchange(state: State, policy_state: PolicyState, opponent: int) -> None:
    """Replace the opponent's sampled discards with the heuristic's choice of as many cards."""
    number = int(state["said"][opponent, EXCHANGED])
    if number:
        taken = state["hand"][opponent] & ~state["dealt"][opponent]
        state["hand"][opponent] = state["dealt"][opponent]
        state["discards"][opponent] = choose_discards(state, policy_state, opponent, number, number)
        state["hand"][opponent] ^= state["discards"][opponent] | taken
