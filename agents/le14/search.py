"""`search` in Le 14: each draw and each ending of the turn, valued in many guessed worlds."""

import math

from quatorze.agents.le14.endings import list_finalists, top_discard
from quatorze.agents.le14.heuristics import GLANCE, GLANCE_WORK, WORK, heuristic
from quatorze.agents.le14.outs import chance_of, solved_outs
from quatorze.agents.le14.plans import adopt, end_turn_so, position_key, swaps_left, table_key
from quatorze.agents.le14.prospects import prospects
from quatorze.agents.le14.race import survey_hand, waits_with_kept_hand
from quatorze.agents.le14.reading import guess_next_hands, guess_worlds, is_plain, likely_stock
from quatorze.agents.le14.solver import explore, prepare
from quatorze.agents.le14.weights import (
    FINALISTS,
    GUESSES,
    MOST_FINALISTS,
    MOST_GUESSES,
    POSITIONS,
    WORLDS,
)
from quatorze.agents.search.top_k import UNIT, reorder
from quatorze.envs.core.state import MAX_SEATS, NOBODY
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import clone, mix, scratch
from quatorze.envs.le14.combinations import ONE
from quatorze.envs.le14.hidden.redaction import redact
from quatorze.envs.le14.rules import apply, offer_play, take
from quatorze.envs.le14.state import DRAW, DRAW_DISCARD, DRAW_STOCK, PLAY, State
from quatorze.envs.runtime.policy import PolicyState

_ENTRIES = 3 * MOST_FINALISTS
_IMAGINED = 3 * 3  # the entries for a draw that is only imagined
_AT_ONCE = 128 * MAX_SEATS  # the heaps of the worlds that are held at one time
_CLEAR = 0.2 * UNIT  # over the root of the worlds tried: a lead that more of them would not undo
_FAIR_CHANCE = 0.25  # of an out from the stock: it beats a discard that is none, as a rule
_MEMORY = 2 << 13  # a key and a survey each: most endings share a table, and many worlds a hand


@kernel
def worth(
    state: State, policy_state: PolicyState, work: Ints, ending: int, worlds: Ints, memory: Ints
) -> int:
    """The sum over these worlds of the mover's prospects after this ending."""
    mover, world = int(state["to_move"]), clone(state)
    end_turn_so(world, policy_state, work, ending)
    if world["to_move"] == NOBODY:
        share = 1 if world["winner"] == mover else world["players"]
        return UNIT * len(worlds) // MAX_SEATS // share
    glance, surveys, table = scratch(GLANCE_WORK), scratch(MAX_SEATS), table_key(world)
    prepare(glance, world, GLANCE, swaps_left(world), False)
    kept, chances = world["hand"][mover], 0.0
    for first in range(0, len(worlds), MAX_SEATS):
        for seat in range(world["players"]):
            world["hand"][seat] = kept if kept and seat == mover else worlds[first + seat]
        for seat in range(world["players"]):
            key = 2 * world["hand"][seat] + int(waits_with_kept_hand(world, seat))
            key = mix(table ^ int(is_plain(world, seat)), key)
            slot = key & _MEMORY - 2
            if memory[slot] != key:
                memory[slot], memory[slot + 1] = key, survey_hand(world, glance, seat)
            surveys[seat] = memory[slot + 1]
        chances += prospects(world, surveys, mover)
    return int(UNIT * chances)


@kernel
def best_ending(
    state: State, policy_state: PolicyState, work: Ints, hands: Ints, memory: Ints
) -> int:
    """A knock-out: each round tries all that are left on the same new worlds, and drops half."""
    merits, endings, room = scratch(_ENTRIES), scratch(_ENTRIES), scratch(_AT_ONCE)
    entries = endings[: 3 * int(policy_state["parameters"][FINALISTS])]
    left = list_finalists(state, policy_state, work, hands, entries)
    merits[:], tried, number = 0, 0, int(policy_state["parameters"][WORLDS])
    while left > 1:
        for first in range(0, MAX_SEATS * number, _AT_ONCE):
            worlds = room[: MAX_SEATS * number - first]
            guess_worlds(state, policy_state, worlds)
            for place in range(left):
                merits[place] += worth(state, policy_state, work, endings[place], worlds, memory)
        reorder(merits, endings, left)
        left, tried, number = (left + 1) // 2, tried + number, number * 3 // 2 + 1
        while merits[0] - merits[left - 1] > _CLEAR * math.sqrt(tried):
            left -= 1
    return endings[0]


