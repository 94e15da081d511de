"""What one seat knows of a game."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.arrays import Record, Records
from quatorze.envs.base import NOBODY, Rules
from quatorze.envs.errors import IllegalMove

if TYPE_CHECKING:
    from quatorze.envs.definition import Definition
    from quatorze.envs.game import Game


class View(ABC):
    """A snapshot that later moves do not change. What the seat cannot know is not in it at all."""

    def __init__(
        self,
        definition: "Definition",
        rules: Rules,
        states: Records,
        seat: int,
        history: tuple[str, ...] = (),
    ) -> None:
        self.definition = definition
        self.rules = rules
        self.seat = seat
        self._history = history
        self._states = definition.redacted(states, seat)

    @staticmethod
    @abstractmethod
    def narrate(
        definition: "Definition", before: Records | None, move: str, after: Records, seat: int
    ) -> list[str]:
        """What the seat learns from one move; with no `before`, from the position as it stands."""

    @abstractmethod
    def __str__(self) -> str:
        """The table as this seat sees it."""

    @property
    @abstractmethod
    def hand(self) -> tuple[str, ...]: ...

    @abstractmethod
    def preview(self, move: str) -> Any:
        """What a legal move would do, so far as the seat can tell beforehand."""

    @property
    def _state(self) -> Record:
        return self._states[0]

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def on_turn(self) -> bool:
        return bool(self._state["to_move"] == self.seat)

    @property
    def over(self) -> bool:
        return bool(self._state["to_move"] == NOBODY)

    @property
    def winner(self) -> int | None:
        winner = int(self._state["winner"])
        return None if winner == NOBODY else winner

    @property
    def scores(self) -> list[int]:
        """As `Game.scores`, so far as this seat knows them."""
        return self.definition.scores(self._states)

    def legal_moves(self) -> list[str]:
        """Every legal whole move; none when the seat is not on turn."""
        if not self.on_turn:
            return []
        return self.definition.referee.legal_moves(self._states, self.definition.loops)

    def information_state(self) -> str:
        """The whole game as this seat has seen it, one event a line."""
        return "\n".join((f"{self.definition.title}, as player {self.seat}", *self._history))

    def sample(self, seed: int | None = None) -> "Game":
        """A game to play on, in which the hidden cards are dealt afresh to fit this view."""
        from quatorze.envs.samples import Sample  # a Game is made of views

        return Sample(self, seed)

    def _checked(self, move: str) -> tuple[int, ...]:
        """The actions of a move, or IllegalMove."""
        if not self.on_turn:
            raise IllegalMove(f"player {self.seat} is not to move")
        actions = self.definition.notation.parse(move)
        if not self.definition.allows(self._states, actions):
            self.sample(0).play(move)  # it knows why not
        return actions

    def observation(self) -> NDArray[np.uint8]:
        return self.definition.look(self._states, self.seat)[0]

    def action_mask(self) -> NDArray[np.int8]:
        return self.definition.look(self._states, self.seat)[1]

    def _identity(self) -> tuple[Any, ...]:
        return self.name, self.seat, self._states.tobytes(), self._history

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<{self.definition.title} as player {self.seat} sees it: {' '.join(self.hand)}>"
