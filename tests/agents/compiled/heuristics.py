"""Compiled heuristics as users write them. Each costs seconds to compile, so each does a lot."""

import enum
import random
from typing import NamedTuple

import numba
import numpy as np

import quatorze
from quatorze import le14, piquet

PIQUET = quatorze.definition("piquet")
HAND, ELDER = PIQUET.observation["hand"], PIQUET.observation.start("elder")
VALUES = [6, 7, 8, 9, 10, 10, 10, 10, 11]
SETTINGS = {"suit": 0.25}


class Weights(NamedTuple):
    held: float
    elder: float = 2.0


class Actions(enum.IntEnum):
    PICK = 36


WEIGHTS = Weights(0.5)


@numba.njit
def value_of(card):
    return VALUES[card % 9] + SETTINGS["suit"] * (card // 9)


def scores_of(observation, legal, sign=1):
    scores = np.zeros(len(legal))
    for row, action in enumerate(legal):
        card = action % Actions.PICK
        held = WEIGHTS.held * observation[HAND][card] + WEIGHTS.elder * observation[ELDER]
        scores[row] = sign * value_of(card) * (1 + held)
    return scores


def weighs(observation, mask, parameters):
    legal = np.flatnonzero(mask)
    assert observation[PIQUET.observation["hand"]].sum() == piquet.field(observation, "hand").sum()
    assert piquet.field(observation, "elder") == observation[ELDER]
    scores = np.abs(scores_of(observation, legal) - parameters.keep)
    observation[:], mask[:] = 255, True
    return legal[(np.argmax(scores) if parameters.far else np.argmin(scores)) - parameters.back]


mine = quatorze.compiled("piquet", keep=8.0, back=0, far=False)(weighs)


@quatorze.compiled("le14")
def dice(observation, mask, parameters):
    legal = np.flatnonzero(mask)
    return legal[np.random.randint(len(legal)) if random.random() < 0.5 else -1]


def look_up(index):
    return np.ones(10_000, np.int64)[index]  # helper


@quatorze.compiled("piquet", how=0, tricks=0)
def faulty(observation, mask, parameters):
    legal, how = np.flatnonzero(mask), parameters.how
    if piquet.field(observation, "my_tricks") < parameters.tricks:
        return float(legal[0])
    if how == 1:
        return observation[1000]  # index
    if how == 2:
        return look_up(len(legal) * 10_000)
    if how == 3:
        return 1 // (how - 3)  # zero
    if how == 4:
        raise ValueError("no idea", how)  # raises
    if how == 5:
        return None
    while how == 6:
        legal[0] += 1  # endless
    if how == 7:
        return np.argmax(legal[:0])  # empty
    if how == 8:
        return piquet.ruff(legal[:1])  # ruff
    return (-1.0, 2.5, np.nan, 82.0, 1e30)[how - 9] if how else legal[0]


@quatorze.compiled("piquet")
def scorer(observation, mask, parameters):
    """Its action depends on all of Piquet's helpers."""
    hand, legal = piquet.field(observation, "hand"), np.flatnonzero(mask)
    number = piquet.ruff(hand) + piquet.suit_values(hand)[1] + piquet.sequences(hand)[2, 4]
    return legal[(number + piquet.sets(observation[HAND]).sum()) % len(legal)]


@quatorze.compiled("le14", must_discard=False)
def solver(observation, mask, parameters):
    """It fails unless the helpers agree, and unless a way out that it has begun is finished."""
    hand, table = le14.field(observation, "hand"), le14.field(observation, "table")
    action = le14.way_out(observation, mask, parameters.must_discard, budget=5000)
    phase, swaps = le14.field(observation, "phase"), le14.field(observation, "swaps_left")
    if phase[1]:
        assert le14.lays_out(hand) and le14.total(hand) % 14 == 0 and action in le14.melds(hand)
    if phase[2]:
        turn = le14.solve_turn(hand, table, swaps, parameters.must_discard, budget=5000)
        assert turn.empties == (action >= 0) and (not turn.empties or mask[turn.actions[0]])
    assert action >= 0 or phase[0] or phase[2]
    return action if action >= 0 else 127 if phase[0] else 298 + np.argmax(hand)
