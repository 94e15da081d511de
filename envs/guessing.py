"""Dealing the hidden cards afresh, written once for all games.

`Definition.guessing` is a copy of this module in which `game` and `States` are that game's.
"""

from __future__ import annotations

from typing import Any

from quatorze.envs.arrays import Ints, Records
from quatorze.envs.compiler import kernel

game: Any = None
States = Records

NOTES = 4096  # words in which `redeal` keeps what it has worked out about one position


@kernel
def sample(states: States, seat: int, key: int, notes: Ints) -> None:
    game.redeal(states[0], seat, key, notes)
