"""A game played in its own words, and the view that each seat has of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.events import Event, Transition
from quatorze.envs.core.loops import NOTES
from quatorze.envs.core.registry import definition
from quatorze.envs.core.rng import check_seed, key_for
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY, copy_states, states_from_bytes
from quatorze.envs.io.errors import IllegalMove, InputError, whole_number
from quatorze.envs.jit.arrays import Record, Records


class _Step(NamedTuple):
    move: str  # empty for the opening position
    actions: tuple[int, ...]
    chance: str  # the deal or reshuffle that came with it, if any
    after: bytes


class Position:
    """What a Game and a View both tell. A view's scores are those that its seat knows."""

    def __init__(self, definition: GameSpec, rules: Rules, states: Records) -> None:
        self.definition = definition
        self.rules = rules
        self._states = states

    @property
    def _state(self) -> Record:
        return self._states[0]

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def over(self) -> bool:
        return bool(self._state["to_move"] == NOBODY)

    @property
    def winner(self) -> int | None:
        """The winning seat; None before the end, in a draw, and in a game cut short."""
        winner = int(self._state["winner"])
        return None if winner == NOBODY else winner

    @property
    def scores(self) -> list[int]:
        """By seat: total points in Piquet, cards left in Le 14."""
        return self.definition.scores(self._states)

    @property
    def _can_move(self) -> bool:
        return not self.over

    def legal_moves(self) -> list[str]:
        """Every legal whole move; none once the game is over, or for a seat that is not on turn."""
        spec = self.definition
        return spec.referee.legal_moves(self._states, spec.loops) if self._can_move else []


class View(Position, ABC):
    """What one seat knows. It is a snapshot, and hidden cards are erased from it."""

    def __init__(
        self,
        definition: GameSpec,
        rules: Rules,
        states: Records,
        seat: int,
        history: tuple[Event, ...] = (),
    ) -> None:
        super().__init__(definition, rules, definition.redacted(states, seat))
        self.seat = seat
        self._history = history

    def __str__(self) -> str:
        """The table as this seat sees it."""
        return str(self.definition.draw({self.seat: self}, None))

    @property
    @abstractmethod
    def hand(self) -> tuple[str, ...]: ...

    @abstractmethod
    def preview(self, move: str) -> Any:
        """What a legal move would do, so far as the seat can tell beforehand."""

    @property
    def on_turn(self) -> bool:
        return bool(self._state["to_move"] == self.seat)

    _can_move = on_turn

    def information_state(self) -> str:
        """The whole game as this seat has seen it, one event a line."""
        lines = (event.text for event in self._history)
        return "\n".join((f"{self.definition.title}, as player {self.seat}", *lines))

    def _events(self, kind: str) -> list[tuple[Any, ...]]:
        """The values of each event of this kind, oldest first."""
        return [event.values for event in self._history if event.kind == kind]

    def sample(self, seed: int | None = None) -> "Game":
        """A game to play on, in which the hidden cards are dealt afresh to fit this view."""
        states, key = copy_states(self._states), key_for(check_seed(seed), "sample")
        self.definition.loops.resample(states, self.seat, key, np.zeros(NOTES, np.int64))
        game = Game(self.definition, self.rules, states, recorded=False)
        # This seat remembers the whole game; the others know only the position.
        game._histories[self.seat] = 1, self._history
        return game

    def _checked(self, move: str) -> tuple[int, ...]:
        """The actions of a move, or IllegalMove."""
        if not self.on_turn:
            raise IllegalMove(f"player {self.seat} is not to move")
        actions = self.definition.notation.parse(move)
        if not self.definition.allows(self._states, actions):
            self.sample(0).play(move)  # it knows why not
        return actions

    def observation(self) -> NDArray[np.uint8]:
        return self.definition.look(self._states, self.seat)[0]

    def action_mask(self) -> NDArray[np.int8]:
        return self.definition.look(self._states, self.seat)[1]

    def _identity(self) -> tuple[Any, ...]:
        return self.name, self.seat, self._states.tobytes(), self._history

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<{self.definition.title} as player {self.seat} sees it: {' '.join(self.hand)}>"


