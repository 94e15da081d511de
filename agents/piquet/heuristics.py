"""Piquet by rule of thumb. The heuristics differ in the weights that they give to each idea."""

from quatorze.agents.piquet.weights import (
    BEATEN,
    CASH,
    CASH_LAST,
    KEEP_GUARD,
    KEEP_HIGH,
    KEEP_LONG,
    KEEP_WINNER,
    LONG_SUIT,
    THEIR_SUIT,
    TOUCHING,
)
from quatorze.agents.piquet.worth import discards
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import count, highest, lowest, mix
from quatorze.envs.piquet.hidden.resampling import unseen_by
from quatorze.envs.piquet.rules import SUIT_OF
from quatorze.envs.piquet.state import (
    ASK_BLANK,
    ASK_EXCHANGE,
    ASK_FOLLOW,
    ASK_LEAD,
    BLANK,
    DECLARE,
    DISCARD,
    DONE,
    SUIT,
    VOID,
    State,
)
from quatorze.envs.runtime.policy import PolicyState


@inline_kernel
def against(state: State, seat: int, unseen: int, suit: int) -> int:
    """The cards of a suit that the other may hold."""
    return 0 if state["said"][1 - seat, VOID + suit] else unseen >> 9 * suit & SUIT


@inline_kernel
def lead(state: State, policy_state: PolicyState, seat: int) -> int:
    """The top card of the most promising suit."""
    weights, unseen = policy_state["parameters"], unseen_by(state, seat)
    best, card = -1e9, 0
    for suit in range(4):
        mine, theirs = state["hand"][seat] >> 9 * suit & SUIT, against(state, seat, unseen, suit)
        top = highest(mine | 1)
        above = count(theirs >> top)
        touching = count(theirs >> highest(mine & ~(1 << top) | 1)) == above and count(mine) > 1
        promise = weights[LONG_SUIT] * count(mine) + weights[THEIR_SUIT] * count(theirs)
        promise += weights[BEATEN] * above + weights[TOUCHING] * touching
        promise += (above == 0) * (weights[CASH] + weights[CASH_LAST] * (theirs and not touching))
        if mine and promise > best:
            best, card = promise, 9 * suit + top
    return card


@kernel
def throw(state: State, policy_state: PolicyState, seat: int) -> int:
    """The lowest card of the suit that misses it least."""
    weights, unseen = policy_state["parameters"], unseen_by(state, seat)
    least, card = 1e9, 0
    for suit in range(4):
        mine, theirs = state["hand"][seat] >> 9 * suit & SUIT, against(state, seat, unseen, suit)
        low, above = lowest(mine | 256), count(theirs >> highest(mine | 1))
        loss = weights[KEEP_LONG] * count(mine) + weights[KEEP_HIGH] * low
        loss += weights[KEEP_WINNER] * (theirs >> low == 0)
        loss += weights[KEEP_GUARD] * (count(mine) == above + 1 and count(theirs) > above)
        if mine and loss < least:
            least, card = loss, 9 * suit + low
    return card


@inline_kernel
def play_card(state: State, policy_state: PolicyState) -> int:
    seat = state["to_move"] & 1
    if state["question"] == ASK_LEAD:
        return lead(state, policy_state, seat)
    following = state["hand"][seat] & SUIT_OF[state["led"]]
    if not following:
        return throw(state, policy_state, seat)
    winners = following & -2 << int(state["led"])
    return lowest(winners if winners else following)


@inline_kernel
def exchange_key(state: State) -> int:
    """Tells one exchange from another, so that a plan for it can be kept."""
    limits = 64 * int(state["shuffles"]) + 4 * int(state["most"]) + int(state["to_move"])
    return mix(state["hand"][state["to_move"]], limits)


@kernel
def next_pick(state: State, thrown: int) -> int:
    """The next action toward throwing these cards, whatever has been picked so far."""
    staged = int(state["staged"])
    if thrown & ~staged and count(staged) < state["most"]:
        return DISCARD + lowest(thrown & ~staged)
    return DONE


@kernel
def heuristic(state: State, policy_state: PolicyState) -> int:
    question, seat = state["question"], state["to_move"] & 1
    if question in (ASK_LEAD, ASK_FOLLOW):
        return play_card(state, policy_state)
    if question == ASK_EXCHANGE:
        if not state["staged"] or policy_state["planned_for"] != exchange_key(state):
            policy_state["planned_for"] = exchange_key(state)
            policy_state["plan_at"] = discards(
                state, policy_state, seat, state["least"], state["most"]
            )
        return next_pick(state, policy_state["plan_at"])
    if question == ASK_BLANK:
        return BLANK + count(discards(state, policy_state, seat, 1, 8))
    return DECLARE
