"""What an agent is. One method is enough, and nothing need be inherited.

An agent may also have `new_game(seed)`, to forget the last game and seed its own randomness.
"""

import inspect
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.game import Game, View
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import copy_states
from quatorze.envs.io.errors import IllegalMove, InputError, WrongType, quoted
from quatorze.envs.runtime.policy import CompiledPolicy


class Agent(Protocol):
    """An agent that plays one game at a time, in the game's own words."""

    def choose(self, view: View) -> str:
        """Given what its seat knows, return one whole move as text."""


class BatchAgent(Protocol):
    """An agent that plays many games at once, on arrays."""

    def act(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> Any:
        """Given a row of each array for each game, return a legal action for each row."""


class BaseAgent:
    """The base of our own agents. Only its subclasses are asked for these hooks."""

    def check(self, definition: GameSpec, rules: Rules) -> None:
        """Raise an InputError if the agent cannot play this game."""

    def compiled(self, definition: GameSpec) -> CompiledPolicy | None:
        """A policy that moves for the agent inside the kernel, if it has one."""
        return None


def has_choose(agent: object) -> bool:
    return callable(getattr(agent, "choose", None))


def has_new_game(agent: object) -> bool:
    return callable(getattr(agent, "new_game", None))


def has_act(agent: object) -> bool:
    """Beside `choose`, `act` must take observations and masks: it may be an activation function."""
    act = getattr(agent, "act", None)
    if not (callable(act) and has_choose(agent)):
        return callable(act)
    if inspect.ismethod(act) and act.__self__ is agent:
        return _accepts(act, 2)
    return _accepts(act, 2) and not _accepts(act, 1)


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return True


def check_view(view: object) -> None:
    if not isinstance(view, View):
        hint = ": give it game.view()" if isinstance(view, Game) else ""
        raise WrongType(f"an agent chooses from a view, not from {quoted(view)}{hint}")


def build_move(view: View, next_action: Any) -> str:
    """The whole move made by asking `next_action(states)` as often as it takes."""
    check_view(view)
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


class WithChoose:
    """Gives `choose` to an agent that has only `act`."""

    def __init__(self, agent: BatchAgent) -> None:
        self.agent = agent

    def choose(self, view: View) -> str:
        return choose_by_acting(self.agent, view)

    def __getattr__(self, name: str) -> Any:
        if name == "agent" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.agent, name)
