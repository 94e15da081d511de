"""Turning an environment's actions into a Game."""

from quatorze.envs.core.game import Game
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import states_from_bytes


class Transcript:
    """The actions taken in an environment. They are replayed into a Game only on request."""

    def __init__(self, definition: GameSpec, rules: Rules, opening: Game | bytes) -> None:
        self.definition = definition
        self.rules = rules
        self.actions: list[int] = []
        self._game = opening

    def game(self) -> Game:
        """The game as of the last whole move."""
        if isinstance(self._game, bytes):
            states = states_from_bytes(self._game, self.definition.kernels.STATE)
            self._game = Game(self.definition, self.rules, states)
        move: list[int] = []
        for action in self.actions:
            move.append(action)
            if self.definition.notation.is_whole(move):
                self._game._play_actions(move)
                move = []
        self.actions[:] = move
        return self._game
