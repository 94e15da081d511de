"""The moves of a game so far, with the true state after each."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np

from quatorze.envs.core.events import Transition
from quatorze.envs.core.recall import Recall, action_array
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import states_from_bytes
from quatorze.envs.jit.arrays import Records


class MoveLog:
    """Step 0 is the opening position, and each later step is one whole move.

    `recall` plays the moves again, so any other change to a state must be reported to `stack`.

    Attributes:
        moves: The actions of each step.
    """

    def __init__(self, spec: GameSpec, opening: Records) -> None:
        self._spec, self._states = spec, [opening.tobytes()]
        self.moves: list[tuple[int, ...]] = [()]
        self._actions = action_array()  # of all the moves
        # The steps whose states do not follow from their moves, with the number of actions by then
        self._stacked: dict[int, int] = {}
        # For each seat: its last recall, the number of actions before that, and the true state
        self._recalls: dict[int, tuple[Recall, int, Records]] = {}

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin._spec, twin._stacked, twin._recalls = self._spec, self._stacked, self._recalls.copy()
        twin.moves, twin._states = self.moves.copy(), self._states.copy()
        twin._actions = self._actions[:]
        return twin

    def add(self, actions: tuple[int, ...], after: Records) -> None:
        self.moves.append(actions)
        self._actions.extend(actions)
        self._states.append(after.tobytes())

    def stack(self, after: Records, redealt: bool) -> None:
        """Replace the last step's state. Unless it is `redealt`, no seat can see the change."""
        self._states[-1], made = after.tobytes(), len(self._actions)
        self._stacked = self._stacked | {len(self.moves) - 1: made}  # copies share the old one
        for seat, (recall, done, _) in list(self._recalls.items()):
            if done == made and redealt:
                del self._recalls[seat]
            elif done == made:
                self._recalls[seat] = recall, made, after

    def cut(self, step: int) -> None:
        """Forget all the steps after this one."""
        del self.moves[step + 1 :], self._states[step + 1 :]
        del self._actions[sum(map(len, self.moves)) :]
        self._stacked = {at: made for at, made in self._stacked.items() if at <= step}
        self._recalls = {}

    def position(self, step: int) -> Records:
        """A copy of the state after this step."""
        return states_from_bytes(self._states[step], self._spec.kernels.STATE)

    def transition(self, step: int) -> Transition:
        if not step:
            return Transition(None, "", (), self.position(0))
        move = self._spec.notation.spell(self.moves[step])
        return Transition(self.position(step - 1), move, self.moves[step], self.position(step))

    def lines(self) -> Iterator[str]:
        """The moves, deals and reshuffles, as a record lists them."""
        notation = self._spec.notation
        states = np.frombuffer(b"".join(self._states), self._spec.kernels.STATE)
        yield notation.spell_chance(states[0])
        for step, (old, new) in enumerate(pairwise(states["shuffles"].tolist()), 1):
            lines = [notation.spell(self.moves[step])]
            if new != old or (step in self._stacked and not notation.CHANCE_COMES_FIRST):
                lines.append(notation.spell_chance(states[step]))
            yield from reversed(lines) if notation.CHANCE_COMES_FIRST else lines

    def remember(self, recall: Recall, now: Records) -> None:
        """Give a seat this recall in place of the steps so far."""
        self._recalls[recall.seat] = recall, len(self._actions), now

    def recall(self, seat: int, now: Records) -> Recall:
        """What the seat knows after the last step, whose state is `now`."""
        if seat in self._recalls:
            recall, done, start = self._recalls[seat]
        else:
            done, start = 0, self.position(0)
            recall = Recall.opening(self._spec, seat, start)
        for step in self._stacked:
            if (made := self._stacked[step]) > done:
                end = self.position(step)
                recall, done, start = recall.after(start, self._actions[done:made], end), made, end
        if (made := len(self._actions)) > done:
            recall = recall.after(start, self._actions[done:], now)
        self._recalls[seat] = recall, made, now
        return recall
