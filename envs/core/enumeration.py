"""What a game adds to its spec so that all of its games can be listed, and so solved."""

from collections.abc import Callable
from typing import Any, NamedTuple

from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.jit.compiler import Kernel


class Enumeration(NamedTuple):
    """The chance and the whole moves of a game for two.

    The actions of a whole move must make that same move when they are taken in ascending order.

    Attributes:
        estimate: About how many whole games some rules allow. It raises InputError for rules
            under which they cannot be listed.
        smaller: Advice for a user whose game is too large.
        seating: The options that only say who sits where.
        openings: Given one undealt state, every opening position. All are equally likely.
        finishes: Whether an action is the last of its move.
        outcomes: How many equally likely results chance can give to an action.
        arrange: Order the unseen cards so that the action has the result of this number.
    """

    estimate: Callable[[Any], float]
    smaller: str
    seating: tuple[str, ...]
    openings: Callable[[Records], Records]
    finishes: Kernel[[int], bool]
    outcomes: Kernel[[Record, int], int]
    arrange: Kernel[[Record, int, int], None]
