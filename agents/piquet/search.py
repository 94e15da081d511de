"""`search` in Piquet: Monte Carlo over whole exchanges, then the solver over likely deals."""

import math

from quatorze.agents.piquet.heuristics import exchange_key, heuristic, next_pick, play_card
from quatorze.agents.piquet.reading import make_likely, redo_exchange
from quatorze.agents.piquet.solver import TABLE, keep_to_deal, value_cards
from quatorze.agents.piquet.weights import WORLDS
from quatorze.agents.piquet.worth import discards, rank_cards, worth_of_draw
from quatorze.agents.search.top_k import UNIT, insert_top_k, reorder
from quatorze.envs.core.loops import NOTES
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, clone, count, lowest, scratch
from quatorze.envs.piquet.hidden.redaction import redact
from quatorze.envs.piquet.hidden.resampling import resample
from quatorze.envs.piquet.rules import apply, score
from quatorze.envs.piquet.state import ASK_EXCHANGE, ASK_FOLLOW, ASK_LEAD, CARDS, DONE, HAND, State
from quatorze.envs.runtime.policy import PolicyState, random_word

_CANDIDATES = 128  # exchanges that enter the knock-out
_PLAYOUTS = 4  # for each of them in its first round, for each of `worlds`
_DEAL_SPREAD = 45.0  # about the standard deviation of one deal's margin


@inline_kernel
def spread_of(state: State, blur: float) -> float:
    """The lead at the end of this deal that makes a win likely: more, the more deals follow."""
    deals = max(0, int(state["deals"]) - int(state["shuffles"]))
    if state["target"]:
        deals = max(0, int(state["target"]) - max(score(state, 0), score(state, 1))) // 40
    return blur + _DEAL_SPREAD * math.sqrt(deals)


@inline_kernel
def prospects(lead: int, spread: float) -> int:
    return int(UNIT * lead / math.sqrt(spread * spread + lead * lead))


@kernel
def play_out(world: State, policy_state: PolicyState, thrown: int) -> int:
    """The mover's lead at the end of the deal, after this exchange and play by rule of thumb."""
    seat, state = world["to_move"] & 1, clone(world)
    while state["to_move"] != NOBODY:
        if state["question"] != ASK_EXCHANGE:
            action = play_card(state, policy_state)
        else:
            if state["to_move"] != seat:
                thrown = discards(state, policy_state, 1 - seat, state["least"], state["most"])
            state["staged"], action = thrown, DONE
        apply(state, action)
    return score(state, seat) - score(state, 1 - seat)


@kernel
def list_exchanges(state: State, policy_state: PolicyState, merits: Ints, exchanges: Ints) -> int:
    """The legal exchanges that the rule of thumb likes best. Returns how many."""
    seat, ranked = state["to_move"] & 1, scratch(HAND)
    rank_cards(state, policy_state, state["hand"][seat], ranked)
    listed = 0
    for places in range(1, 1 << HAND):
        if state["least"] <= count(places) <= state["most"]:
            merit = thrown = 0
            for place in range(HAND):
                if places >> place & 1:
                    merit += worth_of_draw(policy_state, seat == state["elder"], count(thrown))
                    merit -= ranked[place] >> 6
                    thrown |= bit(ranked[place] & 63)
            listed = insert_top_k(merits, exchanges, listed, merit, thrown)
    return listed


@kernel
def best_exchange(known: State, policy_state: PolicyState) -> int:
    """A knock-out: each round plays all that are left on the same deals, and drops half."""
    seat, spread = known["to_move"] & 1, spread_of(known, 8.0)
    merits, exchanges, notes = scratch(_CANDIDATES), scratch(_CANDIDATES), scratch(NOTES)
    left = list_exchanges(known, policy_state, merits, exchanges)
    merits[:] = notes[0] = 0
    playouts = _PLAYOUTS * int(policy_state["parameters"][WORLDS])
    while left > 1:
        for _ in range(playouts):
            world = clone(known)
            resample(world, seat, random_word(policy_state), notes)
            redo_exchange(world, policy_state, 1 - seat)
            keep_to_deal(world)
            for place in range(left):
                merits[place] += prospects(play_out(world, policy_state, exchanges[place]), spread)
        reorder(merits, exchanges, left)
        left, playouts = (left + 1) // 2, playouts * 3 // 2
    return exchanges[0]


@kernel
def best_card(known: State, policy_state: PolicyState) -> int:
    seat, spread = known["to_move"] & 1, spread_of(known, 8.0)
    table, notes = scratch(TABLE), scratch(NOTES)
    leads, merits = scratch(CARDS), scratch(CARDS)
    table[:] = merits[:] = notes[0] = 0
    banked = int(known["banked"][seat]) - int(known["banked"][1 - seat])
    for _ in range(int(policy_state["parameters"][WORLDS])):
        world = clone(known)
        resample(world, seat, random_word(policy_state), notes)
        make_likely(world, policy_state, seat, notes)
        keep_to_deal(world)
        value_cards(world, table, leads)
        cards = int(known["legal"][0])
        while cards:
            merits[lowest(cards)] += prospects(banked + leads[lowest(cards)], spread)
            cards &= cards - 1
    best, cards = play_card(known, policy_state), int(known["legal"][0])
    while cards:
        best = lowest(cards) if merits[lowest(cards)] > merits[best] else best
        cards &= cards - 1
    return best


@kernel
def search(state: State, policy_state: PolicyState) -> int:
    known = clone(state)
    redact(known, state["to_move"])
    if known["question"] in (ASK_LEAD, ASK_FOLLOW) and count(known["legal"][0]) > 1:
        return best_card(known, policy_state)
    if known["question"] != ASK_EXCHANGE:
        return heuristic(known, policy_state)
    if not known["staged"] or policy_state["planned_for"] != exchange_key(known):
        policy_state["planned_for"], policy_state["plan_at"] = (
            exchange_key(known),
            best_exchange(known, policy_state),
        )
    return next_pick(known, policy_state["plan_at"])
