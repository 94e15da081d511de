"""What one seat remembers of a game."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from quatorze.envs.core.events import Event, Transition
from quatorze.envs.core.history import EVENT, MAX_EVENTS, OPENING
from quatorze.envs.core.loops import PRIVATE
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import copy_states
from quatorze.envs.jit.arrays import Records

Actions: TypeAlias = "array[int]"  # NumPy takes these far more quickly than a list
_ACTION = np.dtype(np.int64)
# An earlier recall, and the actions and states since then, as `loops.witness` leaves them
Untold = tuple["Recall", Actions, Records]


def action_array(actions: Iterable[int] = ()) -> Actions:
    return array("q", actions)


class Recall:
    """A seat's knowledge at some move. It holds nothing that the seat cannot know.

    Narrating costs many times more than playing, so it waits until the events are read.

    Attributes:
        states: An array of one state, redacted.
        encoded: The events as the `history` field holds them, newest first.
    """

    __slots__ = ("_events", "_untold", "encoded", "seat", "spec", "states")

    def __init__(
        self,
        spec: GameSpec,
        seat: int,
        states: Records,
        encoded: bytes = b"",
        untold: Untold | None = None,
        events: tuple[Event, ...] = (),
    ) -> None:
        self.spec, self.seat, self.states = spec, seat, states
        self.encoded, self._untold, self._events = encoded, untold, events

    @staticmethod
    def opening(spec: GameSpec, seat: int, states: Records) -> "Recall":
        """What the seat learns from a true state whose past it has not seen."""
        return Recall(spec, seat, np.empty(0)).after(states, action_array([OPENING]), states)

    def after(self, start: Records, actions: Actions, end: Records) -> "Recall":
        """The recall after these whole moves, which lead from one true state to another.

        It takes over `actions`, and erases those that the seat does not see.
        """
        spec, number = self.spec, len(actions)
        dtype, known = spec.kernels.STATE, np.ndarray(number, _ACTION, actions)
        states = np.ndarray(number + 1, dtype, bytearray(dtype.itemsize * (number + 1)))
        events = np.empty(MAX_EVENTS * number, EVENT)
        newest = spec.loops.witness.unchecked(start, known, end, self.seat, states, events)
        encoded = events[newest:].tobytes() + self.encoded
        return Recall(spec, self.seat, states[number:], encoded, (self, actions, states))

    def events(self) -> tuple[Event, ...]:
        """The events, oldest first. From now on they are all that is kept of the moves."""
        recall, stretches = self, []
        while untold := recall._untold:
            recall = untold[0]
            stretches.append(untold[1:])
        if stretches:
            new = [event for stretch in reversed(stretches) for event in self._narrate(*stretch)]
            self._events, self.states = (*recall._events, *new), copy_states(self.states)
            self._untold = None  # last, so that another thread finds one or the other
        return self._events

    def _narrate(self, known: Actions, states: Records) -> Iterator[Event]:
        spec, actions, first = self.spec, tuple(known), 0
        for end in range(1, len(states)):
            move = actions[first:end]
            before, after = states[first : first + 1], states[end : end + 1]
            if move[0] == OPENING:
                transition = Transition(None, "", (), after)
            elif move[0] == PRIVATE:
                transition = Transition(before, "", move, after)
            elif spec.notation.is_whole(move):
                transition = Transition(before, spec.notation.spell(move), move, after)
            else:
                continue
            yield from spec.narrate(spec, transition, self.seat)
            first = end

    def __reduce__(self) -> tuple[Any, ...]:
        events = self.events()  # the chain of earlier recalls may be too deep for pickle
        return Recall, (self.spec, self.seat, self.states, self.encoded, None, events)
