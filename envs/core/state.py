"""What every game's state has in common."""

from typing import Any

import numpy as np

from quatorze.envs.jit.arrays import Ints, Record, Records

MAX_SEATS = 4
NOBODY = -1


def state_dtype(legal_words: int, *fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A game's state: the fields that the shared loops read, then its own."""
    header = [
        ("key", "i8"),  # the random key of every deal and reshuffle
        ("legal", "i8", (legal_words,)),  # a bit for each action open to the seat to move
        ("shuffles", "i4"),  # deals and reshuffles so far
        ("to_move", "i1"),  # NOBODY once the game is over
        ("winner", "i1"),
        ("truncated", "i1"),
        ("players", "i1"),
    ]
    return np.dtype([*header, *fields], align=True)


def copy_states(states: Records) -> Records:
    """Copy as bytes. NumPy copies records field by field, which is many times slower."""
    return np.ndarray(len(states), states.dtype, bytearray(states.tobytes()))


def states_from_bytes(data: bytes, dtype: np.dtype[Any]) -> Records:
    return np.frombuffer(bytearray(data), dtype)


def repeat_record(one: Records, number: int) -> Records:
    return np.tile(one.view(np.uint8), number).view(one.dtype)


def take_records(records: Records, rows: Ints) -> Records:
    """`records[rows]`, copied as plain bytes."""
    return records.view(np.uint8).reshape(len(records), -1)[rows].view(records.dtype)[:, 0]


def put_records(records: Records, rows: Ints, new: Records) -> None:
    """`records[rows] = new`, copied as plain bytes."""
    plain = np.dtype((np.void, records.itemsize))
    records.view(plain)[rows] = new.view(plain)


def legal_actions(state: Record) -> list[int]:
    return np.unpackbits(state["legal"].view(np.uint8), bitorder="little").nonzero()[0].tolist()
