"""The PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any

from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper

from quatorze.envs.adapters.aec import CardGameEnv
from quatorze.envs.io.errors import InputError, quoted
from quatorze.envs.runtime.exclusive import Exclusive


class ParallelCardGameEnv(turn_based_aec_to_parallel_wrapper):  # type: ignore[misc]
    """A step takes the action of the agent to move, whose mask alone is not empty.

    The arguments are those of `CardGameEnv`. As in any parallel environment, a cycle is one step.
    """

    def __init__(self, game: str, **options: Any) -> None:
        super().__init__(CardGameEnv(game, **options))
        self.aec_env.actions_per_cycle = 1
        self.agents: list[str] = []
        self._exclusive = Exclusive()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        with self._exclusive:
            observations, infos = super().reset(seed, options)
            if not observations:
                self.agents = []
                raise InputError("the record's game is over")
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> Any:
        with self._exclusive:
            if not self.agents:
                raise RuntimeError("there is no game under way: call reset() before step()")
            mover = self.aec_env.agent_selection
            if not isinstance(actions, Mapping) or mover not in actions:
                raise InputError(f"actions must be a dict that has {mover}, not {quoted(actions)}")
            *outcome, infos = super().step(actions)
        for info in infos.values():
            info.pop("active_agent", None)  # who is asked to declare tells of hidden cards
        return *outcome, infos
