"""The duplicate match: every deal is played once from every seat."""

import contextlib
import dataclasses
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.intervals import Tally
from quatorze.envs.base import NOBODY, Rules
from quatorze.envs.chance import key_for
from quatorze.envs.definition import Definition
from quatorze.envs.errors import InputError, whole_number
from quatorze.envs.room import Room, moves_in_text, policy_of

MAX_DEALS = 10**9
MAX_WORKERS = 256
# Deals in a chunk. They are fixed, as a network's output changes slightly with the batch's size.
_QUICK_CHUNK, _TEXT_CHUNK, _SLOW_CHUNK = 512, 16, 2

Progress = Callable[[int], object]


class Entrant(NamedTuple):
    """An agent's label, and how to make it in any process."""

    label: str
    make: Callable[[], Any]


class Played(NamedTuple):
    """A row a deal, a column for each seat of the first agent."""

    winners: NDArray[np.int64]  # the winner's place in the line-up, or NOBODY
    margins: NDArray[np.float64]  # the first agent's lead
    truncated: NDArray[np.bool_]

    def scores(self, places: Sequence[int]) -> NDArray[np.float64]:
        """By deal, the mean score of these places. A game that nobody wins is shared evenly."""
        won = np.isin(self.winners, places) / len(places)
        return np.where(self.winners == NOBODY, 1 / self.winners.shape[1], won).mean(axis=1)


@dataclass(frozen=True)
class MatchResult:
    """The first agent's results. The intervals are 95%."""

    game: str
    rules: dict[str, Any]
    agents: list[str]
    seed: int
    deals: int
    games: int
    score: float
    interval: tuple[float, float]
    margin: float
    margin_interval: tuple[float, float] | None
    wins: int
    losses: int
    draws: int
    cut_short: int

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


@dataclass(frozen=True)
class Dealer:
    """A run of deals. Those for evaluation are never those that an environment deals."""

    definition: Definition
    rules: Rules
    seed: int
    purpose: str = "evaluation"

    def play(self, players: Sequence[Any], first: int, deals: int) -> Played:
        """These deals, with the line-up turned through every seat."""
        seats, name = self.rules.seats, self.definition.name
        games = deals * seats
        # A player that thinks in text may remember its game, so it plays one at a time.
        alone = any(moves_in_text(player, self.definition, self.rules) for player in players)
        room = Room(self.definition, self.rules, players, 1 if alone else games)
        room.tables["deals"] = key_for(self.seed, self.purpose, name)
        room.tables["luck"] = key_for(self.seed, self.purpose, name, "players")
        played = Played(np.empty(games, np.int64), np.empty(games), np.empty(games, np.bool_))
        for start in range(0, games, len(room.all)):
            numbers = start + room.all
            room.tables["games"], room.tables["rotation"] = (
                first + numbers // seats,
                numbers % seats,
            )
            room.begin(room.all)
            winners, part = room.states["winner"], slice(start, start + len(numbers))
            played.winners[part] = np.where(winners == NOBODY, NOBODY, (winners - numbers) % seats)
            played.truncated[part] = room.states["truncated"]
            self.definition.room_loops.margins(room.states, room.tables, played.margins[part])
        return Played(*(column.reshape(deals, seats) for column in played))  # type: ignore[arg-type]

    def chunks(self, line_up: Sequence[Entrant], deals: int, workers: int) -> Iterator[Played]:
        """The first so many deals, in order. The results do not depend on `workers`."""
        deals = whole_number("deals", deals, 1, MAX_DEALS)
        workers = whole_number("workers", workers, 1, MAX_WORKERS)
        players = [entrant.make() for entrant in line_up]
        size = min(map(self._chunk_for, players))
        spans = ((first, min(size, deals - first)) for first in range(0, deals, size))
        if workers == 1:
            yield from (self.play(players, *span) for span in spans)
            return
        from loky import get_reusable_executor

        pool = get_reusable_executor(workers, env={"OMP_NUM_THREADS": "1"})
        pending: deque[Any] = deque()
        try:
            for span in spans:
                pending.append(pool.submit(self._play_in_worker, line_up, *span))
                if len(pending) > 4 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BaseException:
            pool.shutdown(wait=False, kill_workers=True)
            raise

    def _play_in_worker(self, line_up: Sequence[Entrant], first: int, deals: int) -> Played:
        with contextlib.redirect_stdout(sys.stderr):  # standard output may be for JSON alone
            return self.play([entrant.make() for entrant in line_up], first, deals)

    def _chunk_for(self, player: Any) -> int:
        if policy := policy_of(player, self.definition, self.rules):
            return _SLOW_CHUNK if policy.slow else _QUICK_CHUNK
        return _QUICK_CHUNK if hasattr(player, "act") else _TEXT_CHUNK


def fill_table(entrants: Sequence[Entrant], seats: int) -> list[Entrant]:
    """The line-up for a match: the last agent takes any seats that are left."""
    if not 2 <= len(entrants) <= seats:
        most = "2" if seats == 2 else f"2 to {seats}"
        raise InputError(f"a match at this table takes {most} agents, not {len(entrants)}")
    return [*entrants, *[entrants[-1]] * (seats - len(entrants))]


def play_match(
    dealer: Dealer,
    entrants: Sequence[Entrant],
    deals: int,
    workers: int = 1,
    progress: Progress | None = None,
) -> MatchResult:
    line_up = fill_table(entrants, dealer.rules.seats)
    scores, margins = Tally(), Tally()
    wins = undecided = cut_short = 0
    for played in dealer.chunks(line_up, deals, workers):
        scores.add(played.scores([0]))
        margins.add(played.margins.mean(axis=1))
        wins += int((played.winners == 0).sum())
        undecided += int((played.winners == NOBODY).sum())
        cut_short += int(played.truncated.sum())
        if progress:
            progress(len(played.winners))
    games = int(deals) * len(line_up)
    return MatchResult(
        game=dealer.definition.name,
        rules=dealer.rules.changed(),
        agents=[entrant.label for entrant in line_up],
        seed=dealer.seed,
        deals=int(deals),
        games=games,
        score=scores.mean,
        interval=scores.score_interval(),
        margin=margins.mean,
        margin_interval=margins.interval(),
        wins=wins,
        losses=games - wins - undecided,
        draws=undecided - cut_short,
        cut_short=cut_short,
    )
