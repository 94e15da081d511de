"""Any agent as a policy over whole moves, just as it plays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from quatorze.agents.base import BaseAgent, probabilities_of, takes_games
from quatorze.agents.builtin import is_uniform
from quatorze.agents.handle import AgentHandle
from quatorze.benchmarks.exact.moves import BITS, LOWEST, pack_move, unpack_move
from quatorze.benchmarks.exact.positions import BATCH, Positions, Probabilities, Question
from quatorze.benchmarks.exact.sequence_form import SequenceForm
from quatorze.envs.core.records import from_record
from quatorze.envs.core.rng import key_for
from quatorze.envs.core.state import put_records, take_records
from quatorze.envs.io.errors import IllegalMove
from quatorze.envs.jit.arrays import IntRows, Ints
from quatorze.envs.runtime import policy_loops
from quatorze.envs.runtime.failures import failures
from quatorze.envs.runtime.player import Games


class AgentPolicy:
    """Calling it with positions gives the agent's probability of each legal move.

    An agent that may remember a game is first shown its earlier turns in that game.

    Attributes:
        has_probabilities: It offers `action_probabilities`.
        draws: It plays by them. Otherwise it is asked for its choices, which have probability 1.
    """

    def __init__(self, handle: AgentHandle, form: SequenceForm, seed: int) -> None:
        self._handle, self._form, self._seed = handle, form, seed
        self._agent, self._starts = handle.agent, np.ones(BATCH, np.bool_)
        self._uniform = is_uniform(self._agent)
        handle.new_game(seed)
        self.has_probabilities = self._uniform or self._offers_probabilities()
        self.draws = self.has_probabilities and not self._agent.deterministic

    def _offers_probabilities(self) -> bool:
        if not isinstance(self._agent, BaseAgent):
            return False
        first = Positions.of(self._form, self._form.sides[0].infostates[:1], self.history)
        row = np.zeros(1, np.int64)
        return self._probabilities(first.question(first.states, row, row)) is not None

    @property
    def history(self) -> int:
        return self._handle.hooks.history

    def __call__(self, positions: Positions) -> Probabilities:
        handle = self._handle
        if self._uniform:
            return positions.move_probabilities(_uniform)
        if handle.hooks.games:
            self._act_in_earlier_turns(positions)
        elif self.draws:
            self._starts[: len(positions.states)] = positions.infostates["depth"] == 0
        if self.draws:
            return positions.move_probabilities(self._probabilities)
        if handle.mode == "choose":
            chosen = [self._choose(positions, row) for row in range(len(positions.states))]
            return (positions.moves == np.array(chosen)[:, None]).astype(np.float64)
        ask = self._kernel_for(positions) if handle.mode == "compiled" else self._act
        return positions.move_probabilities(ask, ask_forced=handle.hooks.games)

    def _games(self, question: Question) -> Games:
        return Games(question.rows.copy(), self._starts[question.rows], BATCH)

    def _probabilities(self, question: Question) -> Any:
        games = [self._games(question)] * takes_games(self._agent.action_probabilities)
        return probabilities_of(self._agent, question.observations, question.masks.copy(), *games)

    def _act(self, question: Question) -> Probabilities:
        games = [self._games(question)] * self._handle.hooks.games
        answer = self._handle.act(question.observations, question.masks.copy(), *games)
        self._starts[question.rows] = False
        return self._certainly(question, self._form.spec.check_actions(answer, len(question.rows)))

    def _certainly(self, question: Question, actions: Ints) -> Probabilities:
        spec = self._form.spec
        if (row := spec.loops.first_refused(question.states, actions, True)) >= 0:
            raise IllegalMove(spec.outside_mask(spec.check_action(actions[row])))
        return np.eye(spec.num_actions)[actions]

    def _act_in_earlier_turns(self, positions: Positions) -> None:
        self._starts[:] = True
        infostates = positions.infostates
        for step in range(positions.played.shape[1]):
            earlier = Positions.of(self._form, infostates, self.history, step)
            own = (infostates["length"] > step) & (earlier.states["to_move"] == infostates["seat"])
            if own.any():
                # One that chooses repeats its move, with the actions in its own order.
                follow = partial(self._act_but_follow, positions.played[:, step])
                ask = follow if self.draws else self._act
                earlier.move_probabilities(ask, np.flatnonzero(own), ask_forced=True)

    def _act_but_follow(self, moves: IntRows, question: Question) -> Probabilities:
        self._act(question)
        taken = len(unpack_move(int(question.begun[0])))
        return self._certainly(question, (moves[question.rows] >> BITS * taken & LOWEST) - 1)

    def _kernel_for(self, positions: Positions) -> Callable[[Question], Probabilities]:
        policy: Any = self._handle.policy
        policy_states = policy.new_states(len(positions.states))
        policy_states["rng_key"] = positions.infostates["key"] ^ key_for(self._seed, "agent")

        def ask(question: Question) -> Probabilities:
            own, actions = take_records(policy_states, question.rows), np.empty_like(question.rows)
            self._form.spec.specialise(policy_loops).decide_all(question.states, own, actions)
            for error in failures(self._handle, own).values():
                raise error
            put_records(policy_states, question.rows, own)
            return self._certainly(question, actions)

        return ask

    def _choose(self, positions: Positions, row: int) -> int:
        handle, spec, state = self._handle, self._form.spec, positions.states[row]
        deal = spec.notation.spell_chance(state)
        record = {"game": spec.name, "rules": self._form.rules.changed(), "moves": [deal]}
        game = from_record(record, seed=0)
        handle.new_game(self._seed)
        for move in filter(None, positions.played[row].tolist()):
            if handle.stateful and game.to_move == state["to_move"]:
                handle.choose(game.view())
            game.play(spec.notation.spell(unpack_move(move)))
        actions = spec.notation.parse(handle.choose(game.view()))
        spec.after(positions.states[row : row + 1], actions)  # refuses an illegal move
        return pack_move(actions)


def _uniform(question: Question) -> Probabilities:
    return question.masks / question.masks.sum(axis=1, keepdims=True)
