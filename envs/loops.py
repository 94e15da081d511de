"""The compiled loops over one game or many, written once for all games.

`Definition.loops` is a copy of this module in which `game`, `State` and `States` are that game's.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from quatorze.envs.arrays import (
    ByteRows,
    Bytes,
    Flags,
    Floats,
    Ints,
    Mask,
    MaskRows,
    Of,
    Record,
    Records,
    RewardRows,
    Rewards,
)
from quatorze.envs.base import NOBODY
from quatorze.envs.bits import nth_bit
from quatorze.envs.compiler import inline_kernel, kernel
from quatorze.envs.policy import Mind, Minds, random_word
from quatorze.envs.primitives import below, call_policy, count, mix

game: Any = None
State = Record
States = Records

LANE = np.dtype([("deals", "i8"), ("games", "i8"), ("luck", "i8"), ("rolls", "i8")])
Lane = Annotated[Record, Of(LANE)]
Lanes = Annotated[Records, Of(LANE, 1)]

ILLEGAL = -2
_BLOCK = 256  # lanes whose states stay in the cache between two passes
FORFEIT_MARGIN = 10.0  # far beyond an ordinary loss, so that a forfeit never pays


@inline_kernel
def is_legal(state: State, action: int) -> bool:
    return 0 <= action < game.ACTIONS and state["legal"][action >> 6] >> (action & 63) & 1 != 0


@inline_kernel
def random_action(state: State, word: int) -> int:
    """One of the legal actions, evenly, by this random word."""
    legal = state["legal"]
    choices = 0
    for place in range(len(legal)):
        choices += count(legal[place])
    chosen = below(word, choices)
    passed = before = running = 0
    for place in range(len(legal) - 1):
        running += count(legal[place])
        passed += int(chosen >= running)
        before = running if chosen >= running else before
    return 64 * passed + nth_bit(legal[passed & 7], chosen - before)


@kernel
def random_policy(state: State, mind: Mind) -> int:
    return random_action(state, random_word(mind))


# Python hands a kernel an array of one state many times faster than it hands it the record.


@kernel
def begin(states: States, key: int) -> int:
    """Start the game of this key. Returns the seat to move."""
    states[0]["key"] = key
    game.start(states[0])
    return int(states[0]["to_move"])


@kernel
def act(states: States, action: int) -> int:
    """Take the action if it is legal. Returns the seat to move next, or ILLEGAL."""
    if not is_legal(states[0], action):
        return ILLEGAL
    game.apply(states[0], action)
    return int(states[0]["to_move"])


@inline_kernel
def show(state: State, seat: int, observation: Bytes, mask: Mask) -> None:
    game.observe(state, seat, observation)
    if state["to_move"] == seat:
        game.write_mask(state, mask)
    else:
        mask[:] = 0


@kernel
def look(states: States, seat: int, observation: Bytes, mask: Mask) -> None:
    show(states[0], seat, observation, mask)


@kernel
def reveal(states: States, seat: int, hidden: Bytes) -> None:
    game.reveal(states[0], seat, hidden)


@kernel
def forget(states: States, seat: int) -> None:
    game.forget(states[0], seat)


@kernel
def score(states: States, seat: int) -> int:
    return game.score(states[0], seat)


@kernel
def decide(states: States, minds: Minds) -> int:
    return call_policy(minds[0]["policy"], states[0], minds[0])


@kernel
def reward(state: State, seat: int, by_margin: bool, offender: int) -> float:
    """What the finished game pays the seat. `offender` forfeited it, unless he is NOBODY."""
    share = 1.0 / (int(state["players"]) - 1)
    if offender != NOBODY:
        return (FORFEIT_MARGIN if by_margin else 1.0) * (-1.0 if seat == offender else share)
    if state["truncated"]:
        return 0.0
    if by_margin:
        return game.margin(state, seat) / game.MARGIN_UNIT
    return 0.0 if state["winner"] == NOBODY else 1.0 if state["winner"] == seat else -share


@kernel
def pay(states: States, by_margin: bool, offender: int, rewards: Floats) -> bool:
    """Close a game that has ended or is forfeit. Returns whether it was cut short."""
    for seat in range(len(rewards)):
        rewards[seat] = reward(states[0], seat, by_margin, offender)
    states[0]["to_move"] = NOBODY
    return states[0]["truncated"] != 0


@kernel
def first_refused(states: States, actions: Ints, must_be_legal: bool) -> int:
    """The first lane whose action is out of range or, if asked, illegal; else -1."""
    strays = 0
    for lane in range(len(actions)):  # without an early exit this is a few vector instructions
        strays |= actions[lane] | game.ACTIONS - 1 - actions[lane]
    for lane in range(len(states) if must_be_legal or strays < 0 else 0):
        action = actions[lane]
        if not (is_legal(states[lane], action) if must_be_legal else 0 <= action < game.ACTIONS):
            return lane
    return -1


@kernel
def random_actions(states: States, lanes: Lanes, actions: Ints) -> None:
    for lane in range(len(states)):
        lanes[lane]["rolls"] += 1
        actions[lane] = random_action(states[lane], mix(lanes[lane]["luck"], lanes[lane]["rolls"]))


@kernel
def next_game(state: State, lane: Lane) -> None:
    state["key"] = mix(lane["deals"], lane["games"])
    lane["games"] += 1
    game.start(state)


@kernel
def close_game(state: State, forfeit: bool, by_margin: bool, rewards: Rewards) -> None:
    offender = int(state["to_move"]) if forfeit else NOBODY
    for seat in range(len(rewards)):
        rewards[seat] = reward(state, seat, by_margin, offender)


@kernel
def move_lanes(
    states: States,
    lanes: Lanes,
    actions: Ints,
    by_margin: bool,
    rewards: RewardRows,
    terminated: Flags,
    truncated: Flags,
    illegal: Flags,
) -> int:
    forfeits = 0
    for lane in range(len(states)):
        state = states[lane]
        legal = is_legal(state, actions[lane])
        if legal:
            game.apply(state, actions[lane])
        if not legal or state["to_move"] == NOBODY:
            close_game(state, not legal, by_margin, rewards[lane])
            truncated[lane] = state["truncated"] != 0
            terminated[lane] = state["truncated"] == 0
            illegal[lane] = not legal
            forfeits += int(not legal)
            next_game(state, lanes[lane])
    return forfeits


@kernel
def show_lanes(states: States, observations: ByteRows, masks: MaskRows, to_move: Ints) -> None:
    for lane in range(len(states)):
        state = states[lane]
        to_move[lane] = state["to_move"]
        game.observe(state, state["to_move"] & 3, observations[lane])
        game.write_mask(state, masks[lane])


@kernel
def step_batch(
    states: States,
    lanes: Lanes,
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
    """One action in every lane, or with `resetting` a new game in each. Returns the forfeits."""
    forfeits = 0
    rewards[:] = 0
    terminated[:] = False
    truncated[:] = False
    illegal[:] = False
    # Two small loops keep their values in registers, and the stores clear of the rules' branches.
    for a in range(0, len(states), _BLOCK):
        b = min(a + _BLOCK, len(states))
        if resetting:
            for lane in range(a, b):
                next_game(states[lane], lanes[lane])
        else:
            ends = rewards[a:b], terminated[a:b], truncated[a:b], illegal[a:b]
            forfeits += move_lanes(states[a:b], lanes[a:b], actions[a:b], by_margin, *ends)
        show_lanes(states[a:b], observations[a:b], masks[a:b], to_move[a:b])
    return forfeits


@kernel
def play_at_random(state: State, deals: int, luck: int, games: int) -> int:
    """Play whole games of random actions, one after another. Returns the number of actions."""
    decisions = 0
    for number in range(games):
        state["key"] = mix(deals, number)
        game.start(state)
        while state["to_move"] != NOBODY:
            game.apply(state, random_action(state, mix(luck, decisions)))
            decisions += 1
    return decisions
