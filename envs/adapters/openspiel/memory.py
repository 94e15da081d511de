"""What the seats learn from each move: events as bytes, and the `Game` that gives views."""

from dataclasses import dataclass

import numpy as np

from quatorze.envs.core.game import Game, View
from quatorze.envs.core.history import EVENT, MAX_EVENTS, MAX_HISTORY
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.jit.arrays import Records


@dataclass(slots=True, eq=False)
class Step:
    """One whole move, or the opening position. Its `game` is made only if a view is wanted."""

    actions: tuple[int, ...]
    after: Records
    chance: bool = False  # cards came with it, so `after` does not follow from its actions
    game: Game | None = None


def game_after(spec: GameSpec, rules: Rules, steps: tuple[Step, ...]) -> Game:
    """The game at the last step, played on from the latest that has one. Do not change it."""
    done = next((place for place in reversed(range(len(steps))) if steps[place].game), 0)
    game = steps[done].game or Game(spec, rules, steps[0].after, recorded=False)
    game = game.copy() if steps[done + 1 :] else game
    for step in steps[done + 1 :]:
        game._move_to(step.after)
        game._log.add(step.actions, step.after)
        if step.chance:
            game._log.stack(step.after, redealt=True)
    steps[-1].game = game
    return game


def events_of(spec: GameSpec, before: Records, action: int, after: Records, seat: int) -> bytes:
    """The seat's events of one action, or of the OPENING, oldest first."""
    seen = np.empty(MAX_EVENTS, np.int64)
    number = spec.loops.events_seen.unchecked(before, action, after, seat, seen)
    return seen[:number].astype(EVENT).tobytes()


def events_in(view: View) -> bytes:
    """All the events of a view, oldest first."""
    events = view.observation(MAX_HISTORY)[view.definition.observation.size :].view(EVENT)
    return events[: np.count_nonzero(events)][::-1].tobytes()
