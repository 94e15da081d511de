"""`greedy` in Piquet. It is a fixed baseline: its moves must never change."""

from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import count, highest, lowest
from quatorze.envs.piquet.rules import SUIT_OF
from quatorze.envs.piquet.scoring import SUIT_VALUE
from quatorze.envs.piquet.state import (
    ASK_BLANK,
    ASK_EXCHANGE,
    ASK_FOLLOW,
    ASK_LEAD,
    BLANK,
    DECLARE,
    DISCARD,
    DONE,
    SIXES,
    SUIT,
    TENS_UP,
    State,
)
from quatorze.envs.runtime.policy import PolicyState


@inline_kernel
def lowest_card(cards: int) -> int:
    """The card of lowest rank, in the first suit that has it."""
    ranks = (cards | cards >> 9 | cards >> 18 | cards >> 27) & SUIT
    return lowest(cards & SIXES << lowest(ranks))


@kernel
def exchange(state: State, hand: int) -> int:
    best = 0
    for suit in range(1, 4):
        if SUIT_VALUE[hand >> 9 * suit & SUIT] > SUIT_VALUE[hand >> 9 * best & SUIT]:
            best = suit
    left = hand & ~int(state["staged"])
    small = left & ~TENS_UP & ~(SUIT << 9 * best)
    if small and count(state["staged"]) < state["most"]:
        return DISCARD + lowest_card(small)
    return DISCARD + lowest_card(left) if count(state["staged"]) < state["least"] else DONE


@inline_kernel
def lead(hand: int) -> int:
    best = card = -1
    for suit in range(4):
        holding = hand >> 9 * suit & SUIT
        value = 16 * count(holding) + highest(holding)
        if value > best:
            best, card = value, 9 * suit + highest(holding)
    return card


@inline_kernel
def follow(legal: int, led: int) -> int:
    winners = legal & int(SUIT_OF[led]) & -2 << led
    return lowest(winners) if winners else lowest_card(legal)


@kernel
def greedy(state: State, policy_state: PolicyState) -> int:
    question, hand = state["question"], state["hand"][state["to_move"]]
    if question == ASK_FOLLOW:
        return follow(state["legal"][0], state["led"])
    if question == ASK_LEAD:
        return lead(hand)
    if question == ASK_EXCHANGE:
        return exchange(state, hand)
    return BLANK + 8 if question == ASK_BLANK else DECLARE
