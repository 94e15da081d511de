"""Single-observer information set Monte Carlo tree search, for any game.

Each iteration samples the hidden cards afresh, and all samples share one tree. See Cowling, Powley
and Whitehouse, "Information Set Monte Carlo Tree Search" (2012).
"""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import Any

from quatorze.agents.builtin import AgentSpec, Parameter, slots_of
from quatorze.agents.search.top_k import UNIT
from quatorze.envs.core.loops import NOTES
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Ints, Record
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.heap import allocate, release
from quatorze.envs.jit.primitives import bit, clone, count, scratch
from quatorze.envs.runtime.policy import PolicyState, random_word

# Set for each game by `ismcts_for`
game: Any = None
loops: Any = None
rollout: Any = None
SLOT: Any = None
State = Record

_NODES = 8000  # a full tree stops growing, but its statistics are still updated
# The words of a node. Its move is `action << 2 | seat`; _AVAILABLE counts the visits to its parent
# in which that move was legal.
_MOVE, _CHILD, _SIBLING, _VISITS, _AVAILABLE, _REWARD, _WORDS = range(7)
_SIZE = _WORDS * _NODES
_HORIZON = 600  # actions, after which a simulation stops and is scored by its margin


def ismcts_for(definition: GameSpec, policy: AgentSpec, iterations: int) -> AgentSpec:
    """The agent for one game, with `policy` for its rollouts and `iterations` as its default."""
    # The rollout policy's parameters come first, in the slots where its kernel reads them.
    parameters = {
        **policy.parameters,
        "iterations": Parameter(iterations, 1, 10**7, "rollouts for each action chosen"),
        "exploration": Parameter(0.5, 0, 100, "the constant of the upper confidence bound"),
    }
    names = {"rollout": policy.kernel, "SLOT": slots_of(parameters)}
    return replace(
        policy,
        kernel=definition.specialise(sys.modules[__name__], **names).ismcts,
        parameters=parameters,
        slow=True,
        fixed=frozenset(policy.parameters),
    )


@inline_kernel
def count_legal(state: State) -> int:
    actions = 0
    for word in state["legal"]:
        actions += count(word)
    return actions


@inline_kernel
def rollout_action(state: State, policy_state: PolicyState) -> int:
    """The rollout policy's action, or a random one if it cannot finish a move the tree began."""
    action = rollout(state, policy_state)
    if loops.is_legal(state, action):
        return action
    return loops.random_action(state, random_word(policy_state))


@kernel
def select_or_expand(
    state: State, policy_state: PolicyState, tree: Ints, node: int, free: int
) -> int:
    """Add a child at `free` for an untried legal action, or else pick the best by UCB1.

    Returns that child, or 0 if the tree is full and no child is legal.
    """
    untried, exploration = clone(state), policy_state["parameters"][SLOT.exploration]
    best, best_bound, child = 0, -1.0, tree[node + _CHILD]
    while child:
        seat, action = tree[child + _MOVE] & 3, tree[child + _MOVE] >> 2
        if seat == state["to_move"] and loops.is_legal(state, action):
            untried["legal"][action >> 6] ^= bit(action & 63)
            tree[child + _AVAILABLE] += 1
            visits = tree[child + _VISITS]
            uncertainty = math.sqrt(math.log(tree[child + _AVAILABLE]) / visits)
            bound = tree[child + _REWARD] / UNIT / visits + exploration * uncertainty
            if bound > best_bound:
                best, best_bound = child, bound
        child = tree[child + _SIBLING]
    if not count_legal(untried) or free == _SIZE:
        return best
    action = rollout_action(state, policy_state)
    if not loops.is_legal(untried, action):
        action = loops.random_action(untried, random_word(policy_state))
    tree[free : free + _WORDS] = 0
    tree[free + _MOVE], tree[free + _AVAILABLE] = action << 2 | int(state["to_move"]), 1
    tree[free + _SIBLING], tree[node + _CHILD] = tree[node + _CHILD], free
    return free


@inline_kernel
def reward(state: State, seat: int) -> int:
    """Half the result and half the margin, which tells moves apart even in a lost game."""
    margin = 0.5 + 0.5 * math.tanh(3 * game.margin(state, seat) / game.MARGIN_UNIT)
    result = margin if state["winner"] == NOBODY else 1.0 * (state["winner"] == seat)
    return int(UNIT * (result + margin) / 2)


@kernel
def ismcts(state: State, policy_state: PolicyState) -> int:
    seat, redacted = int(state["to_move"]), clone(state)
    game.redact(redacted, seat)
    if count_legal(redacted) == 1:
        return loops.random_action(redacted, 0)
    tree, path, notes = allocate(_SIZE), scratch(_HORIZON), scratch(NOTES)
    tree[_CHILD] = notes[0] = 0
    free = _WORDS
    for _ in range(int(policy_state["parameters"][SLOT.iterations])):
        world = clone(redacted)
        game.resample(world, seat, random_word(policy_state), notes)
        node = depth = 0
        in_tree = True
        for _ in range(_HORIZON):
            if world["to_move"] == NOBODY:
                break
            node = select_or_expand(world, policy_state, tree, node, free) if in_tree else 0
            in_tree = 0 < node < free
            if node:
                path[depth] = node
                depth += 1
                free += _WORDS * int(node == free)
            action = tree[node + _MOVE] >> 2 if node else rollout_action(world, policy_state)
            game.apply(world, action)
        for node in path[:depth]:
            tree[node + _VISITS] += 1
            tree[node + _REWARD] += reward(world, tree[node + _MOVE] & 3)
    best = child = tree[_CHILD]
    while child:
        best = child if tree[child + _REWARD] > tree[best + _REWARD] else best
        child = tree[child + _SIBLING]
    action = tree[best + _MOVE] >> 2
    release(tree)
    return action
