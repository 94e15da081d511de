"""Training and best responses, with games and agents given by name."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quatorze.agents.loading import label_of, make_agent, name_of
from quatorze.api.comparing import match
from quatorze.benchmarks.match.results import MAX_DEALS
from quatorze.envs.core.registry import definition
from quatorze.envs.io.errors import InputError, WrongType, as_path, quoted, whole_number
from quatorze.training.exploit import Exploitation, exploitation
from quatorze.training.run.config import POOL, SELF, Config, read_settings
from quatorze.training.seeds import train_side_by_side

if TYPE_CHECKING:
    from quatorze.training.self_play.trainer import Report
    from quatorze.training.train import Run

Folder = str | os.PathLike[str]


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
    from quatorze.training.train import train_run  # imports torch

    folder, stored = as_path("out", out), _stored(config)
    if game is not None:
        settings["game"] = game
        options = {
            name: settings.pop(name) for name in settings.keys() & definition(game).rules.names()
        }
        if options:
            settings["rules"] = {**settings.get("rules", {}), **options}
    live: dict[str, Any] = {}

    def named(agent: Any) -> Any:
        if agent is None or name_of(agent) is not None:
            return agent or ""
        name = f"<{label_of(agent)}>"  # no agent has such a name, so a resume must give it again
        agent = agent[1] if isinstance(agent, tuple) and len(agent) == 2 else agent
        while live.setdefault(name, agent) is not agent:
            name += "'"
        return name

    for key in {"opponent", "warm_start"} & settings.keys():
        settings[key] = named(settings[key])
    if isinstance(settings.get("evaluate_against"), list):
        settings["evaluate_against"] = [named(agent) for agent in settings["evaluate_against"]]
    if isinstance(settings.get("mix"), Mapping):
        settings["mix"] = {named(agent): share for agent, share in settings["mix"].items()}
    return train_run(folder, [stored, settings], live, resume, overwrite, progress)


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
    if "seed" in settings:
        raise InputError("give seed or seeds, not both")
    stored = _stored(config)
    given = {**stored, **settings}
    agents = [given.get("opponent"), given.get("warm_start"), *given.get("mix", ())]
    agents += given.get("evaluate_against", [])
    needs = [
        make_agent(a) if name_of(a) else a for a in agents if ray and a and a not in (SELF, POOL)
    ]
    one = partial(_train_one, game, stored, settings)
    return train_side_by_side(one, as_path("out", out), seeds, workers, ray, needs, progress)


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
