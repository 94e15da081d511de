"""What an agent is. One method is enough, and nothing need be inherited.

An agent may also have `new_game(seed)`, to forget the last game and seed its own randomness.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.base import copy_states
from quatorze.envs.errors import IllegalMove, InputError
from quatorze.envs.view import View


class Agent(Protocol):
    def choose(self, view: View) -> str:
        """One whole move, as text."""


class BatchAgent(Protocol):
    def act(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> Any:
        """A legal action for each row."""


def build_move(view: View, next_action: Any) -> str:
    """The whole move made by asking `next_action(states)` as often as it takes."""
    if not view.on_turn:
        raise InputError(f"player {view.seat} is not to move, so there is nothing to choose")
    definition, states = view.definition, copy_states(view._states)
    actions: list[int] = []
    while True:
        actions.append(definition.check_action(next_action(states)))
        if not definition.is_legal(states, actions[-1]):
            raise IllegalMove(definition.outside_mask(actions[-1]))
        if definition.notation.is_whole(actions):
            return definition.notation.spell(actions)
        definition.loops.act(states, actions[-1])


def choose_by_acting(agent: BatchAgent, view: View) -> str:
    """`choose` for an agent that works on arrays."""

    def next_action(states: Any) -> Any:
        observation, mask = view.definition.look(states, view.seat)
        return agent.act(observation[None], mask[None].view(np.bool_))[0]

    return build_move(view, next_action)
