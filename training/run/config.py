"""All that decides a training run, and its TOML form."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import tomli_w
from annotated_types import Ge, Le
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    Strict,
    StringConstraints,
    ValidationError,
)

from quatorze.envs.core.registry import definition, game_name
from quatorze.envs.core.rng import MAX_SEED
from quatorze.envs.io.errors import (
    InputError,
    WrongType,
    named_values,
    one_of,
    quoted,
    whole_number,
)
from quatorze.envs.io.files import read_text
from quatorze.envs.io.parsing import as_meant

VERSION = 1
MAX_FILE_BYTES = 2**20
MAX_ROLLOUT = 2**22
SELF, POOL = "self", "pool"


def _choice(*choices: str) -> Any:
    return BeforeValidator(lambda value, info: one_of(info.field_name, value, choices))


def _as_list(value: object) -> object:
    return list(value) if isinstance(value, list | tuple) else [value]


def _distinct(names: list[str]) -> list[str]:
    if not names or len(set(names)) < len(names):
        raise InputError("evaluate_against must name at least one agent, and each only once")
    return names


def _shares(mix: dict[str, float]) -> dict[str, float]:
    if not any(mix.values()):
        raise InputError("mix needs at least one opponent with a share above 0")
    return {who.lower() if who.lower() in (SELF, POOL) else who: mix[who] for who in mix}


def _plain(value: Any) -> Any:
    """Paths as text, and NumPy's scalars as Python's."""
    value = value.item() if isinstance(value, np.generic) else value
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True), BeforeValidator(_plain)]
Flag = Annotated[bool, BeforeValidator(_plain)]
Count = Annotated[int, Strict(), BeforeValidator(as_meant), BeforeValidator(_plain)]
Real = Annotated[float, Strict(), BeforeValidator(as_meant), BeforeValidator(_plain)]
Names = Annotated[list[Text], BeforeValidator(_as_list), AfterValidator(_distinct)]
Mix = Annotated[dict[Text, Annotated[Real, Field(ge=0, le=1e6)]], AfterValidator(_shares)]


def _setting(description: str, least: float | None = None, most: float | None = None) -> Any:
    return Field(description=description, ge=least, le=most)


class Config(BaseModel, validate_assignment=True):
    """A run's settings. The defaults are in defaults/, in one file for each game."""

    game: Annotated[str, BeforeValidator(game_name)] = _setting("the game to learn")
    seed: Count = _setting("fixes the run, given the same threads and kind of machine", 0, MAX_SEED)
    steps: Count = _setting("the learner's decisions, rounded up to whole rollouts", 1, 10**12)
    device: Text = _setting("cpu, cuda, cuda:1, mps or auto")
    threads: Count = _setting("torch's threads; more help only on idle cores", 1, 256)
    opponent: Text = _setting("one fixed agent, in place of the mix")
    reward: Annotated[str, _choice("win", "margin")] = _setting("win or margin")
    shaping: Real = _setting("the weight of potential-based reward shaping", 0, 100)
    skip_forced: Flag = _setting("make forced moves for the learner, and do not count them")
    warm_start: Text = _setting("an agent to imitate before self-play")
    warm_start_steps: Count = _setting("steps of that imitation", 1, 10**12)
    network: Annotated[str, _choice("cards", "mlp")] = _setting("cards, the game's own, or mlp")
    width: Count = _setting("units in each hidden layer", 1, 4096)
    depth: Count = _setting("hidden layers", 1, 32)
    critic_sees_state: Flag = _setting("give the critic the hidden cards too")
    lanes: Count = _setting("games played at once", 2, 2**16)
    rollout: Count = _setting("steps in each game between updates", 1, 2**12)
    minibatch: Count = _setting("samples for each gradient step", 2, MAX_ROLLOUT)
    epochs: Count = _setting("passes over each rollout", 1, 100)
    learning_rate: Real = _setting("Adam's rate at the start", 0, 1)
    final_learning_rate: Real = _setting("the rate at the end; it changes linearly", 0, 1)
    entropy: Real = _setting("the entropy coefficient at the start", 0, 10)
    final_entropy: Real = _setting("the coefficient at the end; it changes linearly", 0, 10)
    gamma: Real = _setting("the discount for each step", 0, 1)
    gae_lambda: Real = _setting("lambda of generalised advantage estimation", 0, 1)
    clip: Real = _setting("PPO's clip range", 0, 10)
    evaluations: Count = _setting("evaluations in a run; each takes a snapshot", 1, 1000)
    evaluation_deals: Count = _setting("deals in each evaluation", 1, 10**7)
    evaluate_against: Names = _setting("the opponents in evaluations")
    mix: Mix = _setting("each opponent's share of the games: self, pool or any agent")
    rules: dict[str, Any] = _setting("the game's options")

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """The game's defaults, overlaid with each of these in turn."""
        given: dict[str, Any] = {}
        for layer in map(cls.checked, layers):
            if "game" in layer and given.get("game", layer["game"]) != layer["game"]:
                raise InputError(f"the configuration is for {given['game']}, not {layer['game']}")
            if "mix" in layer and not layer.get("opponent"):
                layer["opponent"] = ""
            given |= layer | {"rules": given.get("rules", {}) | layer.get("rules", {})}
        if "game" not in given:
            raise InputError("the configuration names no game")
        defaults = read_settings(Path(__file__).parent / "defaults" / f"{given['game']}.toml")
        rules = definition(given["game"]).rules.parse(given["rules"])
        rules.check_every_seat_moves()
        given["rules"] = rules.changed()
        config = cls(**defaults | given)
        if config.rollout_steps > MAX_ROLLOUT:
            raise InputError(f"lanes times rollout may be at most {MAX_ROLLOUT:,}")
        if config.lanes < len(config.blocks):
            raise InputError(f"{len(config.blocks)} opponents need at least as many lanes")
        return config

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Any of the settings, each checked by itself."""
        spelt = {str(key).replace("-", "_"): value for key, value in given.items()}
        settings = named_values("setting", spelt, [*cls.model_fields, "version"])
        if len(settings) < len(given):
            raise InputError(f"a setting is given twice among {quoted(list(given))}")
        if (version := whole_number("version", settings.pop("version", 1), 1, 2**31)) > VERSION:
            raise InputError(f"it has version {version}; this quatorze reads up to {VERSION}")
        valid = cls.model_construct()
        try:
            for name, value in settings.items():
                setattr(valid, name, value)
        except ValidationError as error:
            raise _explained(error.errors()[0]) from None
        return {name: getattr(valid, name) for name in settings}

    @property
    def rollout_steps(self) -> int:
        return self.lanes * self.rollout

    @property
    def opponents(self) -> dict[str, float]:
        """Who is played, and in what shares."""
        mix = {self.opponent: 1.0} if self.opponent else self.mix
        return {name: share for name, share in mix.items() if share}

    @property
    def blocks(self) -> dict[str, float]:
        """The shares of the lanes. The learner and its snapshots take turns in one block, as
        every network in play costs a call for each round of replies."""
        shares = self.opponents
        own = shares.pop(SELF, 0.0) + shares.pop(POOL, 0.0)
        return {SELF: own, **shares} if own else shares

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, **self.model_dump()}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())


def _explained(error: Mapping[str, Any]) -> InputError:
    """One of pydantic's errors, with the setting's limits and its line of help."""
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        return cause
    name, *inner = error["loc"]
    about, value = Config.model_fields[name], quoted(error["input"])
    limits = [
        each.ge if isinstance(each, Ge) else each.le
        for each in about.metadata
        if isinstance(each, Ge | Le)
    ]
    if limits and error["type"].endswith("_than_equal"):
        return InputError("{} must be from {:,} to {:,}, not {}".format(name, *limits, value))
    kind = InputError if error["type"].endswith("_than_equal") else WrongType
    where = " of ".join(map(str, (*inner, name)))
    return kind(f"{where} ({about.description}): {error['msg'].lower()}, not {value}")


# Text pasted from a page may have its no-break spaces and curly quotes. Strings keep theirs.
_PASTED = re.compile(r""" "(?:\\.|[^"\\\n])*" | '[^'\n]*' | \#.* | [\xa0\u201c\u201d] """, re.X)
_TYPED = {"\xa0": " ", "\u201c": '"', "\u201d": '"'}


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return Config.checked(
            tomllib.loads(_PASTED.sub(lambda found: _TYPED.get(found[0], found[0]), text))
        )
    except RecursionError:
        raise InputError(f"{path} is nested far too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
