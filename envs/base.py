"""What every game's state and options have in common."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from quatorze.envs.arrays import Record, Records
from quatorze.envs.errors import InputError, WrongType, one_of, quoted

MAX_SEATS = 4
NOBODY = -1


def state_dtype(legal_words: int, *fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A game's state: the fields that the shared loops read, then its own."""
    header = [
        ("key", "i8"),  # all of the game's chance
        ("legal", "i8", (legal_words,)),  # a bit for each action open to the seat to move
        ("shuffles", "i4"),  # deals and reshuffles so far
        ("to_move", "i1"),  # NOBODY once the game is over
        ("winner", "i1"),
        ("truncated", "i1"),
        ("players", "i1"),
    ]
    return np.dtype([*header, *fields], align=True)


def copy_states(states: Records) -> Records:
    """NumPy copies records field by field, which is many times slower than this."""
    return states_from_bytes(states.tobytes(), states.dtype)


def states_from_bytes(data: bytes, dtype: np.dtype[Any]) -> Records:
    return np.frombuffer(bytearray(data), dtype)


def legal_actions(state: Record) -> list[int]:
    return np.unpackbits(state["legal"].view(np.uint8), bitorder="little").nonzero()[0].tolist()


@dataclasses.dataclass(frozen=True)
class Rules(ABC):
    """A game's options, checked and with their defaults filled in."""

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        if not isinstance(given, Mapping):
            raise WrongType(f"the rules must map names to values, not be {quoted(given)}")
        options = {one_of("rule", name, cls.names()): value for name, value in given.items()}
        if len(options) < len(given):
            raise InputError(f"a rule is given twice among {quoted(list(given))}")
        return cls(**cls.checked(options))

    @classmethod
    @abstractmethod
    def checked(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The given options as plain values, or an InputError."""

    @property
    @abstractmethod
    def seats(self) -> int: ...

    @abstractmethod
    def write(self, state: Record) -> None:
        """Put the options into a state, before its game starts."""

    @classmethod
    def for_seats(cls, seats: int) -> dict[str, Any]:
        """The options that seat so many players, where the game has any."""
        return {}

    def essentials(self) -> dict[str, Any]:
        """The options without which a trained policy faces another game altogether."""
        return {}

    def for_record(self) -> Self:
        """These rules as a record means them: with nothing left to chance."""
        return self

    def as_played(self, opening: Record) -> Self:
        """These rules with what chance chose for them in this game."""
        return self

    def check_every_seat_moves(self) -> None:  # noqa: B027
        """Refuse options under which a game can end before some seat has moved."""

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        }
