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
from quatorze.envs.base import MAX_SEATS, NOBODY
from quatorze.envs.compiler import inline_kernel, kernel
from quatorze.envs.policy import MindRows, Minds, refresh
from quatorze.envs.primitives import below, call_policy, count, lowest, mix

game: Any = None
loops: Any = None
State = Record
States = Records

MAX_FIGURES = 6
TABLE = np.dtype(
    [
        ("deals", "i8"),  # the key of the table's run of games
        ("luck", "i8"),  # and that of its players' and seats' randomness
        ("games", "i8"),  # the number of its next game
        ("rotation", "i8"),  # the seat of player 0; the others follow in order
        ("asked", "i8"),  # the player to move, or NOBODY
        ("offender", "i8"),  # the seat that forfeited, or NOBODY
        ("traced", "i8"),
        ("held", "i8"),  # a bit for each compiled player who must wait, while another is timed
        ("watcher", "i8"),  # the address of the game's `figures.watch`, or 0
        ("action", "i8"),  # for the watcher: the action about to be taken
        ("figures", "i4", (MAX_SEATS, MAX_FIGURES)),  # and what it has counted, by seat
    ]
)
Table = Annotated[Record, Of(TABLE)]
Tables = Annotated[Records, Of(TABLE, 1)]
Figures = Annotated[Records, Of(np.int32, 3)]
Margins = Annotated[Records, Of(np.float64, 2)]
Endings = Annotated[Records, Of(np.int8, 1)]
NO_ACTION = -1
# A game's ending is the number of the player who won it, or one of these.
DRAWN, CUT_SHORT = MAX_SEATS, MAX_SEATS + 1
FORFEIT = MAX_SEATS + 2  # + the player who forfeited it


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
                    if table["watcher"]:
                        table["action"] = action
                        call_policy(table["watcher"], state, table)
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
            if 0 < traces.shape[1] == table["traced"] or table["held"] >> player & 1:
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
def begin_duplicates(
    states: States, tables: Tables, minds: MindRows, lanes: Ints, first: int
) -> None:
    """Start a match's games from number `first`, where each deal takes a game for each player.

    Player 0 plays first in a deal's first game, second in its second, and so on.
    """
    players = int(states[0]["players"])
    for lane in lanes:
        tables[lane]["games"], tables[lane]["rotation"] = divmod(first + lane, players)
        tables[lane]["figures"][:] = 0
    begin(states, tables, minds, lanes, False)
    for lane in lanes:
        tables[lane]["rotation"] = (tables[lane]["rotation"] + states[lane]["to_move"]) % players


@kernel
def settle(
    states: States, tables: Tables, endings: Endings, margins: Margins, figures: Figures
) -> None:
    """How each lane's game ended, by player. A forfeit costs at least the game's unit of margin."""
    players = margins.shape[1]
    for lane in range(len(endings)):
        state, table = states[lane], tables[lane]
        offender = table["offender"]
        cost = 0.0 if offender == NOBODY else max(game.MARGIN_UNIT, -game.margin(state, offender))
        endings[lane] = CUT_SHORT if state["truncated"] else DRAWN
        for player in range(players):
            seat = table["rotation"] + player
            seat -= players if seat >= players else 0
            if offender == NOBODY:
                margins[lane, player] = game.margin(state, seat)
                endings[lane] = player if seat == state["winner"] else endings[lane]
            else:
                margins[lane, player] = -cost if seat == offender else cost / (players - 1)
                endings[lane] = FORFEIT + player if seat == offender else endings[lane]
            for figure in range(figures.shape[2]):
                figures[lane, player, figure] = table["figures"][seat, figure]
