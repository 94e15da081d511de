"""What happens in a game: each move, and the events that a seat learns from it."""

from typing import Any, NamedTuple

from quatorze.envs.jit.arrays import Records


class Transition(NamedTuple):
    """One whole move, with the true states around it. The opening position has no move."""

    before: Records | None  # None for the opening position
    move: str
    actions: tuple[int, ...]
    after: Records


class Event(NamedTuple):
    """One fact. People read `text`; code reads `kind` and `values`, and never parses the text.

    Each game's `text/narration.py` lists its kinds. The values hold no more than the text does.
    """

    kind: str
    text: str
    values: tuple[Any, ...] = ()
