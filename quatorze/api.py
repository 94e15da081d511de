"""Matches, tournaments and training, with games and agents given by name.

An agent is a name, a live object, or a pair of a label and either. `progress`, where given, is
called with the amount done and the total.
"""

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quatorze.agents.match import MAX_DEALS, Dealer, Entrant, MatchResult, Progress, play_match
from quatorze.benchmarks.exploit import Exploitation, exploitation
from quatorze.benchmarks.tournament import RESULTS, TournamentResult, round_robin, tournament_deals
from quatorze.envs.chance import check_seed
from quatorze.envs.errors import WrongType, quoted, whole_number
from quatorze.envs.files import make_folder, write_json
from quatorze.envs.games import definition
from quatorze.names import entrant

if TYPE_CHECKING:
    from quatorze.training.run import Run
    from quatorze.training.trainer import Report

Folder = str | os.PathLike[str]
Agents = Sequence[Any] | Mapping[str, Any]


def _entrants(agents: Agents) -> list[Entrant]:
    if not isinstance(agents, list | tuple | Mapping):
        raise WrongType(f"agents must be a list, or a dict by label, not {quoted(agents)}")
    return [entrant(agent) for agent in (agents.items() if isinstance(agents, Mapping) else agents)]


def _dealer(game: str, seed: int, *rules: Mapping[str, Any] | None) -> Dealer:
    kind = definition(game)
    merged = {
        name.strip().lower(): value for layer in rules for name, value in (layer or {}).items()
    }
    return Dealer(kind, kind.rules.parse(merged), check_seed(seed))


def _counting(progress: Callable[[int, int], object] | None, total: int) -> Progress:
    done = 0

    def step(deals: int) -> None:
        nonlocal done
        done += deals
        if progress:
            progress(done, total)

    return step


def match(
    game: str,
    agents: Agents,
    deals: int = 1000,
    seed: int = 0,
    workers: int = 1,
    *,
    rules: Mapping[str, Any] | None = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> MatchResult:
    """The first agent's results, with each deal played once from every seat.

    The game's options are keywords, or in `rules`; Piquet's own `deals` must go there.
    """
    entrants = _entrants(agents)
    dealer = _dealer(game, seed, definition(game).rules.for_seats(len(entrants)), rules, options)
    return play_match(dealer, entrants, deals, workers, _counting(progress, deals))


def tournament(
    game: str,
    agents: Agents,
    deals: int = 1000,
    seed: int = 0,
    workers: int = 1,
    *,
    out: Folder | None = None,
    rules: Mapping[str, Any] | None = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> TournamentResult:
    """A round robin. With `out`, the results are saved in that folder, beside any earlier ones."""
    entrants, dealer = _entrants(agents), _dealer(game, seed, rules, options)
    folder = None if out is None else make_folder(out)
    total = tournament_deals(len(entrants), dealer.rules.seats, deals)
    result = round_robin(dealer, entrants, deals, workers, _counting(progress, total))
    if folder:
        _save_beside_earlier(folder / RESULTS, result.to_dict())
    return result


def _save_beside_earlier(path: Path, content: dict[str, Any]) -> None:
    if (
        path.exists()
        and path.read_bytes().split() != json.dumps(content, indent=2).encode().split()
    ):
        names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
        path.rename(next(name for name in names if not name.exists()))
    write_json(path, content)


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
    quick = {"steps": 2_000_000, "evaluations": 5, "evaluation_deals": 500}
    given = quick if settings.get("config") is None and not settings.get("resume") else {}
    given = {**given, **settings, "opponent": agent, "evaluate_against": [agent], "seed": seed}
    with tempfile.TemporaryDirectory() as scratch:
        run = train(game, scratch if out is None else out, **given)
        result = match(game, [run.best, agent], deals, seed, rules=run.config.rules)
    return exploitation(result, run.steps)
