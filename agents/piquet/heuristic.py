"""The policy of Piquet's heuristic agents, which differ only in their weights."""

from quatorze.agents.piquet.card_values import choose_discards
from quatorze.agents.piquet.parameters import SLOT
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
def opponent_may_hold(state: State, seat: int, unseen: int, suit: int) -> int:
    """The unseen cards of a suit, or none if the opponent has shown a void in it."""
    return 0 if state["said"][1 - seat, VOID + suit] else unseen >> 9 * suit & SUIT


@inline_kernel
def lead(state: State, policy_state: PolicyState, seat: int) -> int:
    """The top card of the most promising suit."""
    weights, unseen = policy_state["parameters"], unseen_by(state, seat)
    best, card = -1e9, 0
    for suit in range(4):
        mine, theirs = (
            state["hand"][seat] >> 9 * suit & SUIT,
            opponent_may_hold(state, seat, unseen, suit),
        )
        top = highest(mine | 1)
        above = count(theirs >> top)
        touching = count(theirs >> highest(mine & ~(1 << top) | 1)) == above and count(mine) > 1
        value = weights[SLOT.long_suit] * count(mine) + weights[SLOT.their_suit] * count(theirs)
        value += weights[SLOT.beaten] * above + weights[SLOT.touching] * touching
        value += (above == 0) * (
            weights[SLOT.cash] + weights[SLOT.cash_last] * (theirs and not touching)
        )
        if mine and value > best:
            best, card = value, 9 * suit + top
    return card


@kernel
def throw(state: State, policy_state: PolicyState, seat: int) -> int:
    """When void in the suit led: the lowest card of the suit that loses least by it."""
    weights, unseen = policy_state["parameters"], unseen_by(state, seat)
    least, card = 1e9, 0
    for suit in range(4):
        mine, theirs = (
            state["hand"][seat] >> 9 * suit & SUIT,
            opponent_may_hold(state, seat, unseen, suit),
        )
        low, above = lowest(mine | 256), count(theirs >> highest(mine | 1))
        loss = weights[SLOT.keep_long] * count(mine) + weights[SLOT.keep_high] * low
        loss += weights[SLOT.keep_winner] * (theirs >> low == 0)
        loss += weights[SLOT.keep_guard] * (count(mine) == above + 1 and count(theirs) > above)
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
def needs_plan(state: State, policy_state: PolicyState) -> bool:
    """Whether the discards are yet to be chosen. If so, the caller puts them in `plan_at`.

    An exchange takes one action for each card, so the choice is kept from one action to the next.
    """
    limits = 64 * int(state["shuffles"]) + 4 * int(state["most"]) + int(state["to_move"])
    key = mix(state["hand"][state["to_move"]], limits)
    needed = not state["staged"] or policy_state["planned_for"] != key
    policy_state["planned_for"] = key
    return needed


@kernel
def next_pick(state: State, discards: int) -> int:
    """The next action of an exchange of these cards: pick one more, or finish."""
    staged = int(state["staged"])
    if discards & ~staged and count(staged) < state["most"]:
        return DISCARD + lowest(discards & ~staged)
    return DONE


@kernel
def heuristic(state: State, policy_state: PolicyState) -> int:
    question, seat = state["question"], state["to_move"] & 1
    if question in (ASK_LEAD, ASK_FOLLOW):
        return play_card(state, policy_state)
    if question == ASK_EXCHANGE:
        if needs_plan(state, policy_state):
            least, most = state["least"], state["most"]
            policy_state["plan_at"] = choose_discards(state, policy_state, seat, least, most)
        return next_pick(state, policy_state["plan_at"])
    if question == ASK_BLANK:
        return BLANK + count(choose_discards(state, policy_state, seat, 1, 8))
    return DECLARE
