"""The whole moves of Le 14: which are legal, and why another is not."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from quatorze.envs.jit.arrays import Ints, Record, Records
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import clone, lowest, without_lowest
from quatorze.envs.le14.combinations import COMBINATION_RANKS, PAIR_RANKS, ranks_of
from quatorze.envs.le14.rules import apply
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
    TRADING_FROM,
    State,
    States,
)
from quatorze.envs.le14.text.notation import COMBINATION_NAMES, spell, text_of

# A move's code has 16 bits for each of its actions, the last one lowest, and a 1 above them.
_NO_ACTIONS = 1
_USUAL_MOST = 100  # moves; NumPy makes small arrays more quickly


@kernel
def list_moves(state: State, begun: int, codes: Ints, listed: int) -> int:
    """Add the code of each way to finish the move that is begun. Returns the new total.

    Those that do not fit are only counted.
    """
    for word in range(len(state["legal"])):
        actions = state["legal"][word]
        while actions:
            action, actions = 64 * word + lowest(actions), without_lowest(actions)
            opens_swap = action >= GIVE_PAIR or TAKE_PAIR <= action <= DISCARD
            if opens_swap or state["phase"] == TRADING_FROM:
                after = clone(state)
                apply(after, action)
                listed = list_moves(after, begun << 16 | action, codes, listed)
            else:
                if listed < len(codes):
                    codes[listed] = begun << 16 | action
                listed += 1
    return listed


@kernel
def list_whole_moves(states: States, codes: Ints) -> int:
    return list_moves(states[0], _NO_ACTIONS, codes, 0)


@cache
def _spelt(code: int) -> str:
    return spell([code >> shift & 0xFFFF for shift in range(code.bit_length() - 17, -1, -16)])


def legal_moves(states: Records) -> list[str]:
    codes = np.empty(_USUAL_MOST, np.int64)
    if (total := list_whole_moves.unchecked(states, codes)) > _USUAL_MOST:
        list_whole_moves.unchecked(states, codes := np.empty(total, np.int64))
    return [*map(_spelt, codes[:total].tolist())]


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
