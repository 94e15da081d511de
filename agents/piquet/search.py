"""`search` in Piquet: rollouts choose the exchange, and perfect-information Monte Carlo the cards.

For the latter see Ginsberg, "GIB: Imperfect Information in a Computationally Challenging Game"
(2001).
"""

import math

from quatorze.agents.piquet.belief import redo_exchange, reweight_hand
from quatorze.agents.piquet.card_values import choose_discards, rank_cards, value_of_draw
from quatorze.agents.piquet.heuristic import heuristic, needs_plan, next_pick, play_card
from quatorze.agents.piquet.parameters import SLOT
from quatorze.agents.piquet.solver import TABLE_WORDS, end_with_this_deal, value_cards
from quatorze.agents.search.top_k import UNIT, insert_top_k, sort_top_k
from quatorze.envs.core.loops import NOTES
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.heap import allocate, release
from quatorze.envs.jit.primitives import bit, clone, count, lowest, scratch
from quatorze.envs.piquet.hidden.redaction import redact
from quatorze.envs.piquet.hidden.resampling import resample
from quatorze.envs.piquet.rules import apply, score
from quatorze.envs.piquet.state import ASK_EXCHANGE, ASK_FOLLOW, ASK_LEAD, CARDS, DONE, HAND, State
from quatorze.envs.runtime.policy import PolicyState, random_word

_CANDIDATES = 128  # exchanges in the first round
_ROLLOUTS = 4  # of each candidate in the first round, as a multiple of `worlds`
_DEAL_STD = 45.0  # about the standard deviation of one deal's margin
_MIN_SCALE = 8.0  # in points: even in the last deal, a wider lead is worth a little more


@inline_kernel
def utility_scale(state: State) -> float:
    """The lead after this deal that makes a win likely. It grows with the deals to come."""
    deals = max(0, int(state["deals"]) - int(state["shuffles"]))
    if state["target"]:
        deals = max(0, int(state["target"]) - max(score(state, 0), score(state, 1))) // 40
    return _MIN_SCALE + _DEAL_STD * math.sqrt(deals)


@inline_kernel
def utility(lead: int, scale: float) -> int:
    """A smooth stand-in for winning or losing with this lead, between -UNIT and UNIT."""
    return int(UNIT * lead / math.sqrt(scale * scale + lead * lead))


@kernel
def rollout(world: State, policy_state: PolicyState, discards: int) -> int:
    """The mover's lead at the end of the deal, after these discards and heuristic play."""
    seat, state = world["to_move"] & 1, clone(world)
    while state["to_move"] != NOBODY:
        if state["question"] != ASK_EXCHANGE:
            action = play_card(state, policy_state)
        else:
            if state["to_move"] != seat:
                least, most = state["least"], state["most"]
                discards = choose_discards(state, policy_state, 1 - seat, least, most)
            state["staged"], action = discards, DONE
        apply(state, action)
    return score(state, seat) - score(state, 1 - seat)


@kernel
def list_exchanges(state: State, policy_state: PolicyState, values: Ints, exchanges: Ints) -> int:
    """List the legal exchanges of highest heuristic value. Returns how many."""
    seat, ranked = state["to_move"] & 1, scratch(HAND)
    rank_cards(state, policy_state, state["hand"][seat], ranked)
    listed = 0
    for places in range(1, bit(state["hand_size"])):
        if state["least"] <= count(places) <= state["most"]:
            value = discards = 0
            for place in range(HAND):
                if places >> place & 1:
                    value += value_of_draw(policy_state, seat == state["elder"], count(discards))
                    value -= ranked[place] >> 6
                    discards |= bit(ranked[place] & 63)
            listed = insert_top_k(values, exchanges, listed, value, discards)
    return listed


@kernel
def best_exchange(redacted: State, policy_state: PolicyState) -> int:
    """Sequential halving (Karnin, Koren and Somekh, 2013) over the candidate exchanges.

    Each round rolls out the remaining candidates on the same new deals, and drops the worse half.
    """
    seat, scale = redacted["to_move"] & 1, utility_scale(redacted)
    values, exchanges, notes = scratch(_CANDIDATES), scratch(_CANDIDATES), scratch(NOTES)
    left = list_exchanges(redacted, policy_state, values, exchanges)
    values[:] = notes[0] = 0
    rollouts = _ROLLOUTS * int(policy_state["parameters"][SLOT.worlds])
    while left > 1:
        for _ in range(rollouts):
            world = clone(redacted)
            resample(world, seat, random_word(policy_state), notes)
            redo_exchange(world, policy_state, 1 - seat)
            end_with_this_deal(world)
            for place in range(left):
                values[place] += utility(rollout(world, policy_state, exchanges[place]), scale)
        sort_top_k(values, exchanges, left)
        left, rollouts = (left + 1) // 2, rollouts * 3 // 2
    return exchanges[0]


@kernel
def best_card(redacted: State, policy_state: PolicyState) -> int:
    """The card of best mean utility over sampled deals, each solved with both hands open."""
    seat, scale = redacted["to_move"] & 1, utility_scale(redacted)
    table, notes = allocate(TABLE_WORDS), scratch(NOTES)
    leads, values = scratch(CARDS), scratch(CARDS)
    table[:] = values[:] = notes[0] = 0
    banked = int(redacted["banked"][seat]) - int(redacted["banked"][1 - seat])
    for _ in range(int(policy_state["parameters"][SLOT.worlds])):
        world = clone(redacted)
        resample(world, seat, random_word(policy_state), notes)
        reweight_hand(world, policy_state, seat, notes)
        end_with_this_deal(world)
        value_cards(world, table, leads)
        cards = int(redacted["legal"][0])
        while cards:
            values[lowest(cards)] += utility(banked + leads[lowest(cards)], scale)
            cards &= cards - 1
    release(table)
    best, cards = play_card(redacted, policy_state), int(redacted["legal"][0])
    while cards:
        best = lowest(cards) if values[lowest(cards)] > values[best] else best
        cards &= cards - 1
    return best


@kernel
def search(state: State, policy_state: PolicyState) -> int:
    redacted = clone(state)
    redact(redacted, state["to_move"])
    if redacted["question"] in (ASK_LEAD, ASK_FOLLOW) and count(redacted["legal"][0]) > 1:
        return best_card(redacted, policy_state)
    if redacted["question"] != ASK_EXCHANGE:
        return heuristic(redacted, policy_state)
    if needs_plan(redacted, policy_state):
        policy_state["plan_at"] = best_exchange(redacted, policy_state)
    return next_pick(redacted, policy_state["plan_at"])
