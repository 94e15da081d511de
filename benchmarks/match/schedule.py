"""Who sits with whom. Each line-up is then rotated through every seat."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, product
from math import prod
from typing import NamedTuple

from quatorze.agents.handle import AgentHandle
from quatorze.benchmarks.stats.means import LineUp
from quatorze.envs.io.errors import InputError

MAX_AGENTS = 128
MAX_LINE_UPS = 10_000


class Entry(NamedTuple):
    """What gets one row of results: an agent, or a method with an agent for each training seed."""

    label: str
    handles: Sequence[AgentHandle] = ()
    run: str | None = None  # for a snapshot: its run, and the steps done
    steps: int = 0
    caveats: Sequence[str] = ()


def _seatings(group: int, seats: int) -> list[tuple[int, ...]]:
    """Every circular order of so many sides, with the seats shared as evenly as possible.

    All orders are needed, since in Le 14 it matters whose discards a player is offered.
    """
    orders = [
        order
        for order in product(range(group), repeat=seats)
        if len(counts := Counter(order)) == group and max(counts.values()) <= -(-seats // group)
    ]
    return sorted({min(order[n:] + order[:n] for n in range(seats)) for order in orders})


def tables(sides: int, seats: int, pairs: bool, opponent: int | None) -> Iterator[tuple[int, ...]]:
    """A round robin, or the part of it in which the `opponent` plays.

    With `pairs`, only two sides share a table, which takes far fewer line-ups.
    """
    size = 2 if pairs else min(sides, seats)
    seatings = _seatings(size, seats)
    others = [side for side in range(sides) if side != opponent]
    for chosen in combinations(others, size - (opponent is not None)):
        group = chosen if opponent is None else sorted([opponent, *chosen])
        yield from (tuple(group[number] for number in seating) for seating in seatings)


def all_line_ups(sides: Sequence[Sequence[str]], tables: Iterable[tuple[int, ...]]) -> list[LineUp]:
    """Each table with every choice of seeds. `sides` has the labels of each entry's agents."""

    def all_of_them() -> Iterator[LineUp]:
        for table in tables:
            seated = sorted(set(table))
            weight = 1 / prod(len(sides[side]) for side in seated)
            for agents in product(*(sides[side] for side in seated)):
                yield LineUp(tuple(agents[seated.index(side)] for side in table), table, weight)

    found = list(islice(all_of_them(), MAX_LINE_UPS + 1))
    if len(found) > MAX_LINE_UPS:
        raise InputError(
            f"this takes more than the limit of {MAX_LINE_UPS:,} line-ups. Enter fewer agents, or "
            "seat only two at each table with --pairs"
        )
    return found


def fill_table(sides: int, seats: int) -> tuple[int, ...]:
    """The table for a match: the last agent takes any seats that are left."""
    if not 2 <= sides <= seats:
        most = "2" if seats == 2 else f"2 to {seats}"
        raise InputError(f"a match at this table takes {most} agents, not {sides}")
    return tuple(min(seat, sides - 1) for seat in range(seats))
