"""Piquet's options and their limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from quatorze.envs.core.rules import Rules
from quatorze.envs.core.state import NOBODY
from quatorze.envs.io.errors import InputError, one_of, whole_number, yes_or_no
from quatorze.envs.jit.arrays import Record

_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "variant": partial(one_of, choices=("classic", "rubicon")),
    "elder": partial(whole_number, least=0, most=1),
    "declarations": partial(one_of, choices=("auto", "manual")),
    "deals": partial(whole_number, least=1, most=100),
    "target": partial(whole_number, least=1, most=10_000),
    "partie": yes_or_no,
    "ruff_scores": partial(one_of, choices=("hand", "suit")),
    "trio_points": partial(whole_number, least=0, most=30),
    "capot_points": partial(whole_number, least=0, most=200),
    "last_trick_extra": yes_or_no,
}
_CLASSIC_ONLY = ("ruff_scores", "trio_points", "capot_points", "last_trick_extra")
PARTIE_DEALS = 6


@dataclass(frozen=True)
class PiquetRules(Rules):
    variant: str = "classic"
    elder: int | None = None
    declarations: str = "auto"
    deals: int = 1
    target: int | None = None
    partie: bool = False
    ruff_scores: str = "hand"
    trio_points: int = 13
    capot_points: int = 60
    last_trick_extra: bool = True

    @classmethod
    def checked(cls, options: dict[str, Any]) -> dict[str, Any]:
        options = {
            name: _CHECKS[name](name, value)
            for name, value in options.items()
            if not (value is None and name in ("elder", "target"))
        }
        rules = cls(**options)
        if rules.target and rules.deals > 1:
            raise InputError("give deals or target, not both")
        if rules.partie and not rules.rubicon:
            raise InputError('partie needs variant="rubicon"')
        if rules.partie and (rules.target or rules.deals > 1):
            raise InputError("a partie is six deals, so it takes neither deals nor target")
        for name in _CLASSIC_ONLY:
            if rules.rubicon and name in options:
                raise InputError(f'{name} belongs to the classic game, not to variant="rubicon"')
        return options

    @property
    def seats(self) -> int:
        return 2

    @property
    def rubicon(self) -> bool:
        return self.variant == "rubicon"

    def essentials(self) -> dict[str, Any]:
        return {"variant": self.variant}

    def for_record(self) -> Self:
        return replace(self, elder=self.elder or 0)

    def as_played(self, opening: Record) -> Self:
        return replace(self, elder=int(opening["elder"]))

    def write(self, state: Record) -> None:
        state["rubicon"] = self.rubicon
        state["first_elder"] = NOBODY if self.elder is None else self.elder
        state["manual"] = self.declarations == "manual"
        state["deals"] = PARTIE_DEALS if self.partie else self.deals
        state["target"] = self.target or 0
        state["partie"] = self.partie
        state["ruff_by_suit"] = self.ruff_scores == "suit"
        state["trio_points"] = 3 if self.rubicon else self.trio_points
        state["capot_points"] = 40 if self.rubicon else self.capot_points
        state["last_trick_extra"] = self.last_trick_extra
