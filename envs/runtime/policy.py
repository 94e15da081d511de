"""Compiled policies: a kernel that picks actions, and the state that it keeps during a game."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from quatorze.envs.core.state import repeat_record
from quatorze.envs.jit.arrays import Of, Record, Records
from quatorze.envs.jit.compiler import Kernel, inline_kernel
from quatorze.envs.jit.primitives import below, mix

MAX_PARAMETERS = 64
POLICY_STATE = np.dtype(
    [
        ("policy", "i8"),  # the kernel's address; 0 for a player that runs in Python
        ("skips_forced", "i8"),  # take a sole legal action without asking that Python player
        ("rng_key", "i8"),  # of the player's own random stream, unrelated to the cards'
        ("rng_draws", "i8"),
        ("planned_for", "i8"),  # a hash of the position that `plan` was made for
        ("plan_at", "i8"),
        ("parameters", "f8", (MAX_PARAMETERS,)),
        ("plan", "i2", (96,)),
    ],
    align=True,
)
PolicyState = Annotated[Record, Of(POLICY_STATE)]
PolicyStates = Annotated[Records, Of(POLICY_STATE, 1)]
PolicyStateRows = Annotated[Records, Of(POLICY_STATE, 2)]


@dataclass(frozen=True)
class CompiledPolicy:
    """A kernel and its parameters. It returns a legal action from what the seat to move knows."""

    kernel: Kernel[[Record, Record], int]
    parameters: tuple[float, ...] = ()
    slow: bool = False  # it searches, so give it few games at a time

    def new_states(self, number: int = 1) -> Records:
        one = np.zeros(1, POLICY_STATE)
        one["policy"] = self.kernel.address
        one["parameters"][0, : len(self.parameters)] = self.parameters
        return repeat_record(one, number)


@inline_kernel
def random_word(policy_state: PolicyState) -> int:
    policy_state["rng_draws"] += 1
    return mix(policy_state["rng_key"], policy_state["rng_draws"])


@inline_kernel
def random_below(policy_state: PolicyState, sides: int) -> int:
    return below(random_word(policy_state), sides)


@inline_kernel
def reset_policy_state(policy_state: PolicyState, rng_key: int) -> None:
    """Prepare for a new game."""
    policy_state["rng_key"] = rng_key
    policy_state["rng_draws"] = policy_state["planned_for"] = 0
