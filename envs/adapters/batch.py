"""The raw batch: many games at once, with every seat played through plain arrays."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.rng import check_seed, env_keys, key_for
from quatorze.envs.io.errors import whole_number
from quatorze.envs.runtime import batch_loops
from quatorze.envs.runtime.batch_loops import STREAMS
from quatorze.envs.runtime.config import EnvConfig

MAX_ENVS = 2**22
MAX_THREADS = 256


class Step(NamedTuple):
    """What `Batch.reset` and `Batch.step` return. Each array has a row for each environment."""

    observations: NDArray[np.uint8]  # of the seat to move
    masks: NDArray[np.bool_]
    to_move: NDArray[np.int64]
    rewards: NDArray[np.float32]  # a column for each seat
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class Batch:
    """Many games stepped at once. Each environment shows the seat that is to move.

    A game that ends restarts in the same step. Its row then holds the old game's rewards and flags
    with the new game's first observation. Every step writes into the same arrays, so copy what
    you keep.

    Args:
        game: "piquet" or "le14".
        num_envs: The number of environments.
        seed: Fixes every deal, and `random_actions`. By default it is random.
        threads: The number of threads to step with. It changes no result.
        reward: "win" pays by the outcome, and "margin" by the lead in points or cards.
        on_illegal: After an action outside the mask, "lose" forfeits the game and "raise" raises
            IllegalMove.
        **rules: The game's options.

    Attributes:
        illegal_action: For each environment, whether the last step forfeited its game.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        seed: int | None = None,
        threads: int = 1,
        *,
        reward: str = "win",
        on_illegal: str = "lose",
        **rules: Any,
    ) -> None:
        self._config = EnvConfig(game, reward, on_illegal, rules)
        self.definition = self._config.spec
        self.rules = self._config.rules
        self.num_envs = num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.threads = min(whole_number("threads", threads, 1, MAX_THREADS), num_envs)
        self._streams = np.zeros(num_envs, STREAMS)
        self._seed(seed)
        self._states = self.definition.new_states(self.rules, num_envs)
        self._step = Step(
            np.zeros((num_envs, self.definition.observation.size), np.uint8),
            np.zeros((num_envs, self.definition.num_actions), np.bool_),
            np.zeros(num_envs, np.int64),
            np.zeros((num_envs, self.rules.seats), np.float32),
            np.zeros(num_envs, np.bool_),
            np.zeros(num_envs, np.bool_),
        )
        self.illegal_action = np.zeros(num_envs, np.bool_)
        self._started = False
        self._partition()

    @property
    def _loops(self) -> Any:
        return self.definition.specialise(batch_loops)

    def _seed(self, seed: int | None) -> None:
        seed, name = check_seed(seed), self.definition.name
        self._streams["deal_key"] = env_keys(key_for(seed, "training", name), self.num_envs)
        self._streams["rng_key"] = env_keys(key_for(seed, "random actions", name), self.num_envs)
        self._streams["games"] = self._streams["rng_draws"] = 0

    def _partition(self) -> None:
        """Give each thread a contiguous slice of the environments."""
        step, num_envs = self._step, self.num_envs
        outputs = (step.observations, step.masks.view(np.int8), *step[2:], self.illegal_action)
        edges = [num_envs * part // self.threads for part in range(self.threads + 1)]
        self._parts = [
            (part, self._states[part], self._streams[part], [array[part] for array in outputs])
            for part in (slice(*pair) for pair in pairwise(edges))
        ]
        self._pool = ThreadPoolExecutor(self.threads - 1) if self.threads > 1 else None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_parts", "_pool")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._partition()

    def _in_parts(self, work: Callable[..., Any]) -> list[Any]:
        if self._pool is None:
            return [work(*part) for part in self._parts]
        others = [self._pool.submit(work, *part) for part in self._parts[1:]]
        return [work(*self._parts[0]), *(other.result() for other in others)]

    def _advance(self, actions: NDArray[np.int64], resetting: bool) -> Step:
        step_batch, by_margin = self._loops.step_batch.unchecked, self._config.by_margin
        forfeits = self._in_parts(
            lambda part, states, streams, outputs: step_batch(
                states, streams, actions[part], resetting, by_margin, *outputs
            )
        )
        if any(forfeits):
            self._config.warn_of_forfeit()
        return self._step

    def reset(self, seed: int | None = None) -> Step:
        """Start a new game in every environment.

        Args:
            seed: Start from this seed's first games. By default each environment deals its next.

        Returns:
            The first observations.
        """
        if seed is not None:
            self._seed(seed)
        self._started = True
        return self._advance(self._step.to_move, resetting=True)

    def step(self, actions: Any) -> Step:
        """Take one action in every environment.

        Args:
            actions: An integer array of shape `(num_envs,)`.

        Returns:
            The next observations, with the rewards and flags of any games that ended.
        """
        self._check_started()
        actions = self.definition.check_actions(actions, self.num_envs)
        raises = self._config.raises
        if self.definition.loops.first_refused.unchecked(self._states, actions, raises) >= 0:
            self.definition.check_batch(self._states, actions, raises)
        return self._advance(actions, resetting=False)

    def random_actions(self) -> NDArray[np.int64]:
        """Choose uniformly among the legal actions.

        Returns:
            One action for each environment.
        """
        self._check_started()
        actions = np.empty(self.num_envs, np.int64)
        choose = self._loops.random_actions.unchecked
        self._in_parts(lambda part, states, streams, _: choose(states, streams, actions[part]))
        return actions

    def _check_started(self) -> None:
        if not self._started:
            raise RuntimeError("there are no games yet: call reset() first")

    def close(self) -> None:
        """Stop the threads. Later steps run in the calling thread."""
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
