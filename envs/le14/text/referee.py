"""The whole moves of Le 14: which are legal, and why another is not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from quatorze.envs.core.state import copy_states, legal_actions
from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.le14.combinations import COMBINATION_RANKS, PAIR_RANKS, ranks_of
from quatorze.envs.le14.state import (
    DISCARD,
    DRAW,
    DRAW_DISCARD,
    DRAW_STOCK,
    GIVE_PAIR,
    LAY_OUT,
    PICK,
    TAKE_PAIR,
    TRADE,
)
from quatorze.envs.le14.text.notation import COMBINATION_NAMES, is_whole, spell, text_of


def legal_moves(states: Records, loops: Any) -> list[str]:
    def moves(states: Records, begun: tuple[int, ...]) -> Iterator[str]:
        for action in legal_actions(states[0]):
            actions = (*begun, action)
            if is_whole(actions):
                yield spell(actions)
            else:
                after = copy_states(states)
                loops.act(after, action)
                yield from moves(after, actions)

    return list(moves(states, ()))


def refusal(state: Record, actions: Sequence[int]) -> str:
    first = actions[0]
    drawing, melding = first in (DRAW_STOCK, DRAW_DISCARD), first < DRAW_STOCK
    if state["phase"] == DRAW:
        return "the discard pile is empty" if drawing else "the turn begins with a draw"
    if state["phase"] == LAY_OUT and not melding:
        return "the whole hand splits into combinations, so it must be laid out by melds"
    if drawing:
        return "the player has already drawn in this turn"
    hand = Counter(ranks_of(state["hand"][state["to_move"]]))
    if missing := Counter(_from_hand(first)) - hand:
        return f"the hand of player {state['to_move']} lacks {text_of(missing.elements())}"
    if melding:
        if state["phase"] == LAY_OUT:
            return "in a lay-out, each meld must leave a hand that still splits"
        return "with must_discard, a meld may not empty the hand"
    if state["swaps"] >= state["max_swaps"]:
        return f"a turn allows {state['max_swaps']} swaps (max_swaps)"
    for pick in actions[1:]:
        if not state["table"][pick - PICK]:
            return f"{COMBINATION_NAMES[pick - PICK]} is not on the table"
    return f"a trade needs two combinations, and the table has one {COMBINATION_NAMES[pick - PICK]}"


def _from_hand(first: int) -> tuple[int, ...]:
    """The cards that a move takes from the hand, by its first action."""
    if first < PICK:
        return COMBINATION_RANKS[first]
    if first <= DISCARD:
        return (sum(PAIR_RANKS[first - TAKE_PAIR]),)
    if first < GIVE_PAIR:
        return (first - DISCARD,)
    return PAIR_RANKS[first - GIVE_PAIR] if first < TRADE else ()
