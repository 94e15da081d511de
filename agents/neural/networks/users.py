"""A user's `nn.Module` as an actor and a critic."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from quatorze.agents.neural.networks.layers import as_array, masked
from quatorze.agents.neural.networks.spec import of_game
from quatorze.agents.users import describe_error
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError, quoted


class UsersActor(nn.Module):
    """Applies the mask, and checks each output.

    Its summary is the network's value and the shaping's potential. From those two, a value head
    can undo the shaping and the discount.
    """

    summary_size = 2

    def __init__(self, name: str, kind: Any, spec: GameSpec, options: Mapping[str, Any]) -> None:
        super().__init__()
        self._name, self._potential = name, of_game(spec).potential
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise InputError(f"the network {name} must be a subclass of torch.nn.Module")
        try:
            self.network = kind(spec, **options)
        except Exception as error:
            raise InputError(f"cannot make the network {name}: {describe_error(error)}") from error

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        try:
            # Copies, since a network may change its inputs in place
            output = self.network(observations.clone(), masks.clone())
        except (MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            why = describe_error(error)
            raise InputError(f"the network {self._name} failed: {why}") from error
        logits, values = self._checked(output, masks)
        potentials = torch.from_numpy(self._potential(as_array(observations))).to(values.device)
        return masked(logits.float(), masks), torch.stack([values.float(), potentials], dim=1)

    def _checked(self, output: Any, masks: Tensor) -> tuple[Tensor, Tensor]:
        wanted = [tuple(masks.shape), (len(masks),)]
        parts = output if isinstance(output, tuple | list) else [output]
        found = [tuple(part.shape) if isinstance(part, Tensor) else part for part in parts]
        if not all(isinstance(part, Tensor) for part in parts) or found != wanted:
            raise InputError(
                f"the network {self._name} must return logits of shape {wanted[0]} and values of "
                f"shape {wanted[1]}, not {' and '.join(map(quoted, found))}"
            )
        return parts[0], parts[1]


class UsersCritic(nn.Module):
    """The network's own values. It is never shown the hidden cards."""

    def forward(self, summary: Tensor, observations: Tensor, hidden: Tensor) -> Tensor:
        return summary[:, 0]
