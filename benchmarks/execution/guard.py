"""Calling an agent in a match: with seeded generators, on a clock, and with its errors caught."""

import contextlib
import copy
import time
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.global_state import seed_global_generators
from quatorze.agents.handle import AgentHandle
from quatorze.agents.users import describe_error
from quatorze.benchmarks.execution.digest import GENERATORS
from quatorze.envs.core.game import View
from quatorze.envs.core.rng import key_for
from quatorze.envs.io.errors import quoted


class AgentFailed(Exception):
    """The message says what an agent did instead of moving."""


class TooSlow(AgentFailed):
    pass


class Guard:
    """A Player whose every failure is an AgentFailed. Each call has a seed of its own.

    With `restore`, an agent that has no `new_game` starts each chunk of deals as it was made.
    """

    policy = None

    def __init__(self, handle: AgentHandle, restore: bool = False) -> None:
        self.label, self.mode, self._handle = handle.label, handle.mode, handle
        self._restores = restore and not handle.stateful
        self._failure: str | None = None
        self.seconds = 0.0
        self.killed_from_outside = False

    def new_chunk(self) -> None:
        with contextlib.suppress(AgentFailed):  # it was killed while idle, and will be made again
            self.call("new_chunk", 0)
        self.killed_from_outside = False

    def new_game(self, seed: int) -> None:
        self._seed, self._failure = seed << 32, None
        try:
            self.call("new_game", seed, seed)
        except AgentFailed as error:
            self._failure = f"in new_game, {error}"

    def act(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> Any:
        return self._ask("act", observations, masks)

    def choose(self, view: View) -> str:
        return self._ask("choose", view)

    def copy(self) -> Self:
        """A match gives an agent that chooses one game at a time."""
        return self

    def _ask(self, method: str, *arguments: Any) -> Any:
        if self._failure:
            raise AgentFailed(self._failure)
        self._seed += 1
        answer, seconds = self.call(method, key_for(self._seed) % 2**32, *arguments)
        self.seconds += seconds
        return answer

    @cached_property
    def _agent(self) -> Any:
        return self._handle.agent

    def call(self, method: str, seed: int, *arguments: Any) -> tuple[Any, float]:
        """The agent's answer, and the seconds that it took."""
        if method == "new_chunk":
            with contextlib.suppress(Exception):  # one that cannot be copied plays on as it is
                self._agent = copy.deepcopy(self._handle.agent) if self._restores else self._agent
            return None, 0.0
        if not self._handle.ours:
            seed_global_generators(seed)
            if method == "new_game":
                self._seed_generators(seed)
        if method == "new_game" and not self._handle.stateful:
            return None, 0.0
        start = time.perf_counter()
        try:
            answer = getattr(self._agent, method)(*arguments)
            seconds = time.perf_counter() - start
            answer = np.asarray(answer) if method == "act" else answer
        except (Exception, SystemExit) as error:
            raise AgentFailed(f"it raised {describe_error(error)}") from None
        if method == "choose" and not isinstance(answer, str):
            raise AgentFailed(f"a move must be text, not {quoted(answer)}")
        if method == "act" and answer.dtype.kind not in "iu":
            raise AgentFailed(f"actions must be whole numbers, not {answer.dtype}")
        return (str(answer) if method == "choose" else answer if method == "act" else None), seconds

    def _seed_generators(self, seed: int) -> None:
        """Those that the agent, its class or its module holds."""
        agent = self._agent
        method = getattr(agent, self.mode)
        homes = [getattr(home, "__dict__", {}) for home in (agent, type(agent))]
        homes.append(getattr(method, "__globals__", {}))
        for name, value in [item for home in homes for item in home.items()]:
            if isinstance(value, np.random.Generator):
                fresh = type(value.bit_generator)(key_for(seed, name) % 2**32)
                value.bit_generator.state = fresh.state
            elif isinstance(value, GENERATORS):
                value.seed(key_for(seed, name) % 2**32)  # type: ignore[union-attr]

    def close(self) -> None:
        pass
