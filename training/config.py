"""All that decides a training run, and its TOML form."""

import dataclasses
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import tomli_w

from quatorze.envs.chance import MAX_SEED
from quatorze.envs.errors import (
    InputError,
    WrongType,
    one_of,
    quoted,
    real_number,
    whole_number,
    yes_or_no,
)
from quatorze.envs.files import read_text
from quatorze.envs.games import definition, game_name
from quatorze.envs.words import parse_assignments

VERSION = 1
MAX_FILE_BYTES = 2**20
MAX_ROLLOUT = 2**22
SELF, POOL = "self", "pool"


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise WrongType(f"{name} must be text, not {quoted(value)}")
    return str(value).strip()


def _number(value: object) -> object:
    """A number as people write one: also in quotes, or as 3e6."""
    if isinstance(value, str):
        value = parse_assignments([f"number={value}"])["number"]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _names(name: str, value: object) -> list[str]:
    names = [_text(name, each) for each in (value if isinstance(value, list | tuple) else [value])]
    if not names or len(set(names)) < len(names):
        raise InputError(f"{name} must name at least one agent, and each only once")
    return names


def _table(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise WrongType(f"{name} must be a table of names and values, not {quoted(value)}")
    return dict(value)


def _mix(name: str, value: object) -> dict[str, float]:
    shares = {}
    for who, share in _table(name, value).items():
        who = _text("an opponent", who)
        who = who.lower() if who.lower() in (SELF, POOL) else who
        shares[who] = real_number(f"the share of {who}", _number(share), 0, 1e6)
    if not any(shares.values()):
        raise InputError(f"{name} needs at least one opponent with a share above 0")
    return shares


def _setting(check: Callable[..., Any], **limits: Any) -> Any:
    return field(metadata={"check": partial(check, **limits)})


def _count(least: int, most: int) -> Any:
    return _setting(lambda name, value: whole_number(name, _number(value), least, most))


def _real(most: float) -> Any:
    return _setting(lambda name, value: real_number(name, _number(value), 0, most))


@dataclass(frozen=True)
class Config:
    """The defaults are in defaults/, a file a game; docs/training.md explains each setting."""

    game: str = _setting(lambda _, value: game_name(value))
    seed: int = _count(0, MAX_SEED)
    steps: int = _count(1, 10**12)
    device: str = _setting(_text)
    threads: int = _count(1, 256)
    opponent: str = _setting(_text)
    reward: str = _setting(one_of, choices=("win", "margin"))
    shaping: float = _real(100)
    skip_forced: bool = _setting(yes_or_no)
    warm_start: str = _setting(_text)
    warm_start_steps: int = _count(1, 10**12)
    network: str = _setting(one_of, choices=("cards", "mlp"))
    width: int = _count(1, 4096)
    depth: int = _count(1, 32)
    critic_sees_state: bool = _setting(yes_or_no)
    lanes: int = _count(2, 2**16)
    rollout: int = _count(1, 2**12)
    minibatch: int = _count(2, MAX_ROLLOUT)
    epochs: int = _count(1, 100)
    learning_rate: float = _real(1)
    final_learning_rate: float = _real(1)
    entropy: float = _real(10)
    final_entropy: float = _real(10)
    gamma: float = _real(1)
    gae_lambda: float = _real(1)
    clip: float = _real(10)
    evaluations: int = _count(1, 1000)
    evaluation_deals: int = _count(1, 10**7)
    evaluate_against: list[str] = _setting(_names)  # noqa: RUF009
    mix: dict[str, float] = _setting(_mix)  # noqa: RUF009
    rules: dict[str, Any] = _setting(_table)  # noqa: RUF009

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
        checks = {each.name: each.metadata["check"] for each in dataclasses.fields(cls)}
        settings = {}
        for key, value in given.items():
            name = one_of("setting", str(key).replace("-", "_"), [*checks, "version"])
            if name in settings:
                raise InputError(f"the setting {name} is given twice")
            if name != "version":
                settings[name] = checks[name](name, value)
            elif whole_number(name, value, 1, 2**31) > VERSION:
                raise InputError(f"it has version {value}; this quatorze reads up to {VERSION}")
        return settings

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
        return {"version": VERSION, **dataclasses.asdict(self)}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # text pasted from a page may have its spaces and quotes
        return tomllib.loads(text.translate(str.maketrans("\u00a0\u201c\u201d", ' ""')))


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return Config.checked(_parsed(text))
    except RecursionError:
        raise InputError(f"{path} is nested far too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
