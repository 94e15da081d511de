"""The table of games. A new game is one folder like the others, and one line here."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from quatorze.envs.errors import one_of

if TYPE_CHECKING:
    from quatorze.envs.definition import Definition

GAMES = ("piquet", "le14")


def game_name(name: object) -> str:
    """The name as GAMES spells it; "Le 14" is le14."""
    return one_of("game", name.replace(" ", "") if isinstance(name, str) else name, GAMES)


def definition(name: str) -> "Definition":
    return _load(game_name(name))


@cache
def _load(name: str) -> "Definition":
    return import_module(f"quatorze.envs.{name}.definition").DEFINITION
