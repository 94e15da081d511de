"""The parts that actors and critics are built from.

An actor maps observations and action masks to logits and to a summary vector. Illegal actions get
the logit MASKED. The critic maps the summary to a value, and may also see the hidden cards. It
serves training alone; the value head is what a saved policy keeps.
"""

import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import one_of, whole_number

KINDS = ("cards", "mlp")
VALUE_WIDTH = 32
MASKED = -1e8  # finite, so that an entropy has no 0 * inf


@dataclass(frozen=True)
class NetworkSpec:
    """What a game provides for networks.

    Attributes:
        actor: Builds the game's own actor from a width and a depth.
        privileged_encoder: Builds, from a width, the encoder of hidden cards for a critic.
        potential: Each observation's progress towards a win, for potential-based reward shaping
            (Ng, Harada and Russell, 1999).
        essentials: Reads from one observation the rules that `Rules.essentials` gives.
    """

    actor: Callable[[int, int], nn.Module]
    privileged_encoder: Callable[[int], nn.Module]
    potential: Callable[[NDArray[np.uint8]], NDArray[np.float32]]
    essentials: Callable[[NDArray[np.uint8]], dict[str, object]]


@dataclass(frozen=True)
class Architecture:
    """A network's kind and size. `cards` is the game's own network; `mlp` is a plain MLP."""

    kind: str
    width: int
    depth: int

    def __post_init__(self) -> None:
        one_of("network", self.kind, KINDS)
        whole_number("width", self.width, 1, 4096)
        whole_number("depth", self.depth, 1, 32)

    def actor(self, definition: GameSpec) -> nn.Module:
        if self.kind == "mlp":
            return PlainActor(definition, self.width, self.depth)
        return of_game(definition).actor(self.width, self.depth)

    def critic(self, definition: GameSpec, actor: Any, sees_hidden: bool) -> nn.Module:
        encoder: nn.Module | None = None
        if sees_hidden and self.kind == "mlp":
            encoder = Mlp(input_high(definition, True), self.width, 1)
        elif sees_hidden:
            encoder = of_game(definition).privileged_encoder(max(1, self.width // 2))
        return Critic(actor.summary_size, encoder)


def of_game(definition: GameSpec) -> NetworkSpec:
    return pkgutil.resolve_name(f"quatorze.agents.{definition.name}.network:NETWORKS")


def input_high(definition: GameSpec, sees_hidden: bool) -> NDArray[np.uint8]:
    """The upper limits of an input: the observation, then the hidden cards if they are seen."""
    return np.concatenate([definition.observation.high, definition.hidden.high][: 1 + sees_hidden])


def scale_for(high: NDArray[np.uint8]) -> Tensor:
    """Factors that bring typical inputs near 1. Most counts stay far below their limits."""
    return torch.tensor(1 / np.maximum(1, high / 4).clip(max=30), dtype=torch.float32)


def constants(module: nn.Module, **tensors: Tensor) -> None:
    """Register tensors that move with the module to its device but are not saved with it."""
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor, persistent=False)


def layers(inputs: int, width: int, depth: int) -> nn.Sequential:
    sizes = [inputs] + [width] * (depth - 1)
    return nn.Sequential(*(m for size in sizes for m in (nn.Linear(size, width), nn.ReLU(True))))


def head(width: int, outputs: int) -> nn.Linear:
    """A last layer that starts near zero, so that a new policy tries every action."""
    layer = nn.Linear(width, outputs)
    nn.init.normal_(layer.weight, std=0.01 / width**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class Mlp(nn.Module):
    scale: Tensor

    def __init__(self, high: NDArray[np.uint8], width: int, depth: int) -> None:
        super().__init__()
        constants(self, scale=scale_for(high))
        self.summary_size = width
        self.layers = layers(len(high), width, depth)

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations * self.scale)


class PlainActor(nn.Module):
    def __init__(self, definition: GameSpec, width: int, depth: int) -> None:
        super().__init__()
        self.body = Mlp(definition.observation.high, width, depth)
        self.head = head(width, definition.num_actions)
        self.summary_size = width

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        summary = self.body(observations)
        return self.head(summary).masked_fill(~masks, MASKED), summary


class ValueHead(nn.Module):
    """The seat's expected reward, from the actor's summary of its own observation.

    It starts at 0. With `reward="win"` it is a probability of winning, in the reward's units.
    """

    def __init__(self, summary_size: int, reward: str, seats: int) -> None:
        super().__init__()
        self.seats = seats if one_of("reward", reward, ("win", "margin")) == "win" else None
        self.body, self.last = layers(summary_size, VALUE_WIDTH, 1), head(VALUE_WIDTH, 1)

    def forward(self, summary: Tensor) -> Tensor:
        return self.from_features(self.body(summary))

    def from_features(self, features: Tensor) -> Tensor:
        output = self.last(features)[:, 0]
        if self.seats is None:
            return output
        winning = (output - math.log(self.seats - 1)).sigmoid()
        return (self.seats * winning - 1) / (self.seats - 1)


class Critic(nn.Module):
    """PPO's baseline. `encoder`, if any, adds privileged inputs that the actor does not see."""

    def __init__(self, width: int, encoder: Any) -> None:
        super().__init__()
        self.secrets = encoder  # checkpoints hold this name
        inputs = width + (encoder.summary_size if encoder else 0)
        self.value = nn.Sequential(layers(inputs, width, 1), head(width, 1))

    def forward(self, summary: Tensor, observations: Tensor) -> Tensor:
        if self.secrets:
            summary = torch.cat([summary, self.secrets(observations)], dim=1)
        return self.value(summary)
