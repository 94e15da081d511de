"""What every game's options have in common."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from quatorze.envs.io.errors import named_values
from quatorze.envs.jit.arrays import Record


@dataclasses.dataclass(frozen=True)
class Rules(ABC):
    """A game's options, checked and with their defaults filled in."""

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        return cls(**cls.checked(named_values("rule", given, cls.names())))

    @classmethod
    def merged(cls, *layers: Mapping[str, Any] | None) -> Self:
        """The rules that these layers of options give, where a later layer overrides an earlier."""
        options: dict[str, Any] = {}
        for layer in layers:
            options |= {} if layer is None else named_values("rule", layer, cls.names())
        return cls.parse(options)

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
