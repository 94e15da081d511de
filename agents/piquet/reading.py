"""Likely deals: those that fit what is public, leaning to those in which the other's exchange
makes sense. People keep their good cards, which an even draw would ignore."""

import math

from quatorze.agents.piquet.weights import TRUST
from quatorze.agents.piquet.worth import discards, rank_cards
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
def folly(state: State, policy_state: PolicyState, dealt: int, thrown: int) -> float:
    """How much more the thrown cards were worth than the least that could have been thrown."""
    ranked = scratch(HAND)
    rank_cards(state, policy_state, dealt, ranked)
    excess = 0
    for place in range(HAND):
        sign = (thrown >> (ranked[place] & 63) & 1) - int(place < count(thrown))
        excess += sign * (ranked[place] >> 6)
    return excess / UNIT


@inline_kernel
def traded(cards: int, pair: int) -> int:
    """The set after two cards have changed places."""
    return cards ^ pair if count(cards & pair) == 1 else cards


@kernel
def make_likely(state: State, policy_state: PolicyState, seat: int, notes: Ints) -> None:
    """Reshape the other's hand in a fresh deal at the tricks, by a Metropolis walk."""
    other, trust = 1 - seat, policy_state["parameters"][TRUST]
    if state["shown"][other] or not trust:
        return
    hand = int(state["hand"][other] | state["played"][other])
    dealt, thrown = int(state["dealt"][other]), int(state["discards"][other])
    cards = unseen_by(state, seat) | hand
    before = folly(state, policy_state, dealt, thrown)
    for _ in range(_STEPS):
        pair = bit(nth_bit(dealt, random_below(policy_state, HAND))) ^ bit(
            nth_bit(cards, random_below(policy_state, count(cards)))
        )
        held = traded(hand, pair)
        allowed = not (held & ~(notes[SURE] | notes[FREE]) or notes[SURE] & ~held)
        if allowed and pair and (held == hand or fits(state, notes, held)):
            after = folly(state, policy_state, traded(dealt, pair), traded(thrown, pair))
            chance = (random_word(policy_state) & 0xFFFFFF) / 0x1000000
            if after <= before or chance < math.exp(trust * (before - after)):
                hand, dealt, thrown, before = held, traded(dealt, pair), traded(thrown, pair), after
    state["hand"][other] = hand & ~state["played"][other]


@kernel
def redo_exchange(state: State, policy_state: PolicyState, other: int) -> None:
    """In a fresh deal before the declarations, have the other throw as many cards, but well."""
    number = int(state["said"][other, EXCHANGED])
    if number:
        taken = state["hand"][other] & ~state["dealt"][other]
        state["hand"][other] = state["dealt"][other]
        state["discards"][other] = discards(state, policy_state, other, number, number)
        state["hand"][other] ^= state["discards"][other] | taken
