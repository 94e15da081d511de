"""The forward pass of Le 14's actor in kernels. `modules.py` has the same actor in torch."""

import numpy as np

from quatorze.agents.le14.network.features import POSITION_INPUTS, features
from quatorze.agents.le14.network.hands import HAND_INPUTS
from quatorze.agents.neural.networks.compiled import (
    CompiledForward,
    add_layer,
    assign,
    relu,
    set_sum,
)
from quatorze.agents.neural.networks.spec import Weights
from quatorze.envs.jit.arrays import ByteRows, FlagRows, Ints, Matrices, Matrix, Vector
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.vectors import dot
from quatorze.envs.le14.encoding import OBSERVATION
from quatorze.envs.le14.state import ACTIONS


class Forward(CompiledForward):
    def __init__(self, weights: Weights, width: int, depth: int) -> None:
        super().__init__(weights, width, OBSERVATION.size, ACTIONS)
        square = [*(f"score.0.{2 * layer}" for layer in range(depth)), "asks"]
        self._weights = (
            self.layer("position.0", POSITION_INPUTS),
            self.layer("hand_left", HAND_INPUTS),
            self.take("action.weight", ACTIONS, None),
            np.stack([self.layer(name) for name in square]),
            np.stack([self.take(f"{name}.bias", None) for name in (*square, "position.0")]),
            self.take("score.1.weight", 1, None)[0],
            self.take("score.1.bias", 1),
        )
        self.check_all_taken()

    def write(self, observations: ByteRows, masks: FlagRows, logits: Matrix, out: Matrix) -> None:
        work = np.empty((3, self.units), np.float32)
        _write_logits.unchecked(*features(observations, masks), logits, out, work, *self._weights)


@kernel
def _write_logits(
    positions: Matrix,
    hands_left: Matrix,
    legal: Ints,
    logits: Matrix,
    summaries: Matrix,
    work: Matrix,
    position: Matrix,
    hand_left: Matrix,
    embeddings: Matrix,
    square: Matrices,
    biases: Matrix,
    last: Vector,
    last_bias: Vector,
) -> None:
    depth, asks, entry = len(square) - 1, work[2], 0
    for row in range(len(logits)):
        assign(summaries[row], biases[depth + 1])
        add_layer(summaries[row], positions[row], position)
        relu(summaries[row])
        assign(asks, biases[depth])
        add_layer(asks, summaries[row], square[depth])
        while entry < len(legal) and legal[entry] < (row + 1) * ACTIONS:
            action = legal[entry] - row * ACTIONS
            set_sum(work[0], asks, embeddings[action])
            add_layer(work[0], hands_left[entry], hand_left)
            relu(work[0])
            for layer in range(depth):
                units = work[layer + 1 & 1]
                assign(units, biases[layer])
                add_layer(units, work[layer & 1], square[layer])
                relu(units)
            logits[row, action] = dot(work[depth & 1], last) + last_bias[0]
            entry += 1
