"""Training and best responses, with games and agents given by name."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quatorze.agents.match import MAX_DEALS, Entrant
from quatorze.benchmarks.exploit import Exploitation, exploitation
from quatorze.comparing import match
from quatorze.envs.errors import WrongType, whole_number
from quatorze.envs.games import definition
from quatorze.names import entrant

if TYPE_CHECKING:
    from quatorze.training.run import Run
    from quatorze.training.trainer import Report

Folder = str | os.PathLike[str]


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
    from quatorze.training import config as configs  # the rest imports torch
    from quatorze.training import run

    if out is None:
        raise WrongType("train needs `out`, the folder for the run")
    stored = (
        configs.read_settings(config) if isinstance(config, str | os.PathLike) else config or {}
    )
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

    return run.train(
        Path(out).expanduser(), [stored, settings], resolve, resume, overwrite, progress
    )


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
