"""Turning an environment's actions into a Game, or into views."""

from typing import Any

from quatorze.envs.core.game import Game
from quatorze.envs.core.recall import Recall, action_array
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import states_from_bytes
from quatorze.envs.jit.arrays import Records


class Transcript:
    """The actions taken in an environment. They are replayed into a Game only on request."""

    def __init__(self, definition: GameSpec, rules: Rules, opening: Game | bytes) -> None:
        self.definition = definition
        self.rules = opening.rules if isinstance(opening, Game) else rules
        self.actions: list[int] = []
        self._game, self._replayed = opening, 0
        # For each seat: its last recall, the number of actions before that, and the true state
        self._recalls: dict[int, tuple[Recall, int, Records]] = {}

    def game(self) -> Game:
        """The game as of the last whole move."""
        if isinstance(self._game, bytes):
            states = states_from_bytes(self._game, self.definition.kernels.STATE)
            self._game = Game(self.definition, self.rules, states)
        move: tuple[int, ...] = ()
        for action in self.actions[self._replayed :]:
            move += (action,)
            if self.definition.notation.is_whole(move):
                self._game._play_actions(move)
                self._replayed, move = self._replayed + len(move), ()
        return self._game

    def view(self, seat: int, now: Records) -> Any:
        """As `game().view(seat)`, but quicker, between two moves. It keeps the true state `now`."""
        if seat in self._recalls:
            recall, done, start = self._recalls[seat]
            recall = recall.after(start, action_array(self.actions[done:]), now)
        else:
            recall = self.game().view(seat)._recall
        self._recalls[seat] = recall, len(self.actions), now
        return self.definition.view(self.rules, recall)
