"""What a game provides for networks. Nothing here loads torch."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.spec import GameSpec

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
        essentials: Reads from one observation the rules that `Rules.essentials` gives.
    """

    modules: str
    compiled: Callable[[Weights, int, int], Forward]
    potential: Callable[[NDArray[np.uint8]], NDArray[np.float32]]
    essentials: Callable[[NDArray[np.uint8]], dict[str, object]]


def of_game(spec: GameSpec) -> NetworkSpec:
    return pkgutil.resolve_name(f"quatorze.agents.{spec.name}.network.spec:NETWORKS")


def input_high(spec: GameSpec, sees_hidden: bool) -> NDArray[np.uint8]:
    """The upper limits of an input: the observation, then the hidden cards if they are seen."""
    return np.concatenate([spec.observation.high, spec.hidden.high][: 1 + sees_hidden])


def scale_for(high: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Factors that bring typical inputs near 1. Most counts stay far below their limits."""
    return (1 / np.maximum(1, high / 4).clip(max=30)).astype(np.float32)
