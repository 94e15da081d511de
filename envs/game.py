"""One game, played in its own words."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from quatorze.envs.arrays import Record, Records
from quatorze.envs.base import NOBODY, Rules, copy_states, states_from_bytes
from quatorze.envs.chance import check_seed, key_for
from quatorze.envs.definition import Definition
from quatorze.envs.errors import InputError, whole_number
from quatorze.envs.games import definition
from quatorze.envs.view import View


class _Event(NamedTuple):
    move: str  # empty for the opening position
    chance: str  # the deal or reshuffle that came with it, if any
    after: bytes


class Game:
    """The referee: it holds every card. Give agents `view()`, never the game."""

    def __init__(
        self, definition: Definition, rules: Rules, states: Records, recorded: bool = True
    ) -> None:
        self.definition = definition
        self.rules = rules
        self._states = states
        self._recorded = recorded
        opening = definition.notation.spell_chance(states[0]) if recorded else ""
        self._events = [_Event("", opening, states.tobytes())]
        # For each seat: how many events it has been told of, and in what words
        self._told: dict[int, tuple[int, tuple[str, ...]]] = {}

    @property
    def _state(self) -> Record:
        return self._states[0]

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def num_players(self) -> int:
        return self.rules.seats

    @property
    def to_move(self) -> int | None:
        return None if self.over else int(self._state["to_move"])

    @property
    def over(self) -> bool:
        return bool(self._state["to_move"] == NOBODY)

    @property
    def truncated(self) -> bool:
        """The game was cut short at its limit."""
        return bool(self._state["truncated"])

    @property
    def winner(self) -> int | None:
        winner = int(self._state["winner"])
        return None if winner == NOBODY else winner

    @property
    def shuffles(self) -> int:
        """Deals and reshuffles so far."""
        return int(self._state["shuffles"])

    @property
    def scores(self) -> list[int]:
        return self.definition.scores(self._states)

    @property
    def margins(self) -> list[float]:
        """Each seat's lead, in points or cards. They add up to zero."""
        margin = self.definition.kernels.margin
        return [margin(self._state, seat) for seat in range(self.num_players)]

    def legal_moves(self) -> list[str]:
        if self.over:
            return []
        return self.definition.referee.legal_moves(self._states, self.definition.loops)

    def play(self, move: str) -> None:
        """Make one whole move, or raise IllegalMove and change nothing."""
        self._play_actions(self.definition.notation.parse(move))

    def _play_actions(self, actions: Sequence[int]) -> None:
        """As `play`, for the actions of one whole move."""
        notation = self.definition.notation
        after = self.definition.after(self._states, actions)
        dealt = after[0]["shuffles"] != self._state["shuffles"]
        chance = notation.spell_chance(after[0]) if dealt else ""
        self._events.append(_Event(notation.spell(actions), chance, after.tobytes()))
        self._states = after

    def stack(self, line: str) -> None:
        """Fix chance from a record: redo the deal just made, or set the reshuffle that is due."""
        states = copy_states(self._states)
        self.definition.notation.stack(states[0], line)
        last = self._events[-1]
        if len(self._events) == 1 or not self.definition.notation.CHANCE_COMES_FIRST:
            self.definition.kernels.deal(states[0])
            chance = self.definition.notation.spell_chance(states[0])
            self._events[-1] = _Event(last.move, chance, states.tobytes())
            self._told = {}
        self._states = states

    def view(self, seat: int | None = None) -> View:
        """All that a seat knows, and no more; by default the seat to move."""
        if seat is None and self.over:
            raise InputError("the game is over and nobody is to move: name a seat, as in view(0)")
        seat = self._state["to_move"] if seat is None else seat
        seat = whole_number("seat", seat, 0, self.num_players - 1)
        return self.definition.view(
            self.definition, self.rules, self._states, seat, self._tell(seat)
        )

    def _tell(self, seat: int) -> tuple[str, ...]:
        told, history = self._told.get(seat, (0, ()))
        news: list[str] = []
        for number in range(told, len(self._events)):
            before = self._position(number - 1) if number else None
            move = self._events[number].move
            after = self._position(number)
            news += self.definition.view.narrate(self.definition, before, move, after, seat)
        self._told[seat] = len(self._events), (*history, *news)
        return self._told[seat][1]

    def _position(self, event: int) -> Records:
        return states_from_bytes(self._events[event].after, self._states.dtype)

    def copy(self) -> Self:
        """An independent game that would go on exactly as this one."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _events=self._events.copy(), _told=self._told.copy())
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def record(self) -> dict[str, Any]:
        """The game so far, chance included, as `from_record` reads it."""
        if not self._recorded:
            raise InputError("a sampled game has no record: its hidden cards have no past")
        order = -1 if self.definition.notation.CHANCE_COMES_FIRST else 1
        record: dict[str, Any] = {
            "game": self.name,
            "rules": self.rules.as_played(self._position(0)[0]).changed(),
            "moves": [line for event in self._events for line in event[:2][::order] if line],
        }
        if self.over:
            record["result"] = {"scores": self.scores, "winner": self.winner}
        return record

    def __repr__(self) -> str:
        status = "over" if self.over else f"player {self.to_move} to move"
        return f"<{self.definition.title} after {len(self._events) - 1} moves, {status}>"


def new_game(game: str, seed: int | None = None, **rules: Any) -> Game:
    """Deal a game of `piquet` or `le14`. The seed fixes all its chance."""
    return start_game(definition(game), definition(game).rules.parse(rules), seed)


def start_game(definition: Definition, rules: Rules, seed: int | None) -> Game:
    key = key_for(check_seed(seed), "game", definition.name)
    states = definition.new_states(rules)
    definition.loops.begin(states, key)
    return Game(definition, rules, states)


class Transcript:
    """The actions taken in an environment. They become a Game only when somebody asks."""

    def __init__(self, definition: Definition, rules: Rules, opening: Game | bytes) -> None:
        self.definition = definition
        self.rules = rules
        self.actions: list[int] = []
        self._game = opening

    def game(self) -> Game:
        """The game as of the last whole move."""
        if isinstance(self._game, bytes):
            states = states_from_bytes(self._game, self.definition.kernels.STATE)
            self._game = Game(self.definition, self.rules, states)
        move: list[int] = []
        for action in self.actions:
            move.append(action)
            if self.definition.notation.is_whole(move):
                self._game._play_actions(move)
                move = []
        self.actions[:] = move
        return self._game
