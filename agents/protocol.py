"""What an agent is. One method is enough, and nothing need be inherited.

An agent may also have `new_game(seed)`, to forget the last game and seed its own randomness.
"""

import inspect
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.game import View


class Agent(Protocol):
    """An agent that plays one game at a time, in the game's own words."""

    def choose(self, view: View) -> str:
        """Given what its seat knows, return one whole move as text."""


class BatchAgent(Protocol):
    """An agent that plays many games at once, on arrays."""

    def act(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> Any:
        """Given a row of each array for each game, return a legal action for each row."""


def has_choose(agent: object) -> bool:
    return callable(getattr(agent, "choose", None))


def has_new_game(agent: object) -> bool:
    return callable(getattr(agent, "new_game", None))


def has_act(agent: object) -> bool:
    """Beside `choose`, `act` must take observations and masks: it may be an activation function."""
    act = getattr(agent, "act", None)
    if not (callable(act) and has_choose(agent)):
        return callable(act)
    if inspect.ismethod(act) and act.__self__ is agent:
        return accepts(act, 2) or accepts(act, 3)
    return accepts(act, 2) and not accepts(act, 1)


def accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return True
