"""The networks that policies are made of, and the choice among them.

An actor maps observations and masks to logits, very low where the mask is false, and to a summary
of the position. The critic values that summary, with the hidden cards if it is to see them.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import one_of, whole_number

KINDS = ("cards", "mlp")
MASKED = -1e8  # finite, so that an entropy has no 0 * inf


@dataclass(frozen=True)
class Architecture:
    """`cards` is the game's own network; `mlp` is a plain one."""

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
        return of_game(definition).Actor(self.width, self.depth)

    def critic(self, definition: GameSpec, actor: Any, sees_hidden: bool) -> nn.Module:
        secrets = None
        if sees_hidden and self.kind == "mlp":
            secrets = Plain(input_high(definition, True), self.width, 1)
        elif sees_hidden:
            secrets = of_game(definition).PrivilegedEncoder(max(1, self.width // 2))
        return Critic(actor.summary_size, secrets)


def of_game(definition: GameSpec) -> Any:
    """The game's `Actor`, `PrivilegedEncoder`, `essentials` and `potential`."""
    return import_module(f"quatorze.agents.{definition.name}.network")


def input_high(definition: GameSpec, sees_hidden: bool) -> NDArray[np.uint8]:
    return np.concatenate([definition.observation.high, definition.hidden.high][: 1 + sees_hidden])


def scale_for(high: NDArray[np.uint8]) -> Tensor:
    """Brings usual values near 1. Most counts stay far below their limits."""
    return torch.tensor(1 / np.maximum(1, high / 4).clip(max=30), dtype=torch.float32)


def constants(module: nn.Module, **tensors: Tensor) -> None:
    """Tensors that follow the module to its device, and are not saved with it."""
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


class Plain(nn.Module):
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
        self.body = Plain(definition.observation.high, width, depth)
        self.head = head(width, definition.num_actions)
        self.summary_size = width

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        summary = self.body(observations)
        return self.head(summary).masked_fill(~masks, MASKED), summary


class Critic(nn.Module):
    def __init__(self, width: int, secrets: Any) -> None:
        super().__init__()
        self.secrets = secrets
        inputs = width + (secrets.summary_size if secrets else 0)
        self.value = nn.Sequential(layers(inputs, width, 1), head(width, 1))

    def forward(self, summary: Tensor, observations: Tensor) -> Tensor:
        if self.secrets:
            summary = torch.cat([summary, self.secrets(observations)], dim=1)
        return self.value(summary)
