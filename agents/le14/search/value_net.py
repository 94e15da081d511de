"""The value network of `search`: each seat's probability of winning. `fitting.py` trains it.

The solver gives the probability that the mover goes out this turn. The network has two heads, for
the winner if the mover stays in and if the mover goes out, which that probability mixes.
"""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from quatorze.agents.le14.search.value_features import INPUTS, inputs_used, write_features
from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.arrays import Ints, Of
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import scratch
from quatorze.envs.le14.state import State

FILE = Path(__file__).with_name("value_net.safetensors")
# There is a network for each number of players, with and without one who sheds (melds early).
SETTINGS = [(players, shedding) for shedding in (False, True) for players in (2, 3, 4)]
# Each layer is indexed by setting, input and unit. The row after the last input holds the biases.
_FIRST, _SECOND, _LAST = map(load_file(FILE).__getitem__, ("0", "1", "2"))
_FIRST_USUAL, _FIRST_SHEDDING = np.split(_FIRST, 2)  # Numba caches no table of over a megabyte
_WIDE, _NARROW = _FIRST.shape[2], _SECOND.shape[2]
_INPUT_WORDS, _OUTPUTS = INPUTS // 8 + 1, 2 * MAX_SEATS
Activations = Annotated[NDArray[np.float32], Of(np.float32, 1)]


@inline_kernel
def dense(net: int, last: bool, inputs: Activations, outputs: Activations) -> None:
    """Apply a ReLU to the inputs, and then the second or the last layer."""
    weights = _LAST[net] if last else _SECOND[net]
    rows, units = weights.shape[0] - 1, weights.shape[1]
    for unit in range(units):
        outputs[unit] = weights[rows, unit]
    for row in range(rows):
        active = max(inputs[row], np.float32(0))
        for unit in range(units):
            outputs[unit] += active * weights[row, unit]


@kernel
def win_probability(world: State, analyses: Ints, seat: int) -> float:
    """The seat's probability of winning, in a world where a turn is about to begin."""
    players, mover = int(world["players"]), int(world["to_move"])
    shedding = False
    for other in range(players):
        shedding |= world["sheds"][other] != 0
    inputs, net = scratch(_INPUT_WORDS).view(np.uint8), players - 2 + 3 * int(shedding)
    first = _FIRST_SHEDDING[players - 2] if shedding else _FIRST_USUAL[players - 2]
    out_probability = write_features(world, analyses, inputs)
    # Each sum runs in a fixed order, so the result is the same at any SIMD width.
    wide, narrow = scratch(_WIDE).view(np.float32), scratch(_NARROW).view(np.float32)
    for unit in range(_WIDE):
        wide[unit] = first[INPUTS, unit]
    rows, listed = scratch(INPUTS), 0
    for row in range(inputs_used(players, shedding)):  # list the nonzero ones, without a branch
        rows[listed] = row
        listed += int(inputs[row] != 0)
    for row in rows[:listed]:
        value = np.float32(inputs[row])
        for unit in range(_WIDE):
            wide[unit] += value * first[row, unit]
    dense(net, False, wide, narrow)
    logits = scratch(_OUTPUTS).view(np.float32)
    dense(net, True, narrow, logits)

    # The seat's softmax probability is 1 over each sum.
    place, staying, gone = (seat + players - mover) % players, 0.0, 0.0
    for other in range(players):
        staying += math.exp(logits[other] - logits[place])
        gone += math.exp(logits[MAX_SEATS + other] - logits[MAX_SEATS + place])
    if_gone = 1 / gone if world["packets_left"][mover] else int(seat == mover)
    return out_probability * if_gone + (1 - out_probability) / staying
