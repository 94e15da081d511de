"""What a game provides for its network, and the layers that run in kernels. No torch is loaded."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.jit.arrays import ByteRows, FlagRows, Matrix, Vector
from quatorze.envs.jit.compiler import inline_kernel
from quatorze.envs.jit.primitives import scratch
from quatorze.envs.jit.vectors import BLOCK, add_rows
from quatorze.support.errors import InputError

MASKED = -1e8  # the logit of an illegal action; finite, so that an entropy has no 0 * inf

Weights = Mapping[str, NDArray[Any]]
# From observations and masks to logits and summaries
Forward = Callable[[NDArray[np.uint8], NDArray[np.bool_]], tuple[NDArray[Any], NDArray[Any]]]


@dataclass(frozen=True)
class NetworkSpec:
    """A game's own network, `cards`.

    Attributes:
        modules: The name of the module that has its torch classes, `Actor(width, depth)` and
            `PrivilegedEncoder(width)`.
        compiled: Builds the actor's forward pass in kernels, from its weights, width and depth.
        potential: Each observation's progress towards a win, for potential-based reward shaping
            (Ng, Harada and Russell, 1999).
        rules_of: Reads from one observation the rules by which a shipped network is chosen.
        variants: Its other kinds, each with the keywords that `Actor` and `compiled` take for it.
    """

    modules: str
    compiled: Callable[..., Forward]
    potential: Callable[[NDArray[np.uint8]], NDArray[np.float32]]
    rules_of: Callable[[NDArray[np.uint8]], Rules]
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def of_game(spec: GameSpec) -> NetworkSpec:
    return pkgutil.resolve_name(f"quatorze.agents.{spec.name}.network:NETWORKS")


def input_high(spec: GameSpec, sees_hidden: bool) -> NDArray[np.uint8]:
    """The upper limits of an input: the observation, then the hidden cards if they are seen."""
    return np.concatenate([spec.observation.high, spec.hidden.high][: 1 + sees_hidden])


def scale_for(high: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Factors that bring typical inputs near 1. Most counts stay far below their limits."""
    return (1 / np.maximum(1, high / 4).clip(max=30)).astype(np.float32)


_AT_ONCE = 256  # inputs of a layer, or rows of a batch: their features then stay in the cache
_ZERO = np.float32(0)


@inline_kernel
def add_layer(out: Vector, inputs: Vector, weights: Matrix) -> None:
    """`out += inputs @ weights`"""
    rows = scratch(_AT_ONCE)
    for first in range(0, len(inputs), _AT_ONCE):
        number = np.uint64(0)
        for row in range(first, min(first + _AT_ONCE, len(inputs))):
            rows[number] = row
            number += np.uint64(inputs[np.uint64(row)] != 0)  # a branch would be mispredicted
        add_rows(out, weights, inputs, rows, np.int64(number))  # type: ignore[arg-type]


@inline_kernel
def set_sum(out: Vector, one: Vector, other: Vector) -> None:
    for unit in range(len(out)):
        out[unit] = one[unit] + other[unit]


@inline_kernel
def assign(out: Vector, values: Vector) -> None:
    for unit in range(len(out)):
        out[unit] = values[unit]


@inline_kernel
def relu(units: Vector) -> None:
    for unit in range(len(units)):
        units[unit] = units[unit] if units[unit] > _ZERO else _ZERO


class CompiledForward(ABC):
    """An actor without torch. A subclass takes its weights by the names that torch uses.

    Every axis of hidden units is padded with zeros to `self.units`.
    """

    def __init__(self, weights: Weights, width: int, inputs: int, actions: int) -> None:
        self._left, self._width, self._sizes = dict(weights), width, (inputs, actions)
        self.units = -(-width // BLOCK) * BLOCK

    def take(self, name: str, *shape: int | None) -> NDArray[np.float32]:
        """The weights of this name and shape, in which None is an axis of hidden units."""
        if name not in self._left:
            raise InputError(f"it lacks the weights {name}")
        found, wanted = self._left.pop(name), tuple(size or self._width for size in shape)
        if found.shape != wanted:
            raise InputError(f"size mismatch for {name}: {found.shape}, not {wanted}")
        padded = np.zeros([size or self.units for size in shape], np.float32)
        padded[tuple(map(slice, wanted))] = found
        return padded

    def layer(self, name: str, inputs: int | None = None) -> NDArray[np.float32]:
        """A linear layer's weights, with a row for each input."""
        return self.take(f"{name}.weight", None, inputs).T.copy()

    def check_all_taken(self) -> None:
        if self._left:
            raise InputError(f"its network has no use for the weights {', '.join(self._left)}")

    def __call__(self, observations: Any, masks: Any) -> tuple[Matrix, Matrix]:
        """The logits and the summaries."""
        observations = np.ascontiguousarray(observations, np.uint8)
        masks, rows = np.ascontiguousarray(masks, np.bool_), len(observations)
        if (observations.shape, masks.shape) != ((rows, self._sizes[0]), (rows, self._sizes[1])):
            raise InputError(
                f"expected rows of {self._sizes[0]} inputs and masks of {self._sizes[1]}, "
                f"not shapes {observations.shape} and {masks.shape}"
            )
        logits = np.empty(masks.shape, np.float32)
        logits.fill(MASKED)
        summaries = np.empty((rows, self.units), np.float32)
        for first in range(0, rows, _AT_ONCE):
            part = slice(first, first + _AT_ONCE)
            self.write(observations[part], masks[part], logits[part], summaries[part])
        return logits, summaries[:, : self._width]

    @abstractmethod
    def write(self, observations: ByteRows, masks: FlagRows, logits: Matrix, out: Matrix) -> None:
        """Write the logits of the legal actions, and the summaries into `out`."""
