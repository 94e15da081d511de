"""Any agent, asked what it would do in the learner's seat."""

from typing import Any

import numpy as np

from quatorze.agents.handle import AgentHandle
from quatorze.envs.core.rng import env_keys, key_for
from quatorze.envs.core.state import take_records
from quatorze.envs.io.errors import InputError
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.runtime import policy_loops
from quatorze.envs.runtime.failures import raise_failures
from quatorze.envs.runtime.player import Games
from quatorze.envs.runtime.runner import GameRunner


def follows_any_move(teacher: AgentHandle) -> bool:
    """Whether it can go on from actions that it did not choose: it keeps no plan or memory."""
    return teacher.mode != "choose" and not teacher.hooks.games


class Teacher:
    """The runner must seat the same agent as the opponents, so that it keeps all that it needs."""

    def __init__(self, handle: AgentHandle, runner: GameRunner, seed: int) -> None:
        self._handle, self._runner, self._seed = handle, runner, seed
        size = len(runner.all)
        self._games = np.full(size, -1)  # the number of the game in which it last moved
        if policy := handle.policy:
            self._policy_states = policy.new_states(size)
            self._policy_states["rng_key"] = env_keys(seed, size)
        elif handle.mode == "choose":
            self._copies = [handle.copy() for _ in range(size)]
            self._planned: list[list[int]] = [[] for _ in range(size)]
        else:
            handle.new_game(seed % 2**32)

    def actions(self) -> Ints:
        runner, handle = self._runner, self._handle
        if handle.policy:
            actions = np.empty(len(runner.all), np.int64)
            loops = runner.spec.specialise(policy_loops)
            loops.decide_all(runner.states, self._policy_states, actions)
            raise_failures(handle, runner.states, self._policy_states)
            return actions
        starts, self._games = self._games != runner.slots["games"], runner.slots["games"].copy()
        try:
            answer: Any
            if handle.mode == "choose":
                answer = [self._next_action(env, start) for env, start in enumerate(starts)]
            else:
                observations, masks = runner.observe(runner.all, 0, handle.hooks.history)
                games = [Games(runner.all.copy(), starts, len(starts))] * handle.hooks.games
                states = [runner.spec, runner.states] * handle.hooks.states
                answer = handle.act(observations, masks.view(np.bool_), *games, *states)
            actions = runner.spec.check_actions(answer, len(starts))
            runner.spec.check_batch(runner.states, actions, legal=True)
        except InputError as error:
            raise type(error)(f"the teacher {handle.label}: {error}") from None
        return actions

    def _next_action(self, env: int, starts: bool) -> int:
        runner, agent = self._runner, self._copies[env]
        if starts:
            agent.new_game(key_for(self._seed, env, int(self._games[env])) % 2**32)
        if not self._planned[env]:
            actions = runner.spec.notation.parse(agent.choose(runner.game(env).view()))
            runner.spec.after(take_records(runner.states, np.array([env])), actions)
            self._planned[env] = list(actions)
        return self._planned[env].pop(0)

    def show_endings(self, envs: Ints) -> None:
        handle, runner = self._handle, self._runner
        for env in envs.tolist() if handle.hooks.end_game else ():
            agent = self._copies[env] if handle.mode == "choose" else handle
            agent.end_game(runner.game(env).view(int(runner.slots["rotation"][env])), env)
