"""The settings of a training run: their checks, their help, their defaults and their TOML form."""

# ruff: noqa: RUF009  (_setting returns a dataclass field)

import contextlib
import json
import numbers
import operator
import os
import re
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

from quatorze.agents.names import SHIPPED, AgentRef
from quatorze.agents.neural.agent import switches
from quatorze.agents.neural.architecture import KINDS, check_inputs, kept_inputs
from quatorze.agents.neural.policy_file import PolicyFile
from quatorze.agents.neural.saved import Shipped
from quatorze.envs.core.events import MAX_HISTORY
from quatorze.envs.core.registry import definition, game_name
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import MAX_SEED
from quatorze.support.errors import InputError, WrongType, one_of, quoted
from quatorze.support.files import read_text
from quatorze.support.parsing import as_meant
from quatorze.support.stored import check_version, migrated, version_of
from quatorze.support.workspace import Terms

SELF, POOL = "self", "pool"
ADOPTED = ("network", "network_options", "width", "depth", "history", "hide")  # from init_from
MAX_SHARE = 10**6
FORMAT = "configuration"
MAY_CHANGE = ("steps", "device", "threads")  # when a run resumes
MAY_DIFFER = ("seed", "device", "threads")  # between the runs of one method
MAX_FILE_BYTES = 2**20
MAX_ROLLOUT = 2**22
ALGORITHMS = ("ppo", "mmd", "dmc")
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


def _choice_or_class(name: str, *choices: str) -> AfterValidator:
    """A built-in one, a user's `file.py:Class`, or a live class as `<Class>`."""
    return AfterValidator(
        lambda text: text if ":" in text or text[:1] == "<" else one_of(name, text, choices)
    )


def _fields(value: object) -> object:
    return re.findall(r"\w+", value) if isinstance(value, str) else _as_list(value or [])


def _options(value: object) -> object:
    """Keywords as a file will give them back. Text is read as JSON."""
    try:
        options = json.loads(value if isinstance(value, str) else json.dumps(value, default=_plain))
        tomli_w.dumps({"options": options})
    except (TypeError, ValueError, RecursionError):
        raise InputError(
            "options are saved with the run, so they must map names to numbers, text, true, "
            f"false or lists of those, not be {quoted(value)}"
        ) from None
    return options


