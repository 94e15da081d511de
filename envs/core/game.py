"""A game played with moves as text, and the view that each seat has of it."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.core.events import Event, Transition
from quatorze.envs.core.history import EVENT, EVENT_BYTES, MAX_EVENTS, OPENING, check_history
from quatorze.envs.core.loops import NOTES
from quatorze.envs.core.registry import ENTRY_POINTS, definition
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
    """The members that Game and View share."""

    def __init__(self, definition: GameSpec, rules: Rules, states: Records) -> None:
        self.definition = definition.plain
        self.rules = rules
        self._states = states

    @property
    def _state(self) -> Record:
        return self._states[0]

    @property
    def name(self) -> str:
        """The game's name: "piquet" or "le14"."""
        return self.definition.name

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return bool(self._state["to_move"] == NOBODY)

    @property
    def winner(self) -> int | None:
        """The winning seat; None before the end, in a draw, and in a game cut short."""
        winner = int(self._state["winner"])
        return None if winner == NOBODY else winner

    @property
    def scores(self) -> list[int]:
        """By seat: total points in Piquet, cards left in Le 14. A view has those its seat knows."""
        return self.definition.scores(self._states)

    @property
    def _can_move(self) -> bool:
        return not self.over

    def legal_moves(self) -> list[str]:
        """List the legal moves.

        Returns:
            Every legal whole move, as text. It is empty once the game is over, and in the view
            of a seat that is not on turn.
        """
        spec = self.definition
        return spec.referee.legal_moves(self._states, spec.loops) if self._can_move else []