@kernel
def worth_of_turn(
    drawn: State, policy_state: PolicyState, hands: Ints, worlds: Ints, memory: Ints
) -> int:
    """That of the best of a few endings, after a draw that is only imagined."""
    glance, endings, best = scratch(GLANCE_WORK), scratch(_IMAGINED), 0
    prepare(glance, drawn, GLANCE, swaps_left(drawn), False)
    explore(glance, drawn["hand"][drawn["to_move"]], False)
    for ending in endings[: list_finalists(drawn, policy_state, glance, hands, endings)]:
        best = max(best, worth(drawn, policy_state, glance, ending, worlds, memory))
    return best


@kernel
def gain_of_discard(
    state: State, policy_state: PolicyState, hands: Ints, number: int, memory: Ints
) -> float:
    """The turn that it allows, less the mean of those from the stock, summed over new worlds."""
    seat, room, gain = int(state["to_move"]), scratch(_AT_ONCE), 0.0
    stock = likely_stock(state, seat)
    for first in range(0, MAX_SEATS * number, _AT_ONCE):
        worlds, drawn = room[: MAX_SEATS * number - first], clone(state)
        guess_worlds(state, policy_state, worlds)
        apply(drawn, DRAW_DISCARD)
        gain += worth_of_turn(drawn, policy_state, hands, worlds, memory)
        for rank in range(1, 14):
            chance = chance_of(1 << rank, stock)
            if chance > 0:
                drawn = clone(state)
                take(drawn, seat, ONE[rank], 1, False)
                offer_play(drawn, drawn["hand"][seat])
                gain -= chance * worth_of_turn(drawn, policy_state, hands, worlds, memory)
    return gain


@kernel
def best_draw(
    state: State, policy_state: PolicyState, work: Ints, hands: Ints, memory: Ints
) -> int:
    """Most draws are plain from the outs or a few worlds; only the others get the whole budget."""
    seat, most = int(state["to_move"]), 2 * int(policy_state["parameters"][WORLDS])
    ranks = solved_outs(work, state["hand"][seat])
    chance = chance_of(ranks, likely_stock(state, seat))
    is_out = ranks >> top_discard(state) & 1 != 0
    if is_out and (chance < _FAIR_CHANCE or not state["packets_left"][seat]):
        return DRAW_DISCARD
    if not is_out and chance > _FAIR_CHANCE:
        return DRAW_STOCK
    clear = _CLEAR if is_out else _CLEAR / 2  # a hand that is kept meets less luck
    for share in (16, 4, 1):
        number = -(-most // share)
        gain = gain_of_discard(state, policy_state, hands, number, memory)
        if abs(gain) > clear * math.sqrt(number):
            break
    return DRAW_DISCARD if gain > 0 else DRAW_STOCK


@kernel
def search(state: State, policy_state: PolicyState) -> int:
    known, seat, top = clone(state), int(state["to_move"]), top_discard(state)
    redact(known, seat)
    drawing = known["phase"] == DRAW
    if drawing and not top:
        return DRAW_STOCK
    if drawing or (known["phase"] == PLAY and policy_state["planned_for"] != position_key(known)):
        work, memory, hand = scratch(WORK), scratch(_MEMORY), known["hand"][seat]
        hands = scratch(MOST_GUESSES)[: int(policy_state["parameters"][GUESSES])]
        guess_next_hands(known, policy_state, hands)
        prepare(work, known, int(policy_state["parameters"][POSITIONS]), swaps_left(known), True)
        memory[:] = 0
        if drawing:
            return best_draw(known, policy_state, work, hands, memory)
        explore(work, hand, False)
        adopt(known, policy_state, work, best_ending(known, policy_state, work, hands, memory))
    return heuristic(known, policy_state)
