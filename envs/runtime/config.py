"""The arguments that all the environments share."""

import warnings
from collections.abc import Mapping
from typing import Any

from quatorze.envs.core.game import Game
from quatorze.envs.core.records import from_record
from quatorze.envs.core.registry import definition
from quatorze.envs.io.errors import InputError, WrongType, one_of, quoted


class EnvConfig:
    """The game, rules, reward and handling of illegal actions of an environment, checked."""

    def __init__(self, game: str, reward: str, on_illegal: str, rules: Mapping[str, Any]) -> None:
        self.spec = definition(game)
        self.rules = self.spec.rules.parse(rules)
        self.by_margin = one_of("reward", reward, ("win", "margin")) == "margin"
        self.raises = one_of("on_illegal", on_illegal, ("lose", "raise")) == "raise"
        self._warned = False

    def warn_of_forfeit(self) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "an action outside the mask lost the game. Use the mask, or on_illegal='raise' "
                "to stop at such actions. This environment will not warn again.",
                stacklevel=3,
            )

    def recorded_game(self, options: object, key: int) -> Game | None:
        """The game that `reset(options={"record": ...})` asks for, played by the record's rules."""
        if options is not None and not isinstance(options, Mapping):
            raise WrongType(f"options must be a dict, not {quoted(options)}")
        if not options or options.get("record") is None:
            return None
        game = from_record(options["record"], seed=key % 2**64)
        if game.definition is not self.spec or game.num_players != self.rules.seats:
            raise InputError(
                f"the record is of {game.name} for {game.num_players} players, and this "
                f"environment is {self.spec.name} for {self.rules.seats}"
            )
        return game
