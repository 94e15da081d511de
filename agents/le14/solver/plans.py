"""A plan for a turn: the swaps that reach one of the solver's positions, then melds or a discard.

An ending names a plan as `position << 4 | rank`. The rank is discarded with no meld, unless it is
MELD_ALL.
"""

from quatorze.agents.le14.greedy import greedy
from quatorze.agents.le14.queries import list_combinations
from quatorze.agents.le14.solver.positions import prepare, words_for, write_swaps
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import clone, mix, scratch
from quatorze.envs.le14.rules import apply
from quatorze.envs.le14.state import COMBINATIONS, DISCARD, PLAY, TRADING_TO, State
from quatorze.envs.runtime.policy import PolicyState

MELD_ALL = 0  # meld as much as possible, and discard the highest card that is left
MAX_PLANNED_SWAPS = 30  # so that a plan fits in `policy_state["plan"]`
_PLAN = 3 * MAX_PLANNED_SWAPS
QUICK_BUDGET = 48  # positions that the solver visits for a hypothetical turn
QUICK_WORDS = words_for(QUICK_BUDGET)


@inline_kernel
def swaps_left(state: State) -> int:
    return min(MAX_PLANNED_SWAPS, int(state["max_swaps"]) - int(state["swaps"]))


@inline_kernel
def prepare_quick(work: Ints, state: State) -> None:
    """Set up the solver for a hypothetical turn on this state's table."""
    prepare(work, state, QUICK_BUDGET, swaps_left(state), False)


@kernel
def table_key(state: State) -> int:
    key, laid = 0, scratch(COMBINATIONS)
    for combination in laid[: list_combinations(state["laid"][0], state["laid"][1], laid)]:
        key = mix(key, 16 * combination + int(state["table"][combination]))
    return key


@kernel
def position_key(state: State) -> int:
    """A hash of all that a plan depends on. It shows whether a stored plan still applies."""
    key = mix(table_key(state), state["hand"][state["to_move"]])
    key = mix(key, int(state["turns"]) * 128 + int(state["swaps"]))
    key = mix(key, int(state["phase"]) + 8 * int(state["pair"]) if state["phase"] > PLAY else 0)
    return mix(key, state["source"] if state["phase"] == TRADING_TO else -2 - state["max_swaps"])


@kernel
def store_plan(state: State, policy_state: PolicyState, work: Ints, ending: int) -> None:
    """Store the ending's actions in the policy state, with minus its rank to mark the end."""
    actions = scratch(_PLAN)
    written = write_swaps(work, ending >> 4, actions)
    for place in range(written):
        policy_state["plan"][place] = actions[place]
    policy_state["plan"][written] = -(ending & 15)
    policy_state["plan_at"], policy_state["planned_for"] = 0, position_key(state)


@kernel
def follow_plan(state: State, policy_state: PolicyState) -> int:
    """The stored plan's next action."""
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
def play_ending(state: State, policy_state: PolicyState, work: Ints, ending: int) -> None:
    """Play the rest of the turn to this ending. It changes `state`, so pass a copy."""
    turns, actions = state["turns"], scratch(_PLAN)
    for place in range(write_swaps(work, ending >> 4, actions)):
        apply(state, actions[place])
    while state["turns"] == turns:
        apply(state, DISCARD + (ending & 15) if ending & 15 else greedy(state, policy_state))
