"""Training and best responses, with games and agents given by name."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quatorze.agents.match import MAX_DEALS, Entrant
from quatorze.benchmarks.exploit import Exploitation, exploitation
from quatorze.comparing import match
from quatorze.envs.errors import InputError, WrongType, quoted, whole_number
from quatorze.envs.games import definition
from quatorze.names import entrant
from quatorze.training.config import POOL, SELF, Config, read_settings

if TYPE_CHECKING:
    from quatorze.training.run import Run
    from quatorze.training.trainer import Report

Folder = str | os.PathLike[str]


def _folder(out: object) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise WrongType(f"`out` must be the path of the run's folder, not {quoted(out)}")
    return Path(out).expanduser()


def _stored(config: object) -> Mapping[str, Any]:
    if isinstance(config, str | os.PathLike):
        return read_settings(config)
    if not isinstance(config, Mapping | None):
        raise WrongType(f"config must be a TOML file or a dict, not {quoted(config)}")
    return Config.checked(config or {})


def train(
    game: str | None = None,
    out: Folder | None = None,
    *,
    config: Folder | Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: "Callable[[Report], object] | None" = None,
    **settings: Any,
) -> "Run":
    """Train a policy into the folder `out`, by self-play unless an `opponent` is given.

    Keywords are training settings or the game's options, and override those in `config`, which
    is a TOML file or a dict.
    """
    from quatorze.training import run  # imports torch

    folder, stored = _folder(out), _stored(config)
    if game is not None:
        settings["game"] = game
        options = {
            name: settings.pop(name) for name in settings.keys() & definition(game).rules.names()
        }
        if options:
            settings["rules"] = {**settings.get("rules", {}), **options}
    live: dict[str, Entrant] = {}

    def named(agent: Any) -> Any:
        if agent is None or isinstance(agent, str | os.PathLike):
            return agent or ""
        made = entrant(agent)
        name = f"<{made.label}>"  # no agent has such a name, so a resume must give the object again
        while live.get(name, made).make() is not made.make():
            name += "'"
        live[name] = made
        return name

    for key in {"opponent", "warm_start"} & settings.keys():
        settings[key] = named(settings[key])
    if isinstance(settings.get("evaluate_against"), list):
        settings["evaluate_against"] = [named(agent) for agent in settings["evaluate_against"]]
    if isinstance(settings.get("mix"), Mapping):
        settings["mix"] = {named(agent): share for agent, share in settings["mix"].items()}

    def resolve(name: str) -> Entrant:
        return live.get(name) or entrant(name)

    return run.train(folder, [stored, settings], resolve, resume, overwrite, progress)


def train_seeds(
    game: str,
    out: Folder,
    seeds: Sequence[int],
    workers: int | None = 1,
    *,
    ray: str | None = None,
    config: Folder | Mapping[str, Any] | None = None,
    progress: Callable[[int, int], object] | None = None,
    **settings: Any,
) -> list[Path]:
    """One run for each seed, in `out/seed-N`, side by side. Keywords are `train`'s.

    In a match or tournament, `out` then enters them as one method.
    """
    from quatorze.benchmarks import seeds as side_by_side

    if "seed" in settings:
        raise InputError("give seed or seeds, not both")
    stored = _stored(config)
    given = {**stored, **settings}
    agents = [given.get("opponent"), given.get("warm_start"), *given.get("mix", ())]
    agents += given.get("evaluate_against", [])
    needs = [entrant(a).make() for a in agents if ray and a and a not in (SELF, POOL)]
    one = partial(_train_one, game, stored, settings)
    return side_by_side.train_seeds(one, _folder(out), seeds, workers, ray, needs, progress)


def _train_one(
    game: str, stored: Mapping[str, Any], settings: dict[str, Any], out: Path, seed: int
) -> None:
    train(game, out, config=stored, seed=seed, **settings)


def exploit(
    game: str,
    agent: Any,
    deals: int = 5000,
    seed: int = 0,
    *,
    out: Folder | None = None,
    **settings: Any,
) -> Exploitation:
    """Train a best response to the agent, and score it on fresh deals. Keywords are `train`'s."""
    whole_number("deals", deals, 1, MAX_DEALS)
    quick: dict[str, Any] = {"steps": 2_000_000, "evaluations": 5, "evaluation_deals": 500}
    given = quick if settings.get("config") is None and not settings.get("resume") else {}
    given = {**given, **settings, "opponent": agent, "evaluate_against": [agent], "seed": seed}
    with tempfile.TemporaryDirectory() as scratch:
        run = train(game, scratch if out is None else out, **given)
        result = match(game, [run.best, agent], deals, seed, rules=run.config.rules)
    return exploitation(result, run.steps)
