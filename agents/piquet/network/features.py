"""The inputs of Piquet's network that are computed, not learned."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.neural.networks.spec import scale_for
from quatorze.envs.jit.arrays import ByteRows, Bytes, IntRows, Matrices, Matrix, Vector
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.piquet.encoding import HIDDEN, OBSERVATION
from quatorze.envs.piquet.state import TEN

_HAND, _DISCARDS, _MINE, _THEIRS, _LED = map(
    OBSERVATION.start, ("hand", "discards", "my_played", "their_played", "led")
)
_SHOWN, _SEEN, _TAKEN = map(OBSERVATION.start, ("their_shown", "talon_seen", "talon_taken"))
_MY_VOIDS, _THEIR_VOIDS = OBSERVATION.start("my_voids"), OBSERVATION.start("their_voids")
_FIRST_NUMBER, _TALON = OBSERVATION.start("my_blank"), HIDDEN.start("talon_order")
HUNDREDS, UNITS = OBSERVATION.start("total_hundreds"), OBSERVATION.start("total_units")
_SCALE = scale_for(OBSERVATION.high)
_SCALE[np.r_[OBSERVATION["my_voids"], OBSERVATION["their_voids"]]] = 0  # inputs of their own suits
_NUMBERS = OBSERVATION.size - _FIRST_NUMBER
_LEAD_SCALES = (4.0, 12.0, 40.0)
_SETS = 3 * 5

SUIT_INPUTS, OVERALL_INPUTS = 7 * 9 + 2, _NUMBERS + len(_LEAD_SCALES) + _SETS
HIDDEN_SUIT_INPUTS, HIDDEN_OVERALL_INPUTS = 3 * 9, 2 * _SETS
HOLDINGS = 2**9


class Features(NamedTuple):
    suits: Matrices  # by suit and row
    holdings: IntRows  # by suit and row: a bit for each rank held
    overall: Matrix  # by row


def _empty(rows: int, by_suit: int, overall: int) -> Features:
    suits, holdings = np.empty((4, rows, by_suit), np.float32), np.empty((4, rows), np.int64)
    return Features(suits, holdings, np.empty((rows, overall), np.float32))


def features(observations: NDArray[np.uint8]) -> Features:
    """What the actor reads. `observations` must be contiguous, and may have more columns."""
    out = _empty(len(observations), SUIT_INPUTS, OVERALL_INPUTS)
    _write_features.unchecked(observations, *out)
    return out


def hidden_features(observations: NDArray[np.uint8], hidden: Any) -> Features:
    """What a privileged critic reads: both hands, and the cards at the top of the talon."""
    out = _empty(len(observations), HIDDEN_SUIT_INPUTS, HIDDEN_OVERALL_INPUTS)
    _write_hidden_features.unchecked(observations, hidden, *out)
    return out


@inline_kernel
def _holding(cards: Bytes, suit: int) -> int:
    held = 0
    for rank in range(9):
        held |= (int(cards[9 * suit + rank]) & 1) << rank
    return held


@inline_kernel
def _of_rank(cards: Bytes, rank: int) -> int:
    return int(cards[rank]) + int(cards[9 + rank]) + int(cards[18 + rank]) + int(cards[27 + rank])


@inline_kernel
def _write_sets(cards: Bytes, out: Vector) -> None:
    """For each rank from the ten up: whether the hand has two, three and four of it."""
    for rank in range(5):
        for size in range(3):
            out[5 * size + rank] = _of_rank(cards, TEN + rank) > size + 1


@inline_kernel
def _write_suit(seen: Bytes, suit: int, out: Vector) -> None:
    at_large = 0  # higher cards that the opponent may still hold
    for rank in range(8, -1, -1):
        card = seen[9 * suit + rank :]
        gone = int(card[_DISCARDS]) + int(card[_SEEN])
        out[rank], out[9 + rank], out[18 + rank] = card[_HAND], gone, card[_MINE]
        out[27 + rank], out[36 + rank] = card[_THEIRS], card[_LED]
        out[45 + rank] = int(card[_SHOWN]) + int(card[_TAKEN])
        out[54 + rank] = int(card[_HAND]) * (at_large == 0)
        at_large += 1 - int(card[_HAND]) - gone - int(card[_MINE]) - int(card[_THEIRS])
    out[63], out[64] = seen[_MY_VOIDS + suit], seen[_THEIR_VOIDS + suit]


@kernel
def _write_features(
    observations: ByteRows, suits: Matrices, holdings: IntRows, overall: Matrix
) -> None:
    for row in range(len(observations)):
        seen, out = observations[row], overall[row]
        for suit in range(4):
            _write_suit(seen, suit, suits[suit, row])
            holdings[suit, row] = _holding(seen, suit)
        for number in range(_NUMBERS):
            out[number] = seen[_FIRST_NUMBER + number] * _SCALE[_FIRST_NUMBER + number]
        hundreds = int(seen[HUNDREDS]) - int(seen[HUNDREDS + 1])
        lead = 100 * hundreds + int(seen[UNITS]) - int(seen[UNITS + 1])
        for number in range(3):
            out[_NUMBERS + number] = math.tanh(lead / _LEAD_SCALES[number])
        _write_sets(seen, out[_NUMBERS + 3 :])


@kernel
def _write_hidden_features(
    observations: ByteRows, hidden: ByteRows, suits: Matrices, holdings: IntRows, overall: Matrix
) -> None:
    for row in range(len(observations)):
        mine, theirs, totals = observations[row], hidden[row], overall[row]
        _write_sets(theirs, totals)
        totals[_SETS:] = 0
        for suit in range(4):
            out, holdings[suit, row] = suits[suit, row], _holding(theirs, suit)
            for rank in range(9):
                card = 9 * suit + rank
                place = int(theirs[_TALON + card])
                out[rank], out[9 + rank] = mine[card], theirs[card]
                out[18 + rank] = max(0.0, 1 - place / 10) * (place > 0)
            for rank in range(5):
                for whose in range(3):
                    totals[_SETS + 5 * whose + rank] += out[9 * whose + TEN + rank] / 2
