"""The settings of a training run: their checks, their help and their TOML form."""

# ruff: noqa: RUF009  (_setting returns a dataclass field)

import contextlib
import numbers
import operator
import os
import tomllib
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import tomli_w
from pydantic import AfterValidator, BeforeValidator, Field, Strict, TypeAdapter, ValidationError
from pydantic_core import PydanticKnownError

from quatorze.envs.core.registry import definition, game_name
from quatorze.envs.core.rng import MAX_SEED
from quatorze.envs.io.errors import InputError, WrongType, one_of, quoted, whole_number
from quatorze.envs.io.files import read_text
from quatorze.envs.io.parsing import as_meant

VERSION = 1
MAX_FILE_BYTES = 2**20
MAX_ROLLOUT = 2**22
MAX_SHARE = 10**6
SELF, POOL = "self", "pool"
_PASTED = str.maketrans("\xa0\u201c\u201d", ' ""')  # a no-break space and curly quotes


def _plain(value: Any) -> Any:
    """Paths as text, and NumPy's scalars as Python's."""
    value = value.item() if isinstance(value, np.generic) else value
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _integer(value: Any) -> Any:
    """Any library's integer as Python's. Other values, bools among them, are left to be refused."""
    with contextlib.suppress(TypeError):
        return value if isinstance(value, bool) else operator.index(value)
    return value


def _real(value: object) -> object:
    """Pydantic alone would accept anything that has `__float__`, even NumPy's bools."""
    if not isinstance(value, numbers.Real):
        raise PydanticKnownError("float_type")
    return value


def _as_list(value: object) -> object:
    return list(value) if isinstance(value, list | tuple) else [value]


def _distinct(names: list[str]) -> list[str]:
    if not names or len(set(names)) < len(names):
        raise InputError("evaluate_against must name at least one agent, and each only once")
    return names


def _shares(mix: dict[str, float]) -> dict[str, float]:
    shares = {who.lower() if who.lower() in (SELF, POOL) else who: mix[who] for who in mix}
    if not any(shares.values()):
        raise InputError("mix needs at least one opponent with a share above 0")
    return shares


def _meant(options: dict[str, Any]) -> dict[str, Any]:
    return {name: as_meant(value) for name, value in options.items()}


def _choice(name: str, *choices: str) -> BeforeValidator:
    return BeforeValidator(partial(one_of, name, choices=choices))


# Pydantic runs the BeforeValidators from right to left.
Text = Annotated[str, Strict(), AfterValidator(str.strip), BeforeValidator(_plain)]
Flag = Annotated[bool, Strict(), BeforeValidator(_plain)]
Count = Annotated[int, Strict(), BeforeValidator(_integer), BeforeValidator(as_meant)]
Real = Annotated[float, Strict(), BeforeValidator(_real), BeforeValidator(as_meant)]
Names = Annotated[list[Text], BeforeValidator(_as_list), AfterValidator(_distinct)]
Mix = Annotated[dict[Text, Annotated[Real, Field(ge=0, le=MAX_SHARE)]], AfterValidator(_shares)]


def _setting(help: str, least: int | None = None, most: int | None = None) -> Any:
    return field(metadata={"help": help, "least": least, "most": most})


