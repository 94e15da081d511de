"""What the runner needs of an agent."""

from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.game import View
from quatorze.envs.runtime.policy import CompiledPolicy

# How a player is asked: inside the kernel, for a batch of actions, or for one move as text
Mode = Literal["compiled", "act", "choose"]


class Games(NamedTuple):
    """Which game each row of a batch belongs to.

    Attributes:
        ids: For each row, a number below `capacity` that no other game under way has. It is used
            again once the game is over.
        starts: True where this is the agent's first action of the game.
        capacity: The most games that are under way at once.
    """

    ids: NDArray[np.int64]
    starts: NDArray[np.bool_]
    capacity: int


class Hooks(NamedTuple):
    """What a player has opted into, by subclassing `BaseAgent`."""

    history: int = 0  # events at the end of each of its observations
    games: bool = False  # `act` takes Games too, and is asked for forced actions as well
    end_game: bool = False
    remembers: bool = False  # from game to game
    states: bool = False  # `act` takes the spec and the true states too; never for a user's code


class Player(Protocol):
    """`AgentHandle` gives any agent this form."""

    label: str
    mode: Mode
    hooks: Hooks

    @property
    def policy(self) -> CompiledPolicy | None: ...

    def new_game(self, seed: int) -> None: ...

    def act(
        self, observations: NDArray[np.uint8], masks: NDArray[np.bool_], *games: Any
    ) -> Any: ...

    def choose(self, view: View) -> str: ...

    def end_game(self, view: View, game_id: int) -> None: ...

    def copy(self) -> "Player":
        """A player that shares no memory of a game with this one."""
