"""Fits the value head that saved policies keep, with no effect on the actor.

The critic will not do as a value: it may see hidden cards, and its returns are shaped and
discounted. This head has its own optimiser, and no gradient leaves it.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from quatorze.agents.global_state import preserved_generators
from quatorze.agents.neural.networks.layers import ValueHead
from quatorze.agents.neural.networks.spec import Weights
from quatorze.agents.neural.policy_file import VALUE, load_weights
from quatorze.envs.io.errors import InputError
from quatorze.training.rollouts.buffer import RolloutBuffer
from quatorze.training.run.config import Config

LEARNING_RATE, FINAL_LEARNING_RATE = 0.01, 0.002
MINIBATCH = 512  # smaller ones are gathered first
MAX_LAG = 200_000  # steps, in which a new head catches up with a trained actor


class ValueLearner:
    """It learns from `envs` alone: in self-play, so that its level does not follow the pool's."""

    def __init__(self, config: Config, summary_size: int, seats: int, envs: slice, seed: int):
        self._config, self._envs, self._lag = config, range(config.lanes)[envs], 0
        with preserved_generators():
            torch.default_generator.manual_seed(seed)
            self._head = ValueHead(summary_size, config.reward, seats)
        self._optimiser = torch.optim.Adam(self._head.parameters(), LEARNING_RATE, fused=True)
        self._gathered: list[tuple[NDArray[np.int64], NDArray[np.float32], Tensor]] = []

    def start_from(self, weights: Weights, head_start: int) -> None:
        """Take up a saved head. Without one, it lags an actor that has had so many steps."""
        weights = dict(weights)
        self._lag = int(weights.pop("lag", 0)) if weights else min(head_start, MAX_LAG)
        try:
            if weights:
                load_weights(self._head, weights)
        except RuntimeError:
            raise InputError("the saved value head does not fit the network") from None

    def anneal(self, done: float) -> None:
        rate = LEARNING_RATE + min(done, 1) * (FINAL_LEARNING_RATE - LEARNING_RATE)
        self._optimiser.param_groups[0]["lr"] = rate

    def head_to_save(self) -> ValueHead | None:
        """None while it lags behind the actor."""
        return None if self._lag else self._head

    def tensors(self) -> dict[str, Any]:
        """The head's part of a checkpoint."""
        return self._head.state_dict(prefix=VALUE) | {f"{VALUE}lag": np.array(self._lag)}

    @torch.no_grad()
    def begin_update(self, buffer: RolloutBuffer) -> None:
        """A target is the game's reward or, if it outlasts the rollout, the seat's last value."""
        values, summaries = np.zeros_like(buffer.samples["values"]), buffer.samples["summaries"]
        values[buffer.waiting] = self._head(torch.from_numpy(summaries[buffer.waiting])).numpy()
        self._targets = buffer.returns(values, 1, 1).ravel()

    def learn(self, rows: NDArray[np.int64], weights: NDArray[np.float32], summary: Tensor) -> None:
        """From the summaries of a minibatch, so that the head follows the actor as it changes."""
        self._gathered.append((rows, weights, summary))
        if len(rows) * len(self._gathered) >= 0.9 * MINIBATCH:
            self._descend()

    def end_update(self) -> None:
        if self._gathered:
            self._descend()
        self._lag = max(0, self._lag - self._config.rollout_steps)

    def _descend(self) -> None:
        *arrays, summaries = zip(*self._gathered, strict=True)
        (rows, weights), self._gathered = map(np.concatenate, arrays), []
        envs = rows % self._config.lanes
        weights *= (self._envs.start <= envs) & (envs < self._envs.stop)
        errors = self._head(torch.cat(summaries).cpu()) - torch.from_numpy(self._targets[rows])
        self._optimiser.zero_grad()
        (errors.square() * torch.from_numpy(weights)).mean().backward()
        self._optimiser.step()
