"""A turn's plan: the swaps that reach a position of the solver's, then how the turn ends.

An ending is that position times 16, plus the rank to discard with no meld, or MELD_ALL.
"""

from quatorze.agents.le14.greedy import greedy
from quatorze.agents.le14.solver import write_swaps
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import clone, lowest, mix, scratch, without_lowest
from quatorze.envs.le14.rules import apply
from quatorze.envs.le14.state import DISCARD, PLAY, TRADING_TO, State
from quatorze.envs.runtime.policy import PolicyState

MELD_ALL = 0  # meld as much as possible, and discard the highest card that is left
MOST_SWAPS = 30  # so that a plan fits in a policy_state
_PLAN = 3 * MOST_SWAPS


@inline_kernel
def swaps_left(state: State) -> int:
    return min(MOST_SWAPS, int(state["max_swaps"]) - int(state["swaps"]))


@kernel
def table_key(state: State) -> int:
    key = 0
    for word in range(2):
        laid = state["laid"][word]
        while laid:
            combination, laid = 64 * word + lowest(laid), without_lowest(laid)
            key = mix(key, 16 * combination + state["table"][combination])
    return key


@kernel
def position_key(state: State) -> int:
    """A hash of all that a plan depends on, since somebody else may have moved in between."""
    key = mix(table_key(state), state["hand"][state["to_move"]])
    key = mix(key, state["turns"] * 128 + state["swaps"])
    key = mix(key, state["phase"] + 8 * state["pair"] if state["phase"] > PLAY else 0)
    return mix(key, state["source"] if state["phase"] == TRADING_TO else -2 - state["max_swaps"])


@kernel
def adopt(state: State, policy_state: PolicyState, work: Ints, ending: int) -> None:
    actions = scratch(_PLAN)
    written = write_swaps(work, ending >> 4, actions)
    for place in range(written):
        policy_state["plan"][place] = actions[place]
    policy_state["plan"][written] = -(ending & 15)
    policy_state["plan_at"], policy_state["planned_for"] = 0, position_key(state)


@kernel
def follow_plan(state: State, policy_state: PolicyState) -> int:
    action = int(policy_state["plan"][policy_state["plan_at"]])
    if action > 0:
        policy_state["plan_at"] += 1
    else:
        action = DISCARD - action if action else greedy(state, policy_state)
    after = clone(state)
    apply(after, action)
    policy_state["planned_for"] = position_key(after) if after["to_move"] == state["to_move"] else 0
    return action


@kernel
def end_turn_so(state: State, policy_state: PolicyState, work: Ints, ending: int) -> None:
    """Play a whole turn to this ending, in a state that is only imagined."""
    turns, actions = state["turns"], scratch(_PLAN)
    for place in range(write_swaps(work, ending >> 4, actions)):
        apply(state, actions[place])
    while state["turns"] == turns:
        apply(state, DISCARD + (ending & 15) if ending & 15 else greedy(state, policy_state))
