"""Many tables, with players who move by themselves.

A player is any object with one of these, and the first that it has is used:

- `compiled(definition)`, giving a Policy, which then moves inside the kernel;
- `act(observations, masks)`, giving an action for each row;
- `choose(view)`, giving one whole move as text.

It may also have `new_game(seed)`, and `check(definition, rules)` to refuse a game that it cannot
play. None stands for a player outside, whom the room's owner asks.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.arrays import Ints, Records
from quatorze.envs.base import NOBODY, Rules
from quatorze.envs.definition import Definition
from quatorze.envs.errors import IllegalMove, InputError, WrongType, quoted
from quatorze.envs.game import Game, Transcript
from quatorze.envs.policy import MIND, Policy
from quatorze.envs.room_loops import NO_ACTION, TABLE
from quatorze.envs.settings import states_of

_TRACE = 64


def policy_of(player: Any, definition: Definition, rules: Rules) -> Policy | None:
    """The player's compiled policy, if it has one. Refuses what cannot play this game."""
    if isinstance(player, type):
        raise WrongType(f"an agent is an object, not a class: write {player.__name__}()")
    if not any(hasattr(player, way) for way in ("compiled", "act", "choose")):
        raise WrongType(
            f"{quoted(player)} is no agent: it needs choose(view) or act(observations, masks)"
        )
    if hasattr(player, "check"):
        player.check(definition, rules)
    return player.compiled(definition) if hasattr(player, "compiled") else None


def moves_in_text(player: Any, definition: Definition, rules: Rules) -> bool:
    return policy_of(player, definition, rules) is None and not hasattr(player, "act")


def name_of(player: Any) -> str:
    return str(getattr(player, "label", type(player).__name__))


def _rows(states: Records, lanes: Ints) -> Records:
    """`states[lanes]`, copied as plain bytes, which is many times faster."""
    return states.view(np.uint8).reshape(len(states), -1)[lanes].view(states.dtype)[:, 0]


class Room:
    def __init__(
        self,
        definition: Definition,
        rules: Rules,
        players: Sequence[Any],
        lanes: int,
        transcribe: bool = False,
        skip_forced: bool = False,
    ) -> None:
        self.definition, self.rules, self.players = definition, rules, list(players)
        self.states = definition.new_states(rules, lanes)
        self.tables = np.zeros(lanes, TABLE)
        self.all = np.arange(lanes)
        self._minds = np.zeros((lanes, len(players)), MIND)
        self._outsider = 0 if players[0] is None else NOBODY
        self._batched: list[int] = []
        self._talkers: dict[int, list[Any]] = {}
        for number, player in enumerate(players):
            if player is None:
                self._minds["skips_forced"][:, number] = skip_forced
            elif policy := policy_of(player, definition, rules):
                self._minds[:, number] = policy.mind()
            elif hasattr(player, "act"):
                self._minds["skips_forced"][:, number] = True
                self._batched.append(number)
            else:
                # A player with a hook remembers its game, so each table needs one of its own.
                own = lanes > 1 and hasattr(player, "new_game")
                self._talkers[number] = [copy.deepcopy(player) if own else player for _ in self.all]
        self._traces = np.zeros((lanes, _TRACE if transcribe or self._talkers else 0), np.int64)
        self._logs: dict[int, Transcript] = {}
        self._idle = np.full(lanes, NO_ACTION)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for number, player in enumerate(self.players):  # addresses differ between processes
            if self._minds["policy"][0, number]:
                self._minds["policy"][:, number] = player.compiled(self.definition).kernel.address

    def begin(self, lanes: Ints, draw_seats: bool = False, recorded: Game | None = None) -> None:
        """Start each lane's next game, or a recorded one, and play until the outsider is due."""
        self.definition.room_loops.begin.unchecked(
            self.states, self.tables, self._minds, lanes, draw_seats
        )
        if recorded:
            self.states[lanes] = states_of(recorded)
        if self._traces.size:
            self._open_logs(lanes, recorded)
        if lanes is self.all:
            for number in self._batched:
                self._greet(self.players[number], 0, number)
        self.advance(lanes, self._idle)

    def _open_logs(self, lanes: Ints, recorded: Game | None = None) -> None:
        for lane in lanes.tolist():
            opening = recorded.copy() if recorded else self.states[lane : lane + 1].tobytes()
            self._logs[lane] = Transcript(self.definition, self.rules, opening)
            for number, copies in self._talkers.items():
                self._greet(copies[lane], lane, number)

    def _greet(self, player: Any, lane: int, number: int) -> None:
        if hasattr(player, "new_game"):
            player.new_game(int(self._minds["luck"][lane, number]) % 2**32)

    def advance(self, lanes: Ints, actions: Ints) -> None:
        """Take these actions, and play on until each game is over or the outsider is due."""
        while self._run(lanes, actions):
            lanes = lanes[self.tables["asked"][lanes] != NOBODY]
            asked = self.tables["asked"][lanes]
            actions = np.full(len(lanes), NO_ACTION)
            for number in self._batched:
                if len(places := np.flatnonzero(asked == number)):
                    actions[places] = self._ask_batch(number, lanes[places])
            for number in self._talkers:
                for place in np.flatnonzero(asked == number):
                    actions[place] = self._ask_in_text(number, int(lanes[place]))

    def _run(self, lanes: Ints, actions: Ints) -> int:
        """One call of the kernel. Returns how many lanes wait."""
        waiting = self.definition.room_loops.advance.unchecked(
            self.states, self.tables, self._minds, lanes, actions, self._outsider, self._traces
        )
        if self._traces.size:
            self._transcribe(lanes)
        return waiting

    def _transcribe(self, lanes: Ints) -> None:
        for lane, traced in zip(lanes.tolist(), self.tables["traced"][lanes], strict=True):
            self._logs[lane].actions += self._traces[lane, :traced].tolist()

    def _ask_batch(self, number: int, lanes: Ints) -> Ints:
        player = self.players[number]
        observations, masks = self.look(lanes, number)
        answer = player.act(observations, masks.view(np.bool_))
        try:
            actions = self.definition.check_actions(answer, len(lanes))
            self.definition.check_batch(_rows(self.states, lanes), actions, legal=True)
        except InputError as error:
            raise type(error)(f"the agent {name_of(player)}: {error}") from None
        return actions

    def _ask_in_text(self, number: int, lane: int) -> int:
        """Make all of the player's move but its last action, which is returned."""
        player, states = self._talkers[number][lane], self.states[lane : lane + 1]
        move = player.choose(self.game(lane).view())
        try:
            *leading, last = actions = self.definition.notation.parse(move)
            self.definition.after(states, actions)
        except (IllegalMove, WrongType) as error:
            raise type(error)(f"the agent {name_of(player)}: {error}") from None
        for action in leading:
            self._run(self.all[lane : lane + 1], np.array([action]))
        return last

    def look(self, lanes: Ints, player: int) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """New arrays with this player's observations and masks."""
        observations = np.empty((len(lanes), self.definition.observation.size), np.uint8)
        masks = np.empty((len(lanes), self.definition.num_actions), np.int8)
        self.definition.room_loops.look.unchecked(
            self.states, self.tables, lanes, player, observations, masks
        )
        return observations, masks

    def advice(self, minds: Records) -> Ints:
        """What the compiled policy of these minds, one a lane, would do in each lane now."""
        actions = np.empty(len(self.all), np.int64)
        self.definition.room_loops.advise(self.states, minds, actions)
        return actions

    def game(self, lane: int) -> Game:
        return self._logs[lane].game()
