"""What each seat has made known in a deal of Piquet, by name."""

from typing import NamedTuple

from quatorze.envs.jit.arrays import Record
from quatorze.envs.piquet.state import (
    BLANK_POINTS,
    BONUS_POINTS,
    EXCHANGED,
    HAS_BLANK,
    NAMED_SEQUENCES,
    NAMED_SETS,
    PART_POINTS,
    RANKS,
    SIZE,
    SUITS,
    TEN,
    TIE_BREAK,
    TRICKS_WON,
    VOID,
)


class Announcements(NamedTuple):
    """What one seat has made known in this deal. 0, None or empty: nothing said."""

    blank: bool
    exchanged: int
    ruff: int  # in Rubicon, the length of the point
    sequence: int
    set: int
    point_value: int
    sequence_top: str | None
    set_rank: str | None
    blank_points: int
    ruff_points: int
    sequence_points: int
    set_points: int
    bonus_points: int
    named_sequences: tuple[tuple[int, str], ...]
    named_sets: tuple[tuple[int, str], ...]
    voids: tuple[str, ...]
    tricks: int


def announcements(state: Record, seat: int) -> Announcements:
    said = state["said"][seat].tolist()
    top, rank = (RANKS[n - 1] if n else None for n in said[TIE_BREAK + 1 : TIE_BREAK + 3])
    runs = said[NAMED_SEQUENCES:NAMED_SETS]
    return Announcements(
        blank=bool(said[HAS_BLANK]),
        exchanged=said[EXCHANGED],
        ruff=said[SIZE],
        sequence=said[SIZE + 1],
        set=said[SIZE + 2],
        point_value=said[TIE_BREAK],
        sequence_top=top,
        set_rank=rank,
        blank_points=said[BLANK_POINTS],
        ruff_points=said[PART_POINTS],
        sequence_points=said[PART_POINTS + 1],
        set_points=said[PART_POINTS + 2],
        bonus_points=said[BONUS_POINTS],
        named_sequences=tuple((runs[n], RANKS[runs[n + 1] - 1]) for n in (0, 2, 4, 6) if runs[n]),
        named_sets=tuple((n, RANKS[TEN + r]) for r, n in enumerate(said[NAMED_SETS:VOID]) if n),
        voids=tuple(suit for place, suit in enumerate(SUITS) if said[VOID + place]),
        tricks=said[TRICKS_WON],
    )
