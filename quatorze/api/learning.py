"""Training, with games and agents given by name."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quatorze.agents.loading import as_agent, label_of, load_agent, name_of
from quatorze.benchmarks.execution.workers import Reservation
from quatorze.envs.core.registry import definition
from quatorze.envs.io.errors import InputError, WrongType, as_path, quoted
from quatorze.training.run.config import Config, read_settings
from quatorze.training.run.seed_folders import seed_folder
from quatorze.training.seeds import check_seeds, local_workers, train_side_by_side

if TYPE_CHECKING:
    from quatorze.training.run.progress import TrainingProgress
    from quatorze.training.train import TrainingRun

Folder = str | os.PathLike[str]


def _read_config(config: object) -> Mapping[str, Any]:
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
    progress: "Callable[[TrainingProgress], object] | None" = None,
    callback: Any = None,
    **settings: Any,
) -> "TrainingRun":
    """Train a policy into the folder `out`, by self-play unless an `opponent` is given.

    Args:
        game: "piquet" or "le14". It may be left out if `config` or the resumed run names it.
        out: The run's folder.
        config: Settings, as a TOML file or a dict.
        resume: Go on from the folder's checkpoint, if it has one.
        overwrite: Replace a run that is already in the folder.
        progress: Called after each update with a `TrainingProgress`.
        callback: A Stable-Baselines3 callback, or a list of them.
        **settings: Training settings or the game's options. They override `config`. An agent may
            be an object, and `network` or `algorithm` a class.
            `quatorze train --list-settings` describes the settings.

    Returns:
        The finished run, which can also be given wherever an agent is expected.
    """
    from quatorze.training.train import train_run  # imports torch

    folder = as_path("out", out)
    layers, live = _layers(game, config, settings)
    return train_run(folder, layers, live, resume, overwrite, progress, callback)


def _layers(
    game: str | None, config: object, settings: dict[str, Any]
) -> tuple[list[Mapping[str, Any]], dict[str, Any]]:
    """The layers of settings, with a name for each live agent, and those agents by name."""
    stored = _read_config(config)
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
        # Such a name cannot be loaded, so a resumed run must be given the object again.
        name = f"<{label_of(agent)}>"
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
    live = {name: as_agent(agent) for name, agent in live.items()}
    for key in {"network", "algorithm"} & settings.keys():
        if isinstance(kind := settings[key], type):
            settings[key] = f"<{kind.__name__}>"
            live[settings[key]] = kind
    if settings.get("init_from", "") is None:
        settings["init_from"] = ""
    return [stored, settings], live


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
    """Train one run for each seed, side by side.

    Args:
        game: "piquet" or "le14".
        out: The runs go in `out/seed-N`. A match or tournament takes `out` as one method.
        seeds: The seeds, each given once.
        workers: How many runs to train at once on this machine.
        ray: The address of a Ray cluster to train on instead.
        config: Settings, as a TOML file or a dict.
        progress: Called with the number of finished runs and the total.
        **settings: Any other keywords of `train`, except `seed`. The seeds that `out` already
            holds must have the same settings; with `overwrite`, those that differ are set aside.

    Returns:
        The runs' folders, in the order of `seeds`.
    """
    from quatorze.training.run.method import SeedPlan  # imports torch
    from quatorze.training.run.resources import enough_resources, ray_reservation
    from quatorze.training.self_play.parts import with_parts

    if "seed" in settings:
        raise InputError("give seed or seeds, not both")
    folder, seeds = as_path("out", out), check_seeds(seeds)
    at_once = local_workers(workers, ray, len(seeds))
    resume, overwrite = settings.pop("resume", False), settings.pop("overwrite", False)
    callback = settings.pop("callback", None)
    layers, live = _layers(game, config, settings)
    plan = SeedPlan(folder, seeds, layers, resume, overwrite)
    configs = plan.configs()
    first, spec = configs[seeds[0]], definition(configs[seeds[0]].game)
    rules = spec.rules.parse(first.rules)
    needs = [load_agent((name, live.get(name, name)), spec, rules).agent for name in first.agents]
    reserve = Reservation() if ray is None else ray_reservation(configs.values())
    live = with_parts(first, live, [seed_folder(folder, seed) for seed in seeds if resume])
    train_one = partial(_train_one, configs, live, resume, overwrite, callback)
    with enough_resources(first, at_once) if ray is None else contextlib.nullcontext():
        return train_side_by_side(
            train_one, folder, seeds, workers, ray, needs, progress, reserve, plan.begin
        )


def _train_one(
    configs: Mapping[int, Config],
    live: Mapping[str, Any],
    resume: bool,
    overwrite: bool,
    callback: Any,
    out: Path,
    seed: int,
) -> None:
    from quatorze.training.train import train_run

    train_run(out, [configs[seed].to_dict()], live, resume, overwrite, callback=callback)
