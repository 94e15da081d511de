"""Any players' games as rows of arrays, one for each action."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs import recorder_loops
from quatorze.envs.base import NOBODY
from quatorze.envs.chance import key_for
from quatorze.envs.definition import Definition
from quatorze.envs.errors import IllegalMove
from quatorze.envs.room import Room, moves_in_text, policy_of
from quatorze.envs.settings import Settings

COLUMNS = {
    "observations": "u1",
    "masks": "?",
    "actions": "<i2",
    "seats": "i1",
    "agents": "i1",
    "returns": "<f4",
    "games": "<i8",
    "truncated": "?",
}
Rows = dict[str, NDArray[Any]]
# Games played at once. It is fixed, as a network's output changes slightly with the batch's size.
_LANES, _SLOW_LANES = 256, 2
_ROWS = 8192


@cache
def _loops(definition: Definition) -> Any:
    return definition.specialise(recorder_loops, loops=definition.loops)


def record(
    settings: Settings, players: Sequence[Any], games: int, seed: int
) -> Iterator[tuple[int, Iterator[Rows]]]:
    """A few games at a time: how many are then done, and their rows in pieces of bounded size.

    A player who cannot play is refused at once; the games are played as they are asked for.
    """
    definition, rules = settings.definition, settings.rules
    policies = [policy_of(player, definition, rules) for player in players]
    in_text = any(moves_in_text(player, definition, rules) for player in players)
    lanes = 1 if in_text else _SLOW_LANES if any(p and p.slow for p in policies) else _LANES

    def play(first: int) -> tuple[int, Iterator[Rows]]:
        numbers = np.arange(first, min(first + lanes, games))
        room = Room(definition, rules, players, len(numbers), transcribe=True)
        # Deals of their own: a policy that learns from these is never scored on them.
        room.tables["deals"] = key_for(seed, "dataset", definition.name)
        room.tables["luck"] = key_for(seed, "dataset", definition.name, "players")
        room.tables["games"], room.tables["rotation"] = numbers, numbers % rules.seats
        room.begin(room.all)
        if (room.tables["offender"] != NOBODY).any():
            raise IllegalMove("a compiled agent took an action outside the mask")
        taken = [_spoken(room)] if in_text else [room._logs[n].actions for n in room.all.tolist()]
        return first + len(numbers), _rows(room, numbers, taken, settings.by_margin)

    return map(play, range(0, games, lanes))


def _spoken(room: Room) -> list[int]:
    """Giving a player its views has turned the actions into moves."""
    moves = (event.move for event in room.game(0)._events[1:])
    return [action for move in moves for action in room.definition.to_actions(move)]


def _rows(
    room: Room, numbers: NDArray[np.int64], taken: list[list[int]], by_margin: bool
) -> Iterator[Rows]:
    definition, loops = room.definition, _loops(room.definition)
    truncated = room.states["truncated"] != 0
    rewards = np.empty((len(taken), room.rules.seats), np.float32)
    loops.pay_and_rewind(room.states, by_margin, rewards)
    all_lanes = np.repeat(room.all, [len(actions) for actions in taken])
    all_actions = np.fromiter(chain.from_iterable(taken), np.int64, len(all_lanes))
    for start in range(0, len(all_lanes), _ROWS):
        lanes, actions = all_lanes[start : start + _ROWS], all_actions[start : start + _ROWS]
        observations = np.empty((len(lanes), definition.observation.size), np.uint8)
        masks = np.empty((len(lanes), definition.num_actions), np.int8)
        seats = np.empty(len(lanes), np.int64)
        loops.retrace(room.states, lanes, actions, observations, masks, seats)
        rows = {
            "observations": observations,
            "masks": masks.view(np.bool_),
            "actions": actions,
            "seats": seats,
            "agents": (seats - numbers[lanes]) % room.rules.seats,
            "returns": rewards[lanes, seats],
            "games": numbers[lanes],
            "truncated": truncated[lanes],
        }
        yield {name: rows[name].astype(dtype, copy=False) for name, dtype in COLUMNS.items()}
