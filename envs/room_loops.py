"""The compiled loops of a Room, written once for all games.

`Definition.room_loops` is a copy of this module in which `game`, `loops`, `State` and `States`
are that game's.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from quatorze.envs.arrays import (
    ByteRows,
    Flags,
    Floats,
    IntRows,
    Ints,
    MaskRows,
    Of,
    Record,
    Records,
)
from quatorze.envs.base import NOBODY
from quatorze.envs.compiler import inline_kernel, kernel
from quatorze.envs.policy import MindRows, Minds, refresh
from quatorze.envs.primitives import below, call_policy, count, lowest, mix

game: Any = None
loops: Any = None
State = Record
States = Records

TABLE = np.dtype(
    [
        ("deals", "i8"),  # the key of the table's run of games
        ("luck", "i8"),  # and that of its players' and seats' randomness
        ("games", "i8"),  # the number of its next game
        ("rotation", "i8"),  # the seat of player 0; the others follow in order
        ("asked", "i8"),  # the player to move, or NOBODY
        ("offender", "i8"),  # the seat that forfeited, or NOBODY
        ("traced", "i8"),
    ]
)
Tables = Annotated[Records, Of(TABLE, 1)]
NO_ACTION = -1


@kernel
def begin(states: States, tables: Tables, minds: MindRows, lanes: Ints, draw_seats: bool) -> None:
    for lane in lanes:
        state, table = states[lane], tables[lane]
        luck = mix(table["luck"], table["games"])
        state["key"] = mix(table["deals"], table["games"])
        table["games"] += 1
        table["offender"] = NOBODY
        if draw_seats:
            table["rotation"] = below(mix(luck, -1), state["players"])
        for player in range(state["players"]):
            refresh(minds[lane, player], mix(mix(luck, table["rotation"]), player))
        game.start(state)


@inline_kernel
def only_action(state: State) -> int:
    choices = action = 0
    for word in range(len(state["legal"])):
        choices += count(state["legal"][word])
        action = 64 * word + lowest(state["legal"][word]) if state["legal"][word] else action
    return action if choices == 1 else NO_ACTION


@kernel
def advance(
    states: States,
    tables: Tables,
    minds: MindRows,
    lanes: Ints,
    actions: Ints,
    outsider: int,
    traces: IntRows,
) -> int:
    """Take the given actions, then let compiled players move until another is due.

    Returns how many lanes wait for Python, those that wait for the `outsider` aside. A lane also
    waits when its trace, if it has one, is full.
    """
    waiting = 0
    for place in range(len(lanes)):
        lane, action = lanes[place], actions[place]
        state, table = states[lane], tables[lane]
        table["traced"] = 0
        while True:
            if action != NO_ACTION:
                if not loops.is_legal(state, action):
                    table["offender"] = state["to_move"]
                    state["to_move"] = NOBODY
                else:
                    game.apply(state, action)
                    if traces.shape[1]:
                        traces[lane, table["traced"]] = action
                        table["traced"] += 1
            if state["to_move"] == NOBODY:
                table["asked"] = NOBODY
                break
            player = state["to_move"] - table["rotation"]
            table["asked"] = player = player + state["players"] if player < 0 else player
            mind = minds[lane, player]
            if 0 < traces.shape[1] == table["traced"]:
                waiting += 1
                break
            if mind["policy"]:
                action = call_policy(mind["policy"], state, mind)
            else:
                action = only_action(state) if mind["skips_forced"] else NO_ACTION
                if action == NO_ACTION:
                    waiting += int(player != outsider)
                    break
    return waiting


@kernel
def look(
    states: States,
    tables: Tables,
    lanes: Ints,
    player: int,
    observations: ByteRows,
    masks: MaskRows,
) -> None:
    for place in range(len(lanes)):
        state = states[lanes[place]]
        seat = (tables[lanes[place]]["rotation"] + player) % state["players"]
        loops.show(state, seat, observations[place], masks[place])


@kernel
def reveal(states: States, tables: Tables, lanes: Ints, hidden: ByteRows) -> None:
    """What player 0 cannot see."""
    for place in range(len(lanes)):
        game.reveal(states[lanes[place]], tables[lanes[place]]["rotation"], hidden[place])


@kernel
def advise(states: States, minds: Minds, actions: Ints) -> None:
    for lane in range(len(states)):
        actions[lane] = call_policy(minds[lane]["policy"], states[lane], minds[lane])


@kernel
def pay(
    states: States,
    tables: Tables,
    by_margin: bool,
    rewards: Floats,
    terminated: Flags,
    truncated: Flags,
    illegal: Flags,
) -> int:
    """How each lane stands for player 0. Returns the number of games that have ended."""
    ended = 0
    for lane in range(len(states)):
        state, table = states[lane], tables[lane]
        over = state["to_move"] == NOBODY
        ended += int(over)
        seat, offender = table["rotation"], table["offender"]
        rewards[lane] = loops.reward(state, seat, by_margin, offender) if over else 0.0
        terminated[lane] = over and state["truncated"] == 0
        truncated[lane] = state["truncated"] != 0
        illegal[lane] = offender != NOBODY
    return ended


@kernel
def margins(states: States, tables: Tables, leads: Floats) -> None:
    """Player 0's lead in each lane, in the game's own unit."""
    for lane in range(len(states)):
        leads[lane] = game.margin(states[lane], tables[lane]["rotation"])