class View(Position, ABC):
    """What one seat knows: a snapshot of a game, with the hidden cards erased.

    `Game.view` makes one. Two views are equal if their seat cannot tell the games apart.

    Attributes:
        seat: The seat whose view this is.
        rules: The game's options.
        definition: The game's spec.
    """

    def __init__(
        self,
        definition: GameSpec,
        rules: Rules,
        states: Records,
        seat: int,
        history: tuple[Event, ...] = (),
        encoded: bytes = b"",
    ) -> None:
        super().__init__(definition, rules, definition.redacted(states, seat))
        self.seat = seat
        self._history = history
        self._encoded = encoded  # the same events as the `history` field holds them

    def __str__(self) -> str:
        """The table as this seat sees it."""
        return str(self.definition.draw({self.seat: self}, None))

    @property
    @abstractmethod
    def hand(self) -> tuple[str, ...]:
        """The seat's cards, by name."""

    @abstractmethod
    def preview(self, move: str) -> Any:
        """Tell what a move would do, as far as the seat can know beforehand.

        Args:
            move: A whole move, as text.

        Returns:
            The game's own `Preview`.

        Raises:
            IllegalMove: The move is not legal, or the seat is not on turn.
        """

    @property
    def on_turn(self) -> bool:
        """Whether this seat is to move."""
        return bool(self._state["to_move"] == self.seat)

    _can_move = on_turn

    @property
    def has_moved(self) -> bool:
        """Whether this seat has made any move of this game."""
        moves = (event for event in self._history if event.kind in ("move", "play"))
        return any(event.values[0] == self.seat for event in moves)

    def information_state(self) -> str:
        """Describe the whole game as this seat has seen it.

        Returns:
            A heading, then one line for each event.
        """
        lines = (event.text for event in self._history)
        return "\n".join((f"{self.definition.title}, as player {self.seat}", *lines))

    def prompt(self) -> str:
        """Describe the position to a language model that has been given `quatorze.rules_text`.

        Returns:
            The table, recent events, and how to answer, in under 3,000 characters. Off turn and
            at the end it says that no move is due.
        """
        return self.definition.prompt(self)

    def _events(self, kind: str) -> list[tuple[Any, ...]]:
        """The values of each event of this kind, oldest first."""
        return [event.values for event in self._history if event.kind == kind]

    def sample(self, seed: int | None = None) -> "Game":
        """Determinize the view: resample the hidden cards to fit all that the seat knows.

        Args:
            seed: Fixes the hidden cards and all later chance. By default it is random.

        Returns:
            A game that can be played on. It has no record.
        """
        states, key = copy_states(self._states), key_for(check_seed(seed), "sample")
        self.definition.loops.resample(states, self.seat, key, np.zeros(NOTES, np.int64))
        game = Game(self.definition, self.rules, states, recorded=False)
        # This seat remembers the whole game; the others know only the position.
        game._histories[self.seat] = 1, self._history
        game._encodings[self.seat] = 1, self._encoded
        return game

    def sample_batch(self, num_envs: int, seed: int | None = None, **arguments: Any) -> Any:
        """Determinize the view many times over, as `sample` does once.

        Args:
            num_envs: The number of resampled worlds.
            seed: Fixes the hidden cards, all later chance and `random_actions`. By default it is
                random.
            **arguments: `history`, `reward`, `on_illegal`, `dtype` or `threads`, as for
                `make_batch`.

        Returns:
            A batch at this position, whose games do not restart. Its `current` is the first step.
        """
        return pkgutil.resolve_name(ENTRY_POINTS["batch"]).of_view(self, num_envs, seed, arguments)

    def _checked(self, move: str) -> tuple[int, ...]:
        """The actions of a move, or IllegalMove."""
        if not self.on_turn:
            raise IllegalMove(f"player {self.seat} is not to move")
        actions = self.definition.notation.parse(move)
        if not self.definition.allows(self._states, actions):
            self.sample(0).play(move)  # raises IllegalMove with the reason
        return actions

    def observation(self, history: int = 0) -> NDArray[np.uint8]:
        """Encode the view as the environments do.

        Args:
            history: The number of events to add at the end.

        Returns:
            A new flat array, laid out as `quatorze.definition(game, history).observation`.
        """
        observation = self.definition.look(self._states, self.seat)[0]
        if size := check_history(history) * EVENT_BYTES:
            events = np.frombuffer(self._encoded[:size].ljust(size, b"\0"), np.uint8)
            return np.concatenate([observation, events])
        return observation

    def action_mask(self) -> NDArray[np.int8]:
        """Encode the legal actions as the environments do.

        Returns:
            A new array with 1 for each legal action. It is all 0 if the seat is not on turn.
        """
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
    """A game with every card in it. Give agents `view()`, never the game.

    `new_game` and `from_record` make one.

    Attributes:
        rules: The game's options.
        definition: The game's spec.
    """

    def __init__(
        self, definition: GameSpec, rules: Rules, states: Records, recorded: bool = True
    ) -> None:
        super().__init__(definition, rules, states)
        self._recorded = recorded
        opening = definition.notation.spell_chance(states[0]) if recorded else ""
        self._steps = [_Step("", (), opening, states.tobytes())]
        # For each seat: the number of steps narrated so far, and their events
        self._histories: dict[int, tuple[int, tuple[Event, ...]]] = {}
        self._encodings: dict[int, tuple[int, bytes]] = {}  # the same, as bytes

    @property
    def num_players(self) -> int:
        """The number of seats."""
        return self.rules.seats

    @property
    def to_move(self) -> int | None:
        """The seat to move; None once the game is over."""
        return None if self.over else int(self._state["to_move"])

    @property
    def truncated(self) -> bool:
        """Whether the game was cut short at its limit of turns."""
        return bool(self._state["truncated"])

    @property
    def shuffles(self) -> int:
        """The number of deals and reshuffles so far."""
        return int(self._state["shuffles"])

    @property
    def margins(self) -> list[float]:
        """Each seat's lead, in points or cards. They add up to zero."""
        margin = self.definition.kernels.margin
        return [margin(self._state, seat) for seat in range(self.num_players)]

    def play(self, move: str) -> None:
        """Make one whole move.

        Args:
            move: The move as text, such as "play AS" or "meld 9 5".

        Raises:
            IllegalMove: The move is misspelt or against the rules. The game is unchanged.
        """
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
        """Set a chance outcome: replace the deal just made, or fix the reshuffle that is due.

        Args:
            line: A "deal" or "shuffle" line, as in a record.
        """
        states = copy_states(self._states)
        self.definition.notation.stack(states[0], line)
        last = self._steps[-1]
        if len(self._steps) == 1 or not self.definition.notation.CHANCE_COMES_FIRST:
            self.definition.kernels.deal(states[0])
            chance = self.definition.notation.spell_chance(states[0])
            self._steps[-1] = last._replace(chance=chance, after=states.tobytes())
            self._histories, self._encodings = {}, {}
        self._states = states

    def view(self, seat: int | None = None) -> View:
        """Take a snapshot of what one seat knows.

        Args:
            seat: By default, the seat to move.

        Returns:
            A `PiquetView` or a `Le14View`.
        """
        if seat is None and self.over:
            raise InputError("the game is over and nobody is to move: name a seat, as in view(0)")
        seat = self._state["to_move"] if seat is None else seat
        seat = whole_number("seat", seat, 0, self.num_players - 1)
        past = self._history_of(seat), self._encoding_of(seat)
        return self.definition.view(self.definition, self.rules, self._states, seat, *past)

    def _history_of(self, seat: int) -> tuple[Event, ...]:
        narrated, history = self._histories.get(seat, (0, ()))
        events: list[Event] = []
        for step in range(narrated, len(self._steps)):
            events += self.definition.narrate(self.definition, self._transition(step), seat)
        self._histories[seat] = len(self._steps), (*history, *events)
        return self._histories[seat][1]

    def _encoding_of(self, seat: int) -> bytes:
        """All of the seat's events as the `history` field holds them, newest first."""
        done, encoded = self._encodings.get(seat, (0, b""))
        loops, seen = self.definition.loops, np.empty(MAX_EVENTS, np.int64)
        for step in range(done, len(self._steps)):
            before, after = self._position(max(step - 1, 0)), self._position(step)
            *leading, last = self._steps[step].actions or (OPENING,)
            for action in leading:
                loops.act.unchecked(before, action)
            number = loops.events_seen.unchecked(before, last, after, seat, seen)
            encoded = seen[:number][::-1].astype(EVENT).tobytes() + encoded
        self._encodings[seat] = len(self._steps), encoded
        return encoded

    def _transition(self, step: int) -> Transition:
        before = self._position(step - 1) if step else None
        move, actions, _, _ = self._steps[step]
        return Transition(before, move, actions, self._position(step))

    def _position(self, step: int) -> Records:
        return states_from_bytes(self._steps[step].after, self._states.dtype)

    def copy(self) -> Self:
        """Copy the game.

        Returns:
            An independent game with the same cards and the same chance to come.
        """
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), _steps=self._steps.copy())
        clone._histories, clone._encodings = self._histories.copy(), self._encodings.copy()
        return clone

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def record(self) -> dict[str, Any]:
        """Write out the game so far, deals and reshuffles included.

        Returns:
            A dict for `from_record` or JSON, with "game", "rules", "moves" and, once the game
            is over, "result".

        Raises:
            InputError: The game came from `View.sample`.
        """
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
    """Deal a new game.

    Args:
        game: "piquet" or "le14".
        seed: Fixes every deal and reshuffle. By default it is random.
        **rules: The game's options, such as `variant="rubicon"` or `num_players=3`.

    Returns:
        The game, before its first move.
    """
    spec = definition(game)
    return start_game(spec, spec.rules.parse(rules), seed)


def start_game(definition: GameSpec, rules: Rules, seed: int | None) -> Game:
    """As `new_game`, for a spec and rules that are already checked."""
    key = key_for(check_seed(seed), "game", definition.name)
    states = definition.new_states(rules)
    definition.loops.begin(states, key)
    return Game(definition, rules, states)
