"""The forward pass of Piquet's actor in kernels. `modules.py` has the same actor in torch."""

import numpy as np

from quatorze.agents.neural.networks.compiled import (
    CompiledForward,
    add_layer,
    assign,
    relu,
    set_sum,
)
from quatorze.agents.neural.networks.spec import Weights
from quatorze.agents.piquet.network.features import HOLDINGS, OVERALL_INPUTS, SUIT_INPUTS, features
from quatorze.envs.jit.arrays import ByteRows, FlagRows, IntRows, Matrices, Matrix, Vector
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.vectors import dot
from quatorze.envs.piquet.encoding import OBSERVATION
from quatorze.envs.piquet.state import ACTIONS, DONE

_MEAN, _SHARED, _CHANGE = 4, 5, 6  # rows of the work space, after one for each suit
_QUARTER = np.float32(0.25)
# For each action: the row of the work space that it is scored from, and its row of the last layer
_SOURCE = np.array([action // 9 % 4 if action < DONE else _MEAN for action in range(ACTIONS)])
_OUTPUT = np.array([a // 36 * 9 + a % 9 if a < DONE else a - DONE + 18 for a in range(ACTIONS)])


class Forward(CompiledForward):
    def __init__(self, weights: Weights, width: int, depth: int) -> None:
        super().__init__(weights, width, OBSERVATION.size, ACTIONS)
        shared, heads = [f"shared.{n}" for n in range(depth)], {"by_card": 18, "by_word": 11}
        self._weights = (
            self.layer("cards", SUIT_INPUTS),
            self.take("hand.holdings.weight", HOLDINGS, None),
            self.layer("context", OVERALL_INPUTS),
            np.stack([self.layer(f"own.{n}") for n in range(depth)]),
            np.stack([self.layer(name) for name in shared]),
            np.stack([self.take(f"{name}.bias", None) for name in (*shared, "cards")]),
            np.vstack([self.take(f"{name}.weight", size, None) for name, size in heads.items()]),
            np.hstack([self.take(f"{name}.bias", size) for name, size in heads.items()]),
        )
        self.check_all_taken()

    def write(self, observations: ByteRows, masks: FlagRows, logits: Matrix, out: Matrix) -> None:
        work = np.empty((_CHANGE + 1, self.units), np.float32)
        _write_logits.unchecked(*features(observations), masks, logits, out, work, *self._weights)


@inline_kernel
def _take_mean(work: Matrix) -> None:
    clubs, diamonds, hearts, spades, mean = work[0], work[1], work[2], work[3], work[_MEAN]
    for unit in range(len(mean)):
        mean[unit] = (clubs[unit] + diamonds[unit] + hearts[unit] + spades[unit]) * _QUARTER


@inline_kernel
def _add_positive(suit: Vector, change: Vector) -> None:
    relu(change)
    for unit in range(len(suit)):
        suit[unit] += change[unit]


@kernel
def _write_logits(
    suits: Matrices,
    holdings: IntRows,
    overall: Matrix,
    masks: FlagRows,
    logits: Matrix,
    summaries: Matrix,
    work: Matrix,
    cards: Matrix,
    embeddings: Matrix,
    context: Matrix,
    own: Matrices,
    shared: Matrices,
    biases: Matrix,
    last: Matrix,
    last_biases: Vector,
) -> None:
    for row in range(len(logits)):
        assign(work[_SHARED], biases[len(own)])
        add_layer(work[_SHARED], overall[row], context)
        for suit in range(4):
            set_sum(work[suit], work[_SHARED], embeddings[holdings[suit, row]])
            add_layer(work[suit], suits[suit, row], cards)
            relu(work[suit])
        _take_mean(work)
        for layer in range(len(own)):
            assign(work[_SHARED], biases[layer])
            add_layer(work[_SHARED], work[_MEAN], shared[layer])
            for suit in range(4):
                assign(work[_CHANGE], work[_SHARED])
                add_layer(work[_CHANGE], work[suit], own[layer])
                _add_positive(work[suit], work[_CHANGE])
            _take_mean(work)
        assign(summaries[row], work[_MEAN])
        for action in range(ACTIONS):
            if masks[row, action]:
                output = _OUTPUT[action]
                logits[row, action] = dot(work[_SOURCE[action]], last[output]) + last_biases[output]
