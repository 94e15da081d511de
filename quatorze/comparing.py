"""Matches and tournaments, with games and agents given by name.

An agent is a name, a live object, or a pair of a label and either; a label with a list of them is
a method and its training seeds. `progress`, where given, is called with the amount done and the
total. The game's options are keywords, or in `rules`; Piquet's own `deals` must go there.
"""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from quatorze.agents.match import MAX_DEALS, Dealer, MatchResult, Result
from quatorze.benchmarks.contest import Contest
from quatorze.benchmarks.engine import Engine
from quatorze.benchmarks.exports import Results
from quatorze.benchmarks.findings import forfeits
from quatorze.benchmarks.sprt import Sprt
from quatorze.benchmarks.tournament import TournamentResult
from quatorze.benchmarks.workers import check_workers
from quatorze.entries import Agents, Entries, snapshots_of
from quatorze.envs.chance import check_seed
from quatorze.envs.errors import (
    InputError,
    WrongType,
    one_of,
    quoted,
    real_number,
    whole_number,
    yes_or_no,
)
from quatorze.envs.games import definition
from quatorze.names import make_agent

Folder = str | os.PathLike[str]
Progress = Callable[[int, int], object] | None
R = TypeVar("R", bound=Result)

DEALS, SPRT_DEALS = 1000, 100_000
ANCHOR = "greedy"


class ForfeitWarning(UserWarning):
    """An agent failed, and lost games by it."""


def _dealer(game: str, seed: int, *layers: Mapping[str, Any] | None) -> Dealer:
    kind = definition(game)
    merged: dict[str, Any] = {}
    for layer in layers:
        if not isinstance(layer, Mapping | None):
            raise WrongType(f"the rules must map names to values, not be {quoted(layer)}")
        merged |= {str(name).strip().lower(): value for name, value in (layer or {}).items()}
    return Dealer(kind, kind.rules.parse(merged), check_seed(seed))


def _folder(name: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise WrongType(f"{name} must be the path of a folder, not {quoted(path)}")
    return os.fspath(path)


def _contest(
    kind: str,
    dealer: Dealer,
    entries: Entries,
    deals: int,
    out: Folder | None,
    engine: tuple[int | None, str | None, float | None, Progress],
    **flags: Any,
) -> Contest:
    workers, ray, timeout, progress = engine
    deals, workers = whole_number("deals", deals, 1, MAX_DEALS), check_workers(workers, ray)
    timeout = None if timeout is None else real_number("the move timeout", timeout, 0.001, 10**6)
    folder = None if out is None else Path(_folder("out", out)).expanduser()
    sides, contestants = entries.cast(dealer, twins=kind == "match")
    command = entries.command(kind, dealer, deals=deals, move_timeout=timeout, **flags, out=folder)
    playing = Engine(dealer, contestants, workers, ray, timeout, None, progress)
    return Contest(playing, sides, deals, folder, command)


def _loudly(result: R) -> R:
    if result.forfeited:
        warnings.warn("\n".join(forfeits(result)), ForfeitWarning, stacklevel=3)
    return result


def match(
    game: str,
    agents: Agents,
    deals: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    *,
    out: Folder | None = None,
    sprt: bool | Mapping[str, float] = False,
    move_timeout: float | None = None,
    ray: str | None = None,
    rules: Mapping[str, Any] | None = None,
    progress: Progress = None,
    **options: Any,
) -> MatchResult:
    """The first agent's results over 1,000 `deals`, each played once from every seat.

    With `sprt`, true or a dict of `elo0`, `elo1`, `alpha` and `beta`, the match stops as soon as
    the answer is known, or else at 100,000 `deals`.
    """
    test = None
    if isinstance(sprt, Mapping) or yes_or_no("sprt", sprt):
        given = sprt if isinstance(sprt, Mapping) else {}
        test = Sprt(**{one_of("SPRT setting", key, vars(Sprt())): given[key] for key in given})
    (entries := Entries()).add(agents)
    seats = definition(game).rules.for_seats(len(entries.entries))
    dealer = _dealer(game, seed, seats, rules, options)
    deals = (SPRT_DEALS if test else DEALS) if deals is None else deals
    flags = {"sprt": True, **vars(test)} if test else {}
    engine = workers, ray, move_timeout, progress
    return _loudly(_contest("match", dealer, entries, deals, out, engine, **flags).match(test))


def tournament(
    game: str,
    agents: Agents = (),
    deals: int = DEALS,
    seed: int = 0,
    workers: int | None = None,
    *,
    out: Folder | None = None,
    field: bool = False,
    snapshots: Folder | Sequence[Folder] = (),
    pairs: bool = False,
    anchor: str | None = None,
    move_timeout: float | None = None,
    ray: str | None = None,
    rules: Mapping[str, Any] | None = None,
    progress: Progress = None,
    **options: Any,
) -> TournamentResult:
    """A round robin or, with `field`, the first agent against the rest.

    `snapshots` enters every snapshot of a training run, and `greedy` to anchor them; the run's
    rules are then the defaults. With `out`, the games, exports and report go into that folder,
    and what it already holds is not played again.
    """
    (entries := Entries()).add(agents)
    if field and not entries.entries:
        raise InputError("name the agent that is to play the field")
    listed = snapshots if isinstance(snapshots, list | tuple) else [snapshots]
    runs = [_folder("snapshots", run) for run in listed]
    trained: dict[str, Any] = {}
    for run in runs:
        entries.add_snapshots(run)
    if runs:
        policy = make_agent(next(iter(snapshots_of(runs[0]).values()))[0])
        trained = policy.rules.changed() if policy.definition is definition(game) else {}
        entries.add([] if entries.label_of(ANCHOR) else [ANCHOR])
    if len(entries.entries) < 2:
        raise InputError(f"a tournament takes at least 2 agents, not {len(entries.entries)}")
    dealer = _dealer(game, seed, trained, rules, options)
    flags = {"field": yes_or_no("field", field), "pairs": yes_or_no("pairs", pairs)}
    engine = workers, ray, move_timeout, progress
    contest = _contest("tournament", dealer, entries, deals, out, engine, **flags, anchor=anchor)
    return _loudly(contest.tournament(field, pairs, anchor or entries.label_of(ANCHOR)))


def open_results(folder: Folder) -> Results:
    """The stored games of a match or tournament, as rows and as records."""
    return Results(_folder("folder", folder))