# Pydantic runs the BeforeValidators from right to left.
Text = Annotated[str, Strict(), AfterValidator(str.strip), BeforeValidator(_plain)]
Flag = Annotated[bool, Strict(), BeforeValidator(_plain)]
Count = Annotated[int, Strict(), BeforeValidator(_integer), BeforeValidator(as_meant)]
Real = Annotated[float, Strict(), BeforeValidator(_real), BeforeValidator(as_meant)]
Names = Annotated[list[Text], BeforeValidator(_as_list), AfterValidator(_distinct)]
Mix = Annotated[dict[Text, Annotated[Real, Field(ge=0, le=MAX_SHARE)]], AfterValidator(_shares)]
Fields = Annotated[
    list[Text],
    BeforeValidator(_fields),
    AfterValidator(lambda names: sorted({*map(str.lower, names)})),
]
Options = Annotated[dict[str, Any], BeforeValidator(_options)]
RuleValues = Annotated[dict[str, Any], AfterValidator(_meant)]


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
    warm_start_learning_rate: Real = _setting("of imitation; learning_rate, if that is given", 0, 1)
    init_from: Text = _setting("a policy whose network and weights the run starts from")
    network: Annotated[Text, _choice_or_class("network", *KINDS)] = _setting(
        "cards (made for the game), outs (Le 14), gru, history, mlp, or your own as file.py:Class"
    )
    width: Count = _setting("units in each hidden layer of a built-in network", 1, 4096)
    depth: Count = _setting("hidden layers of a built-in network", 1, 32)
    history: Count = _setting("events at the end of each observation", 0, MAX_HISTORY)
    hide: Fields = _setting("fields of the observation that the network gets as zeros")
    critic_sees_state: Flag = _setting("give the critic the hidden cards too")
    algorithm: Annotated[Text, _choice_or_class("algorithm", *ALGORITHMS)] = _setting(
        "ppo, mmd, dmc, or your own as file.py:Class"
    )
    lanes: Count = _setting("environments stepped in parallel", 2, 2**16)
    rollout: Count = _setting("steps in each environment between updates", 1, 2**12)
    minibatch: Count = _setting("samples for each gradient step", 2, MAX_ROLLOUT)
    update_share: Real = _setting("the share of a rollout in each pass, drawn by advantage", 0, 1)
    epochs: Count = _setting("passes over each rollout", 1, 100)
    learning_rate: Real = _setting("Adam's learning rate at the start", 0, 1)
    final_learning_rate: Real = _setting("the learning rate at the end, annealed linearly", 0, 1)
    warmup: Real = _setting("the share of the run in which the learning rate rises", 0, 1)
    weight_decay: Real = _setting("AdamW's weight decay", 0, 10)
    entropy: Real = _setting("the entropy coefficient at the start", 0, 10)
    final_entropy: Real = _setting("the entropy coefficient at the end, annealed linearly", 0, 10)
    gamma: Real = _setting("the discount factor", 0, 1)
    gae_lambda: Real = _setting("lambda of generalised advantage estimation", 0, 1)
    clip: Real = _setting("PPO's clip range", 0, 10)
    vf_coef: Real = _setting("the weight of the value loss", 0, 100)
    evaluations: Count = _setting("evaluations in a run; each takes a snapshot", 1, 1000)
    evaluation_deals: Count = _setting("deals in each evaluation", 1, 10**7)
    evaluate_against: Names = _setting("the opponents in evaluations; or the fixed opponent")
    exact_evaluation: Flag = _setting("find exact exploitability too, in a game small enough")
    network_options: Options = _setting("the keywords of your network's class")
    algorithm_options: Options = _setting("new values for the algorithm's options")
    mix: Mix = _setting("each opponent's share of the games: self, pool or any agent")
    rules: RuleValues = _setting("the game's options")

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """The game's defaults, overridden by each layer of settings in turn.

        A layer that names an earlier version brings that version's defaults.
        """
        given: dict[str, Any] = {}
        version = version_of(FORMAT)
        for layer in map(cls.checked, layers):
            version = min(version, layer.pop("version", version))
            if "game" in layer and given.get("game", layer["game"]) != layer["game"]:
                raise InputError(f"the configuration is for {given['game']}, not {layer['game']}")
            if "mix" in layer and not layer.get("opponent"):
                layer["opponent"] = ""
            given |= layer | {"rules": given.get("rules", {}) | layer.get("rules", {})}
        if "game" not in given:
            raise InputError("the configuration names no game")
        spec = definition(given["game"])
        rules = spec.rules.parse(given["rules"])
        rules.check_every_seat_moves()
        given["rules"] = rules.changed()
        adopted = adopted_settings(given, spec, rules)
        chosen = adopted | given
        defaults = default_settings(spec.name, version, rules.essentials(), chosen)
        chosen["algorithm_options"] = defaults["algorithm_options"] | chosen.get(
            "algorithm_options", {}
        )
        if version == version_of(FORMAT):
            defaults |= implied_settings(chosen)
        settings = migrated(FORMAT, defaults | chosen | {"version": version})
        config = cls(**{name: settings[name] for name in SETTINGS})
        check_inputs(spec, config.network, config.history, config.network_options)
        kept_inputs(spec, config.history, config.hide)
        if not config.update_share:
            raise InputError("update_share must be above 0")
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
            if name == "version":
                settings[name] = check_version(FORMAT, value)
            else:
                settings[name] = _validate(name, value)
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
        """Each opponent's share of the environments. With too few, self-play takes the pool's."""
        shares = self.opponents
        if self.lanes < len(shares) and {SELF, POOL} <= shares.keys():
            shares[SELF] += shares.pop(POOL)
        return shares

    @property
    def agents(self) -> list[str]:
        """Every agent that the run loads, by name."""
        names = [*self.opponents, *self.evaluate_against, self.warm_start]
        return [name for name in dict.fromkeys(names) if name not in ("", SELF, POOL)]

    def terms(self, ignoring: Container[str] = ()) -> Terms:
        return Terms(asdict(self)).without(ignoring)

    def to_dict(self) -> dict[str, Any]:
        return {"version": version_of(FORMAT), **asdict(self)}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())


