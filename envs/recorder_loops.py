"""The compiled loops that turn finished games into rows, written once for all games.

`Definition.specialise` makes a copy in which `game`, `loops` and `States` are one game's.
"""

from __future__ import annotations

from typing import Any

from quatorze.envs.arrays import ByteRows, Ints, MaskRows, Records, RewardRows
from quatorze.envs.base import NOBODY
from quatorze.envs.compiler import kernel

game: Any = None
loops: Any = None
States = Records


@kernel
def pay_and_rewind(states: States, by_margin: bool, rewards: RewardRows) -> None:
    """Write what each finished game pays each seat, and deal the same game again."""
    for lane in range(len(states)):
        for seat in range(states[lane]["players"]):
            rewards[lane, seat] = loops.reward(states[lane], seat, by_margin, NOBODY)
        game.start(states[lane])


@kernel
def retrace(
    states: States, lanes: Ints, actions: Ints, observations: ByteRows, masks: MaskRows, seats: Ints
) -> None:
    """Take each action in its lane, writing down first who is to move and what he sees."""
    for row in range(len(actions)):
        state = states[lanes[row]]
        seats[row] = state["to_move"]
        loops.show(state, seats[row], observations[row], masks[row])
        game.apply(state, actions[row])
