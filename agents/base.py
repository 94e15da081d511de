"""The base class by which an agent opts into more than `choose`, `act` and `new_game`."""

import inspect
from collections.abc import Callable
from typing import Any

from quatorze.agents.moves import choose_by_acting
from quatorze.agents.protocol import accepts, has_act
from quatorze.envs.core.game import View
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import WrongType, whole_number, yes_or_no
from quatorze.envs.runtime.player import Hooks
from quatorze.envs.runtime.policy import CompiledPolicy


class BaseAgent:
    """Subclass this for an agent with state. Define `choose` or `act`, and any of the rest.

    `act(observations, masks, games)` may take that third argument, a `Games`. It then learns which
    game each row belongs to and when one begins, and is asked for forced actions too.

    Attributes:
        history: The number of events at the end of each observation that `act` is given.
        remembers: The agent keeps what it learns from game to game. Duplicate deals would then
            show it hidden cards, so matches refuse it unless `duplicate=False`.
    """

    history: int = 0
    remembers: bool = False

    def choose(self, view: View) -> str:
        """Given what its seat knows, return one whole move. By default `act` builds it."""
        return choose_by_acting(self, view, hooks_of(self))

    def new_game(self, seed: int) -> None:
        """Called before each game of `choose`, and before each batch of games of `act`."""

    def end_game(self, view: View) -> None:
        """Shown the seat's last view of each game. A second argument is given the game's id."""

    def check(self, definition: GameSpec, rules: Rules) -> None:
        """Raise an InputError if the agent cannot play this game."""

    def compiled(self, definition: GameSpec) -> CompiledPolicy | None:
        """For this package's own agents: a policy that moves for them inside the kernel."""
        return None


def overrides(agent: BaseAgent, method: str) -> bool:
    return getattr(type(agent), method) is not getattr(BaseAgent, method)


def hooks_of(agent: object) -> Hooks:
    if not isinstance(agent, BaseAgent):
        return Hooks()
    act = getattr(agent, "act", None) if has_act(agent) else None
    if act is None and not overrides(agent, "choose"):
        name = type(agent).__name__
        raise WrongType(f"{name} needs choose(view) or act(observations, masks)")
    return Hooks(
        history=whole_number("an agent's history", agent.history, 0, 2**16),
        games=act is not None and _takes_games(act),
        end_game=overrides(agent, "end_game"),
        remembers=yes_or_no("remembers", agent.remembers),
    )


def _takes_games(act: Callable[..., Any]) -> bool:
    named = "games" in inspect.signature(act).parameters
    return accepts(act, 3) and (named or not accepts(act, 2))


def end_game(agent: Any, view: View, game_id: int) -> None:
    agent.end_game(*(view, game_id)[: 2 if accepts(agent.end_game, 2) else 1])
