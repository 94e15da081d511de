"""The kernels of the raw batch, written once for all games.

`GameSpec.specialise` makes a copy in which `game`, `loops`, `State` and `States` are one game's.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import (
    ByteRows,
    Flags,
    Ints,
    MaskRows,
    Of,
    Record,
    Records,
    RewardRows,
    Rewards,
)
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import mix

game: Any = None
loops: Any = None
State = Record
States = Records

# Each environment has two random streams, for deals and for actions: each a key and a counter.
STREAMS = np.dtype([("deal_key", "i8"), ("games", "i8"), ("rng_key", "i8"), ("rng_draws", "i8")])
Stream = Annotated[Record, Of(STREAMS)]
Streams = Annotated[Records, Of(STREAMS, 1)]

_BLOCK = 256  # environments whose states stay in the processor's cache between two passes


@kernel
def random_actions(states: States, streams: Streams, actions: Ints) -> None:
    for env in range(len(states)):
        streams[env]["rng_draws"] += 1
        actions[env] = loops.random_action(
            states[env], mix(streams[env]["rng_key"], streams[env]["rng_draws"])
        )


@kernel
def next_game(state: State, stream: Stream) -> None:
    state["key"] = mix(stream["deal_key"], stream["games"])
    stream["games"] += 1
    game.start(state)


@kernel
def close_game(state: State, forfeit: bool, by_margin: bool, rewards: Rewards) -> None:
    offender = int(state["to_move"]) if forfeit else NOBODY
    for seat in range(len(rewards)):
        rewards[seat] = loops.reward(state, seat, by_margin, offender)


@kernel
def move_envs(
    states: States,
    streams: Streams,
    actions: Ints,
    by_margin: bool,
    rewards: RewardRows,
    terminated: Flags,
    truncated: Flags,
    illegal: Flags,
) -> int:
    forfeits = 0
    for env in range(len(states)):
        state = states[env]
        legal = loops.is_legal(state, actions[env])
        if legal:
            game.apply(state, actions[env])
        if not legal or state["to_move"] == NOBODY:
            close_game(state, not legal, by_margin, rewards[env])
            truncated[env] = state["truncated"] != 0
            terminated[env] = state["truncated"] == 0
            illegal[env] = not legal
            forfeits += int(not legal)
            next_game(state, streams[env])
    return forfeits


@kernel
def observe_envs(states: States, observations: ByteRows, masks: MaskRows, to_move: Ints) -> None:
    for env in range(len(states)):
        state = states[env]
        to_move[env] = state["to_move"]
        game.observe(state, state["to_move"] & 3, observations[env])
        game.write_mask(state, masks[env])


@kernel
def step_batch(
    states: States,
    streams: Streams,
    actions: Ints,
    resetting: bool,
    by_margin: bool,
    observations: ByteRows,
    masks: MaskRows,
    to_move: Ints,
    rewards: RewardRows,
    terminated: Flags,
    truncated: Flags,
    illegal: Flags,
) -> int:
    """One action in every game, or with `resetting` new games. Returns the number forfeited."""
    forfeits = 0
    rewards[:] = 0
    terminated[:] = False
    truncated[:] = False
    illegal[:] = False
    # Moving and observing are separate loops: each then fits in the registers, and the stores
    # of the observations do not wait on the branches of the rules.
    for a in range(0, len(states), _BLOCK):
        b = min(a + _BLOCK, len(states))
        if resetting:
            for env in range(a, b):
                next_game(states[env], streams[env])
        else:
            ends = rewards[a:b], terminated[a:b], truncated[a:b], illegal[a:b]
            forfeits += move_envs(states[a:b], streams[a:b], actions[a:b], by_margin, *ends)
        observe_envs(states[a:b], observations[a:b], masks[a:b], to_move[a:b])
    return forfeits


@kernel
def play_at_random(state: State, deal_key: int, rng_key: int, games: int) -> int:
    """Play whole games of random actions, one after another. Returns the number of actions."""
    decisions = 0
    for number in range(games):
        state["key"] = mix(deal_key, number)
        game.start(state)
        while state["to_move"] != NOBODY:
            game.apply(state, loops.random_action(state, mix(rng_key, decisions)))
            decisions += 1
    return decisions
