"""The way by which resampled worlds came to a position, so that beliefs can weigh its moves."""

from typing import NamedTuple

from quatorze.envs.jit.arrays import IntRows, Records

NO_MOVE = -1


class Past(NamedTuple):
    """Worlds taken back to an earlier position.

    Attributes:
        states: Each world as it was then.
        moves: The whole moves since, oldest first. Each has a row of actions for each world, or of
            NO_MOVE for a world in which it was not made. All of a move's actions but the last may
            be taken in any legal order.
    """

    states: Records
    moves: list[IntRows]
