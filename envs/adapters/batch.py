"""The raw batch: many games, every seat, plain arrays."""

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
    observations: NDArray[np.uint8]  # of the seat to move
    masks: NDArray[np.bool_]
    to_move: NDArray[np.int64]
    rewards: NDArray[np.float32]  # a column a seat
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class Batch:
    """Games in lanes. One that ends restarts at once: its lane then holds the old game's rewards
    and flags with the new game's first observation.

    Every step writes into the same arrays, so copy what you keep. `illegal_action` flags the
    lanes that the last step forfeited.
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
        self.num_envs = lanes = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.threads = min(whole_number("threads", threads, 1, MAX_THREADS), lanes)
        self._streams = np.zeros(lanes, STREAMS)
        self._seed(seed)
        self._states = self.definition.new_states(self.rules, lanes)
        self._step = Step(
            np.zeros((lanes, self.definition.observation.size), np.uint8),
            np.zeros((lanes, self.definition.num_actions), np.bool_),
            np.zeros(lanes, np.int64),
            np.zeros((lanes, self.rules.seats), np.float32),
            np.zeros(lanes, np.bool_),
            np.zeros(lanes, np.bool_),
        )
        self.illegal_action = np.zeros(lanes, np.bool_)
        self._started = False
        self._cut()

    @property
    def _loops(self) -> Any:
        return self.definition.specialise(batch_loops)

    def _seed(self, seed: int | None) -> None:
        seed, name = check_seed(seed), self.definition.name
        self._streams["deal_key"] = env_keys(key_for(seed, "training", name), self.num_envs)
        self._streams["rng_key"] = env_keys(key_for(seed, "random actions", name), self.num_envs)
        self._streams["games"] = self._streams["rng_draws"] = 0

    def _cut(self) -> None:
        """Give each thread a run of lanes. Lanes share nothing, so the cut changes no result."""
        step, lanes = self._step, self.num_envs
        outputs = (step.observations, step.masks.view(np.int8), *step[2:], self.illegal_action)
        edges = [lanes * part // self.threads for part in range(self.threads + 1)]
        self._parts = [
            (part, self._states[part], self._streams[part], [array[part] for array in outputs])
            for part in (slice(*pair) for pair in pairwise(edges))
        ]
        self._pool = ThreadPoolExecutor(self.threads - 1) if self.threads > 1 else None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_parts", "_pool")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cut()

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
        """A new game in every lane: the lane's next, or with a seed that seed's first."""
        if seed is not None:
            self._seed(seed)
        self._started = True
        return self._advance(self._step.to_move, resetting=True)

    def step(self, actions: Any) -> Step:
        self._check_started()
        actions = self.definition.check_actions(actions, self.num_envs)
        raises = self._config.raises
        if self.definition.loops.first_refused.unchecked(self._states, actions, raises) >= 0:
            self.definition.check_batch(self._states, actions, raises)
        return self._advance(actions, resetting=False)

    def random_actions(self) -> NDArray[np.int64]:
        """For each lane one of its legal actions, evenly."""
        self._check_started()
        actions = np.empty(self.num_envs, np.int64)
        choose = self._loops.random_actions.unchecked
        self._in_parts(lambda part, states, streams, _: choose(states, streams, actions[part]))
        return actions

    def _check_started(self) -> None:
        if not self._started:
            raise RuntimeError("there are no games yet: call reset() first")

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
