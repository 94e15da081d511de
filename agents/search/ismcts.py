"""Information-set Monte Carlo tree search, written once for all games.

One tree serves all the deals that fit what the seat knows (Cowling, Powley and Whitehouse's
single-observer form). `ismcts_for` copies this module with a game's names in it.
"""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import Any

from quatorze.agents.builtin import AgentSpec, Parameter
from quatorze.agents.search.top_k import UNIT
from quatorze.envs.core.loops import NOTES
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Ints, Record
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, clone, count, scratch
from quatorze.envs.runtime.policy import PolicyState, random_word

game: Any = None
loops: Any = None
rollout: Any = None
State = Record
OWN = 0  # the place of this agent's parameters, after those of the rollout policy

_NODES = 8000  # a full tree stops growing, and goes on learning
_MOVE, _CHILD, _SIBLING, _VISITS, _OFFERED, _GAINED = range(6)
_WORDS, _SIZE = 6, 6 * _NODES
_HORIZON = 600  # actions of a rollout, after which the margin stands for the result


def ismcts_for(definition: GameSpec, policy: AgentSpec, iterations: int) -> AgentSpec:
    """The agent for one game, with this policy for its rollouts."""
    names = {"rollout": policy.kernel, "OWN": len(policy.parameters)}
    own = {
        "iterations": Parameter(iterations, 1, 10**7, "rollouts for each action chosen"),
        "exploration": Parameter(0.5, 0, 100, "the constant of the upper confidence bound"),
    }
    return replace(
        policy,
        kernel=definition.specialise(sys.modules[__name__], **names).ismcts,
        parameters={**policy.parameters, **own},
        slow=True,
        fixed=frozenset(policy.parameters),
    )


@inline_kernel
def advised(state: State, policy_state: PolicyState) -> int:
    """The rollout policy's action; at random where it is lost in a move that the tree began."""
    action = rollout(state, policy_state)
    return (
        action
        if loops.is_legal(state, action)
        else loops.random_action(state, random_word(policy_state))
    )


@kernel
def descend(state: State, policy_state: PolicyState, tree: Ints, node: int, free: int) -> int:
    """The child to visit: a new one, put at `free`, while this deal allows an untried action."""
    untried, left = clone(state), 0
    best, most, child = 0, -1.0, tree[node + _CHILD]
    while child:
        seat, action = tree[child + _MOVE] & 3, tree[child + _MOVE] >> 2
        if seat == state["to_move"] and loops.is_legal(state, action):
            untried["legal"][action >> 6] ^= bit(action & 63)
            tree[child + _OFFERED] += 1
            visits = tree[child + _VISITS]
            doubt = math.sqrt(math.log(tree[child + _OFFERED]) / visits)
            bound = (
                tree[child + _GAINED] / UNIT / visits + policy_state["parameters"][OWN + 1] * doubt
            )
            if bound > most:
                best, most = child, bound
        child = tree[child + _SIBLING]
    for word in untried["legal"]:
        left += count(word)
    if not left or free == _SIZE:
        return best
    action = advised(state, policy_state)
    if not loops.is_legal(untried, action):
        action = loops.random_action(untried, random_word(policy_state))
    tree[free : free + _WORDS] = 0
    tree[free + _MOVE], tree[free + _OFFERED] = action << 2 | int(state["to_move"]), 1
    tree[free + _SIBLING], tree[node + _CHILD] = tree[node + _CHILD], free
    return free


@inline_kernel
def gain(state: State, seat: int) -> int:
    """Mostly the result, and partly the margin, which still tells moves apart in a lost game."""
    margin = 0.5 + 0.5 * math.tanh(3 * game.margin(state, seat) / game.MARGIN_UNIT)
    result = margin if state["winner"] == NOBODY else 1.0 * (state["winner"] == seat)
    return int(UNIT * (result + margin) / 2)


@kernel
def ismcts(state: State, policy_state: PolicyState) -> int:
    seat, known, choices = int(state["to_move"]), clone(state), 0
    game.redact(known, seat)
    for word in known["legal"]:
        choices += count(word)
    if choices == 1:
        return loops.random_action(known, 0)
    tree, path, notes = scratch(_SIZE), scratch(_HORIZON), scratch(NOTES)
    tree[_CHILD] = notes[0] = 0
    free = _WORDS
    for _ in range(int(policy_state["parameters"][OWN])):
        world = clone(known)
        game.resample(world, seat, random_word(policy_state), notes)
        node = depth = 0
        in_tree = True
        for _ in range(_HORIZON):
            if world["to_move"] == NOBODY:
                break
            node = descend(world, policy_state, tree, node, free) if in_tree else 0
            in_tree = 0 < node < free
            if node:
                path[depth] = node
                depth += 1
                free += _WORDS * int(node == free)
            game.apply(world, tree[node + _MOVE] >> 2 if node else advised(world, policy_state))
        for node in path[:depth]:
            tree[node + _VISITS] += 1
            tree[node + _GAINED] += gain(world, tree[node + _MOVE] & 3)
    best = child = tree[_CHILD]
    while child:
        best = child if tree[child + _GAINED] > tree[best + _GAINED] else best
        child = tree[child + _SIBLING]
    return tree[best + _MOVE] >> 2