class Game(Position):
    """The referee: it holds every card. Give agents `view()`, never the game."""

    def __init__(
        self, definition: GameSpec, rules: Rules, states: Records, recorded: bool = True
    ) -> None:
        super().__init__(definition, rules, states)
        self._recorded = recorded
        opening = definition.notation.spell_chance(states[0]) if recorded else ""
        self._steps = [_Step("", (), opening, states.tobytes())]
        # For each seat: how many steps have been narrated to it, and their events
        self._histories: dict[int, tuple[int, tuple[Event, ...]]] = {}

    @property
    def num_players(self) -> int:
        return self.rules.seats

    @property
    def to_move(self) -> int | None:
        return None if self.over else int(self._state["to_move"])

    @property
    def truncated(self) -> bool:
        """The game was cut short at its limit."""
        return bool(self._state["truncated"])

    @property
    def shuffles(self) -> int:
        """Deals and reshuffles so far."""
        return int(self._state["shuffles"])

    @property
    def margins(self) -> list[float]:
        """Each seat's lead, in points or cards. They add up to zero."""
        margin = self.definition.kernels.margin
        return [margin(self._state, seat) for seat in range(self.num_players)]

    def play(self, move: str) -> None:
        """Make one whole move, or raise IllegalMove and change nothing."""
        self._play_actions(self.definition.notation.parse(move))

    def _play_actions(self, actions: Sequence[int]) -> None:
        """As `play`, for the actions of one whole move."""
        notation = self.definition.notation
        after = self.definition.after(self._states, actions)
        dealt = after[0]["shuffles"] != self._state["shuffles"]
        chance = notation.spell_chance(after[0]) if dealt else ""
        self._steps.append(_Step(notation.spell(actions), tuple(actions), chance, after.tobytes()))
        self._states = after

    def stack(self, line: str) -> None:
        """Fix chance from a record: redo the deal just made, or set the reshuffle that is due."""
        states = copy_states(self._states)
        self.definition.notation.stack(states[0], line)
        last = self._steps[-1]
        if len(self._steps) == 1 or not self.definition.notation.CHANCE_COMES_FIRST:
            self.definition.kernels.deal(states[0])
            chance = self.definition.notation.spell_chance(states[0])
            self._steps[-1] = last._replace(chance=chance, after=states.tobytes())
            self._histories = {}
        self._states = states

    def view(self, seat: int | None = None) -> View:
        """All that a seat knows, and no more; by default the seat to move."""
        if seat is None and self.over:
            raise InputError("the game is over and nobody is to move: name a seat, as in view(0)")
        seat = self._state["to_move"] if seat is None else seat
        seat = whole_number("seat", seat, 0, self.num_players - 1)
        return self.definition.view(
            self.definition, self.rules, self._states, seat, self._history_of(seat)
        )

    def _history_of(self, seat: int) -> tuple[Event, ...]:
        narrated, history = self._histories.get(seat, (0, ()))
        events: list[Event] = []
        for step in range(narrated, len(self._steps)):
            events += self.definition.narrate(self.definition, self._transition(step), seat)
        self._histories[seat] = len(self._steps), (*history, *events)
        return self._histories[seat][1]

    def _transition(self, step: int) -> Transition:
        before = self._position(step - 1) if step else None
        move, actions, _, _ = self._steps[step]
        return Transition(before, move, actions, self._position(step))

    def _position(self, step: int) -> Records:
        return states_from_bytes(self._steps[step].after, self._states.dtype)

    def copy(self) -> Self:
        """An independent game that would go on exactly as this one."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _steps=self._steps.copy(), _histories=self._histories.copy())
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def record(self) -> dict[str, Any]:
        """The game so far, chance included, as `from_record` reads it."""
        if not self._recorded:
            raise InputError("a sampled game has no record: its hidden cards have no past")
        chance_first = self.definition.notation.CHANCE_COMES_FIRST
        pairs = ((s.chance, s.move) if chance_first else (s.move, s.chance) for s in self._steps)
        record: dict[str, Any] = {
            "game": self.name,
            "rules": self.rules.as_played(self._position(0)[0]).changed(),
            "moves": [line for pair in pairs for line in pair if line],
        }
        if self.over:
            record["result"] = {"scores": self.scores, "winner": self.winner}
        return record

    def __repr__(self) -> str:
        status = "over" if self.over else f"player {self.to_move} to move"
        return f"<{self.definition.title} after {len(self._steps) - 1} moves, {status}>"


def new_game(game: str, seed: int | None = None, **rules: Any) -> Game:
    """Deal a game of `piquet` or `le14`. The seed fixes all its chance."""
    return start_game(definition(game), definition(game).rules.parse(rules), seed)


def start_game(definition: GameSpec, rules: Rules, seed: int | None) -> Game:
    key = key_for(check_seed(seed), "game", definition.name)
    states = definition.new_states(rules)
    definition.loops.begin(states, key)
    return Game(definition, rules, states)
