"""The members that Game and View share."""

from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Record, Records


class Position:
    """One state of a game, under its rules."""

    definition: GameSpec
    rules: Rules
    _states: Records  # an array of one, which is replaced and never changed
    _to_move: int
    _can_move: bool

    @property
    def _state(self) -> Record:
        """Its fields are several times slower to read than `self._states[name].item()`."""
        return self._states[0]

    @property
    def name(self) -> str:
        """The game's name: "piquet" or "le14"."""
        return self.definition.name

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return self._to_move == NOBODY

    @property
    def winner(self) -> int | None:
        """The winning seat; None before the end, in a draw, and in a game cut short."""
        winner = int(self._state["winner"])
        return None if winner == NOBODY else winner

    @property
    def scores(self) -> list[int]:
        """By seat: total points in Piquet, cards left in Le 14. A view has those its seat knows."""
        return self.definition.scores(self._states)

    def legal_moves(self) -> list[str]:
        """List the legal moves.

        Returns:
            Every legal whole move, as text. It is empty once the game is over, and in the view
            of a seat that is not on turn.
        """
        return self.definition.referee.legal_moves(self._states) if self._can_move else []