SETTINGS: dict[str, Mapping[str, Any]] = {each.name: each.metadata for each in fields(Config)}


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    limits = Field(ge=SETTINGS[name]["least"], le=SETTINGS[name]["most"])
    annotation: Any = Annotated[Config.__annotations__[name], limits]
    return TypeAdapter(annotation)


def _validate(name: str, value: object) -> Any:
    """The value as the setting holds it. Pydantic's errors become InputErrors."""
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


def default_settings(
    game: str,
    version: int = version_of(FORMAT),
    rules: Mapping[str, Any] = {},
    chosen: Mapping[str, Any] = {},
) -> dict[str, Any]:
    """Each version's file has the defaults that it changed.

    A variant may have a file of its own, and so may a built-in network or algorithm.
    """
    folder, versions = Path(__file__).parent / "defaults", range(1, version + 1)
    stems = [f"{game}-{number}" for number in versions]
    stems += [f"{stem}-{rules['variant']}" for stem in stems if "variant" in rules]
    for name in (chosen.get("network"), chosen.get("algorithm")):
        if name in (*KINDS, *ALGORITHMS):
            stems += [f"{name}-{number}" for number in versions]
    files = [read_settings(path) for stem in stems if (path := folder / f"{stem}.toml").exists()]
    return {name: value for file in files for name, value in file.items()}


def implied_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that follow from other settings."""
    implied = {}
    mix = {given["opponent"]: 1} if given.get("opponent") else given.get("mix", {})
    opponents = [name for name, share in mix.items() if share]
    if len(opponents) == 1 and opponents[0] not in (SELF, POOL):
        implied["evaluate_against"] = opponents
    if "learning_rate" in given:
        implied["warm_start_learning_rate"] = given["learning_rate"]
    return implied


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checked settings in a TOML file."""
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return Config.checked(parse_toml(text))
    except RecursionError:
        raise InputError(f"{path} is nested far too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Pasted punctuation is replaced only if the file needs it, since a path may contain some."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(text.translate(_PASTED))


def initial_policy(name: str, spec: GameSpec, rules: Rules) -> tuple[PolicyFile, bool]:
    """The policy, and whether the name says to trust its code. None of that code is run."""
    ref = AgentRef.parse(name)
    given = dict(ref.arguments)
    shipped = {"quick": given.pop("quick", False)} if ref.packaged in SHIPPED else {}
    any_rules, trust, _ = switches(given, any_rules=False, trust=False, deterministic=True)
    if ref.packaged in SHIPPED:
        return Shipped(ref.packaged, 0, shipped).policy_for(spec, rules).file, trust
    if ref.is_sb3 or not ref.path.exists():
        raise InputError(
            f"init_from takes {', '.join(SHIPPED)}, a run's folder or a saved policy, and there "
            f"is no file or folder {ref.base!r}. To learn from any other agent, give it as "
            "warm_start"
        )
    policy = PolicyFile.read(ref.path)
    policy.check(spec, rules, any_rules)
    return policy, trust


def adopted_settings(given: Mapping[str, Any], spec: GameSpec, rules: Rules) -> dict[str, Any]:
    """The settings that `init_from` brings. A run's own has them all, and needs no source."""
    if not given.get("init_from") or given.keys() >= set(ADOPTED):
        return {}
    policy, trust = initial_policy(given["init_from"], spec, rules)
    check_same_network(policy, given)
    if "network" not in given:
        policy.check_trusted(trust)
    return policy.architecture.settings()


def check_same_network(policy: PolicyFile, given: Mapping[str, Any]) -> None:
    own = policy.architecture.settings()
    if (code := policy.architecture.code) and "network" in given:
        # The user's file may have moved, so only the class's name must agree.
        class_name = given["network"].rpartition(":")[2].strip("<>")
        if class_name == code.name:
            own["network"] = given["network"]
    for name in ADOPTED:
        if name in given and given[name] != own[name] and not (code and name in ("width", "depth")):
            raise InputError(
                f"init_from: {policy.path} has {name} = {own[name]!r}, not {given[name]!r}. "
                f"Leave {name} out to adopt it"
            )
