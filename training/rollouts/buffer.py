"""The samples of a rollout, and their advantages along each seat's own decisions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.state import NOBODY

Singles = NDArray[np.float32]


class RolloutBuffer:
    """Arrays by step and environment, in `samples`.

    A decision's target needs that seat's next decision, or the end of its game. Each seat's last
    decision has neither when a rollout ends, so it is carried into the next one, in a row for that
    seat before the first step. Every decision is therefore learned from once.

    Attributes:
        rows: The indices, in the flattened arrays, of the samples whose targets are known.
        waiting: By step and environment, the decisions that go on to the next rollout.
    """

    def __init__(self, steps: int, num_envs: int, seats: int) -> None:
        self.samples: dict[str, NDArray[Any]] = {}
        self._shape, self._seats, self._next = (seats + steps, num_envs), seats, seats
        self._dones = np.zeros(self._shape, np.bool_)
        self._rewards = np.zeros((*self._shape, seats), np.float32)
        self.waiting = np.zeros(self._shape, np.bool_)

    def reset(self) -> None:
        """Begin a rollout, with the decisions that the last one left waiting."""
        self._next = self._seats
        if self.samples:
            steps, envs = self.waiting.nonzero()
            seats = self.samples["seats"][steps, envs]
            for array in self.samples.values():
                array[seats, envs] = array[steps, envs]
            self.samples["seats"][: self._seats] = NOBODY
            self.samples["seats"][seats, envs] = seats

    def add(self, dones: NDArray[np.bool_], rewards: Singles, **sample: NDArray[Any]) -> None:
        """One decision in each environment, whether it ended the game, and each seat's reward."""
        if not self.samples:
            for name, values in sample.items():
                self.samples[name] = np.zeros(self._shape + values.shape[1:], values.dtype)
            self.samples["seats"][:] = NOBODY
        for name, values in sample.items():
            self.samples[name][self._next] = values
        self._dones[self._next], self._rewards[self._next] = dones, rewards
        self._next += 1

    def finish(self) -> None:
        """Find the samples whose targets are known."""
        followed = np.zeros((self._shape[1], self._seats), np.bool_)
        for step, envs, seats in self._backwards():
            followed[self._dones[step]] = True
            self.waiting[step] = False
            self.waiting[step, envs] = ~followed[envs, seats]
            followed[envs, seats] = True
        self.rows = np.flatnonzero((self.samples["seats"] != NOBODY) & ~self.waiting)

    def estimate_advantages(self, gamma: float, gae_lambda: float) -> None:
        """Add `returns` and standardised `advantages` to the samples."""
        values, potentials = self.samples["values"], self.samples["potentials"]
        self.samples["returns"] = self.returns(values, gamma, gae_lambda, potentials)
        self.samples["advantages"] = advantages = self.samples["returns"] - values
        if len(known := advantages.take(self.rows)) > 1:
            advantages -= known.mean()
            advantages /= known.std() + 1e-8

    def returns(
        self, values: Singles, gamma: float, gae_lambda: float, potentials: Singles | None = None
    ) -> Singles:
        """Lambda-returns. Less the values, they are generalised advantage estimates.

        The end of a game has no potential, so shaping leaves the optimal policy unchanged.
        """
        potentials = np.zeros_like(values) if potentials is None else potentials
        returns = values.copy()
        ahead = np.zeros((self._shape[1], self._seats), np.float32)  # of each seat's last decision
        for step, envs, seats in self._backwards():
            ahead[self._dones[step]] = self._rewards[step, self._dones[step]]
            value, potential = values[step, envs], potentials[step, envs]
            found = np.where(self.waiting[step, envs], value, ahead[envs, seats] - potential)
            returns[step, envs] = found
            ahead[envs, seats] = gamma * (potential + value + gae_lambda * (found - value))
        return returns

    def _backwards(self) -> Any:
        """Each step, with the environments that have a decision in it, and their seats."""
        for step, seats in reversed(list(enumerate(self.samples["seats"]))):
            envs = np.flatnonzero(seats != NOBODY)
            yield step, envs, seats[envs]

    def take(self, name: str, rows: NDArray[np.int64]) -> NDArray[Any]:
        array = self.samples[name]
        return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:]).take(rows, axis=0)