@dataclass(frozen=True)
class Config:
    """A run's settings. Make one with `of`, which checks them and adds the game's defaults."""

    game: Annotated[str, BeforeValidator(game_name)] = _setting("the game to learn")
    seed: Count = _setting("repeats a run, given the same threads and type of machine", 0, MAX_SEED)
    steps: Count = _setting("the learner's decisions, rounded up to whole rollouts", 1, 10**12)
    device: Text = _setting("cpu, cuda, cuda:1, mps or auto")
    threads: Count = _setting("torch's threads; more help only on idle cores", 1, 256)
    opponent: Text = _setting("one fixed opponent, in place of the mix")
    reward: Annotated[str, _choice("reward", "win", "margin")] = _setting("win or margin")
    shaping: Real = _setting("the weight of potential-based reward shaping", 0, 100)
    skip_forced: Flag = _setting("make forced moves for the learner, and do not count them")
    warm_start: Text = _setting("an agent to imitate before self-play")
    warm_start_steps: Count = _setting("steps of imitation, if there is a warm start", 1, 10**12)
    network: Annotated[str, _choice("network", "cards", "mlp")] = _setting(
        "cards (made for the game) or mlp"
    )
    width: Count = _setting("units in each hidden layer", 1, 4096)
    depth: Count = _setting("hidden layers", 1, 32)
    critic_sees_state: Flag = _setting("give the critic the hidden cards too")
    lanes: Count = _setting("environments stepped in parallel", 2, 2**16)
    rollout: Count = _setting("steps in each environment between updates", 1, 2**12)
    minibatch: Count = _setting("samples for each gradient step", 2, MAX_ROLLOUT)
    epochs: Count = _setting("passes over each rollout", 1, 100)
    learning_rate: Real = _setting("Adam's learning rate at the start", 0, 1)
    final_learning_rate: Real = _setting("the learning rate at the end, annealed linearly", 0, 1)
    entropy: Real = _setting("the entropy coefficient at the start", 0, 10)
    final_entropy: Real = _setting("the entropy coefficient at the end, annealed linearly", 0, 10)
    gamma: Real = _setting("the discount factor", 0, 1)
    gae_lambda: Real = _setting("lambda of generalised advantage estimation", 0, 1)
    clip: Real = _setting("PPO's clip range", 0, 10)
    evaluations: Count = _setting("evaluations in a run; each takes a snapshot", 1, 1000)
    evaluation_deals: Count = _setting("deals in each evaluation", 1, 10**7)
    evaluate_against: Names = _setting("the opponents in evaluations")
    mix: Mix = _setting("each opponent's share of the games: self, pool or any agent")
    rules: Annotated[dict[str, Any], AfterValidator(_meant)] = _setting("the game's options")

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """The game's defaults, overridden by each layer of settings in turn."""
        given: dict[str, Any] = {}
        for layer in map(cls.checked, layers):
            if "game" in layer and given.get("game", layer["game"]) != layer["game"]:
                raise InputError(f"the configuration is for {given['game']}, not {layer['game']}")
            if "mix" in layer and not layer.get("opponent"):
                layer["opponent"] = ""
            given |= layer | {"rules": given.get("rules", {}) | layer.get("rules", {})}
        if "game" not in given:
            raise InputError("the configuration names no game")
        rules = definition(given["game"]).rules.parse(given["rules"])
        rules.check_every_seat_moves()
        given["rules"] = rules.changed()
        config = cls(**default_settings(given["game"]) | given)
        if config.rollout_steps > MAX_ROLLOUT:
            raise InputError(f"lanes times rollout may be at most {MAX_ROLLOUT:,}")
        if config.lanes < len(config.blocks):
            raise InputError(f"{len(config.blocks)} opponents need at least as many lanes")
        return config

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Some or all of the settings, each checked and converted by itself."""
        settings = {}
        for key, value in given.items():
            name = one_of("setting", str(key).replace("-", "_"), [*SETTINGS, "version"])
            if name in settings:
                raise InputError(f"the setting {name} is given twice")
            if name != "version":
                settings[name] = _validate(name, value)
            elif whole_number(name, value, 1, 2**31) > VERSION:
                raise InputError(f"it has version {value}; this quatorze reads up to {VERSION}")
        return settings

    @property
    def rollout_steps(self) -> int:
        return self.lanes * self.rollout

    @property
    def opponents(self) -> dict[str, float]:
        """Each opponent's share of the games."""
        mix = {self.opponent: 1.0} if self.opponent else self.mix
        return {name: share for name, share in mix.items() if share}

    @property
    def blocks(self) -> dict[str, float]:
        """Each block's share of the environments.

        The learner and its snapshots take turns in one block, because each network in play costs
        a forward pass whenever the opponents move.
        """
        shares = self.opponents
        own = shares.pop(SELF, 0.0) + shares.pop(POOL, 0.0)
        return {SELF: own, **shares} if own else shares

    @property
    def agents(self) -> list[str]:
        """Every agent that the run loads, by name."""
        names = [*self.opponents, *self.evaluate_against, self.warm_start]
        return [name for name in dict.fromkeys(names) if name not in ("", SELF, POOL)]

    def difference(self, other: "Config", ignoring: Container[str]) -> str | None:
        """The first setting in which this differs from the other, as "width = 8, not 16"."""
        for name in SETTINGS:
            if name not in ignoring and getattr(self, name) != getattr(other, name):
                return f"{name} = {getattr(self, name)!r}, not {getattr(other, name)!r}"
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())


SETTINGS: dict[str, Mapping[str, Any]] = {each.name: each.metadata for each in fields(Config)}


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    limits = Field(ge=SETTINGS[name]["least"], le=SETTINGS[name]["most"])
    annotation: Any = Annotated[Config.__annotations__[name], limits]
    return TypeAdapter(annotation)


def _validate(name: str, value: object) -> Any:
    """The value as the setting holds it. Pydantic's errors become ours."""
    try:
        return _adapter(name).validate_python(value)
    except ValidationError as errors:
        error = errors.errors()[0]
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        raise cause
    about, given = SETTINGS[name], quoted(error["input"])
    if name == "mix" and len(error["loc"]) == 1:
        name, about = f"the share of {error['loc'][0]}", {"least": 0, "most": MAX_SHARE}
    if error["type"] in ("greater_than_equal", "less_than_equal"):
        raise InputError(
            f"{name} must be from {about['least']:,} to {about['most']:,}, not {given}"
        )
    raise WrongType(f"{name}: {error['msg'].lower()}, not {given}")


def default_settings(game: str) -> dict[str, Any]:
    return read_settings(Path(__file__).parent / "defaults" / f"{game}.toml")


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checked settings in a TOML file."""
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return Config.checked(_parse_toml(text))
    except RecursionError:
        raise InputError(f"{path} is nested far too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _parse_toml(text: str) -> dict[str, Any]:
    """Pasted punctuation is replaced only if the file needs it, since a path may contain some."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(text.translate(_PASTED))
