"""The compiled loops that turn finished games into rows, written once for all games.

`GameSpec.specialise` makes a copy in which `game`, `loops` and `States` are one game's.
"""

from __future__ import annotations

from typing import Any

from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import ByteRows, Ints, MaskRows, Records, RewardRows
from quatorze.envs.jit.compiler import kernel

game: Any = None
loops: Any = None
States = Records


@kernel
def pay_and_rewind(states: States, by_margin: bool, rewards: RewardRows) -> None:
    """Write what each finished game pays each seat, and deal the same game again."""
    for env in range(len(states)):
        for seat in range(states[env]["players"]):
            rewards[env, seat] = loops.reward(states[env], seat, by_margin, NOBODY)
        game.start(states[env])


@kernel
def retrace(
    states: States, envs: Ints, actions: Ints, observations: ByteRows, masks: MaskRows, seats: Ints
) -> None:
    """Take each action in its env, writing down first who is to move and what he sees."""
    for row in range(len(actions)):
        state = states[envs[row]]
        seats[row] = state["to_move"]
        loops.show(state, seats[row], observations[row], masks[row])
        game.apply(state, actions[row])
