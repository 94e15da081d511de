"""Kernels that call compiled policies, written once for all games.

`GameSpec.specialise` makes a copy in which `game`, `loops`, `State` and `States` are one game's.
"""

from __future__ import annotations

from typing import Any

from quatorze.envs.jit.arrays import Ints, Record, Records
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import call_policy
from quatorze.envs.runtime.policy import PolicyState, PolicyStates, random_word

game: Any = None
loops: Any = None
State = Record
States = Records


@kernel
def random_policy(state: State, policy_state: PolicyState) -> int:
    return loops.random_action(state, random_word(policy_state))


@kernel
def decide(states: States, policy_states: PolicyStates) -> int:
    return call_policy(policy_states[0]["policy"], states[0], policy_states[0])


@kernel
def decide_all(states: States, policy_states: PolicyStates, actions: Ints) -> None:
    for env in range(len(states)):
        actions[env] = call_policy(policy_states[env]["policy"], states[env], policy_states[env])
