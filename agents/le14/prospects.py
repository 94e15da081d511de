"""Each seat's chance of winning, by a small network that `fitting.py` fits to heuristics' games.

The solver gives the chance that the mover goes out now. The network has only to say how the game
stands if he does and if he does not.
"""

import math
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from quatorze.agents.le14.race import INPUTS, describe, inputs_used
from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import scratch
from quatorze.envs.le14.state import State

FILE = Path(__file__).with_name("prospects.safetensors")
# The kinds of table: the number of players, and whether any of them has melded without going out
TABLES = [(players, shedding) for shedding in (False, True) for players in (2, 3, 4)]
# One of each for each of those: a row for each input of the layer, and then its biases
_FIRST, _SECOND, _LAST = map(load_file(FILE).__getitem__, ("0", "1", "2"))
_FIRST_SOUND, _FIRST_SHEDDING = np.split(_FIRST, 2)  # Numba caches no table of over a megabyte
_WIDE, _NARROW = _FIRST.shape[2], _SECOND.shape[2]
_INPUT_WORDS, _OUTPUTS = INPUTS // 8 + 1, 2 * MAX_SEATS


@kernel
def prospects(world: State, surveys: Ints, seat: int) -> float:
    """The seat's chance of winning, in a world where a turn is about to begin."""
    players, mover = int(world["players"]), int(world["to_move"])
    shedding = False
    for other in range(players):
        shedding |= world["sheds"][other] != 0
    inputs, net = scratch(_INPUT_WORDS).view(np.uint8), players - 2 + 3 * int(shedding)
    first = _FIRST_SHEDDING[players - 2] if shedding else _FIRST_SOUND[players - 2]
    going_out = describe(world, surveys, inputs)
    # Each sum runs in a fixed order, so that vector instructions of any width give the same.
    wide, narrow = scratch(_WIDE).view(np.float32), scratch(_NARROW).view(np.float32)
    for unit in range(_WIDE):
        wide[unit] = first[INPUTS, unit]
    rows, listed = scratch(INPUTS), 0
    for row in range(inputs_used(players, shedding)):  # most are 0, so a branch would be slow
        rows[listed] = row
        listed += int(inputs[row] != 0)
    for row in rows[:listed]:
        value = np.float32(inputs[row])
        for unit in range(_WIDE):
            wide[unit] += value * first[row, unit]
    for unit in range(_NARROW):
        narrow[unit] = _SECOND[net, _WIDE, unit]
    for row in range(_WIDE):
        active = max(wide[row], np.float32(0))
        for unit in range(_NARROW):
            narrow[unit] += active * _SECOND[net, row, unit]
    logits = scratch(_OUTPUTS).view(np.float32)
    for unit in range(_OUTPUTS):
        logits[unit] = _LAST[net, _NARROW, unit]
    for row in range(_NARROW):
        active = max(narrow[row], np.float32(0))
        for unit in range(_OUTPUTS):
            logits[unit] += active * _LAST[net, row, unit]

    place, staying, gone = (seat + players - mover) % players, 0.0, 0.0
    for other in range(players):
        staying += math.exp(logits[other] - logits[place])
        gone += math.exp(logits[MAX_SEATS + other] - logits[MAX_SEATS + place])
    if_gone = 1 / gone if world["packets_left"][mover] else int(seat == mover)
    return going_out * if_gone + (1 - going_out) / staying
