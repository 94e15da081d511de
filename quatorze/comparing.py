"""Matches and tournaments, with games and agents given by name.

An agent is a name, a live object, or a pair of a label and either. `progress`, where given, is
called with the amount done and the total.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from quatorze.agents.match import Dealer, Entrant, MatchResult, Progress, play_match
from quatorze.benchmarks.tournament import RESULTS, TournamentResult, round_robin, tournament_deals
from quatorze.envs.chance import check_seed
from quatorze.envs.errors import WrongType, quoted
from quatorze.envs.files import make_folder, write_json
from quatorze.envs.games import definition
from quatorze.names import entrant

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
