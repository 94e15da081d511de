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
    """Write each finished game's rewards, and deal the same game again."""
    for env in range(len(states)):
        for seat in range(states[env]["players"]):
            rewards[env, seat] = loops.reward(states[env], seat, by_margin, NOBODY)
        game.start(states[env])


@kernel
def replay_rows(
    states: States, envs: Ints, actions: Ints, observations: ByteRows, masks: MaskRows, seats: Ints
) -> None:
    """Replay each action in its environment, first writing the seat, observation and mask."""
    for row in range(len(actions)):
        state = states[envs[row]]
        seats[row] = state["to_move"]
        loops.show(state, seats[row], observations[row], masks[row])
        game.apply(state, actions[row])
