"""Information states as positions, and a policy over actions as one over whole moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.benchmarks.exact.moves import MAX_MOVES
from quatorze.benchmarks.exact.progress import Progress
from quatorze.benchmarks.exact.sequence_form import Plans, SequenceForm, loops_of
from quatorze.envs.core.history import EVENT
from quatorze.envs.core.state import take_records
from quatorze.envs.jit.arrays import IntRows, Ints, Records

BATCH = 1024
Probabilities = NDArray[np.float64]  # a row for each position


class Question(NamedTuple):
    """Positions, perhaps in the middle of a move, in which an action is wanted.

    Attributes:
        states: Redacted for the seat to move.
        rows: The row of `Positions` from which each one comes.
        begun: The actions of each move so far, packed.
    """

    states: Records
    observations: NDArray[np.uint8]
    masks: NDArray[np.bool_]
    rows: Ints
    begun: Ints

    def only(self, some: Ints) -> "Question":
        arrays = self.observations[some], self.masks[some], self.rows[some], self.begun[some]
        return Question(take_records(self.states, some), *arrays)


Ask = Callable[[Question], Probabilities]  # shaped as the masks


@dataclass(frozen=True)
class Positions:
    """One game for each of some information states of a seat.

    Attributes:
        played: The packed moves of each game so far, and then zeros.
        histories: The `history` field of the seat's observation.
        moves: The legal packed moves in the order of their sequences, and then zeros.
    """

    form: SequenceForm
    infostates: Records
    states: Records
    played: IntRows
    histories: NDArray[np.uint8]
    moves: IntRows

    @classmethod
    def of(cls, form: SequenceForm, infostates: Records, history: int, most: int = 2**15) -> Self:
        """Each game is played up to its information state, or for `most` moves."""
        rows, loops = len(infostates), loops_of(form.spec)
        states = np.empty(rows, form.spec.kernels.STATE)
        played = np.zeros((rows, min(most, int(infostates["length"].max()))), np.int64)
        histories, moves = np.zeros((rows, history), EVENT), np.zeros((rows, MAX_MOVES), np.int64)
        loops.replay(form.openings, infostates, states, played, histories)
        loops.list_all_moves(states, moves)
        moves = moves[:, : np.count_nonzero(moves.any(axis=0))]
        return cls(form, infostates, states, played, histories.view(np.uint8), moves)

    def question(self, states: Records, rows: Ints, begun: Ints) -> Question:
        spec = self.form.spec
        size = spec.observation.size
        observations = np.empty((len(rows), size + self.histories.shape[1]), np.uint8)
        masks = np.empty((len(rows), spec.num_actions), np.int8)
        loops_of(spec).look_all(states, observations, masks)
        observations[:, size:] = self.histories[rows]
        return Question(states, observations, masks.view(np.bool_), rows, begun)

    def move_probabilities(
        self, ask: Ask, rows: Ints | None = None, ask_forced: bool = False
    ) -> Probabilities:
        """The probability of each of `moves`, summed over the orders of its actions.

        Args:
            ask: The policy over actions. It is given at most BATCH positions at a time.
            rows: The positions to ask about; by default, all.
            ask_forced: Ask even where only one action is legal.
        """
        rows = np.arange(len(self.states)) if rows is None else rows
        total = np.zeros(self.moves.shape)
        waiting = [(take_records(self.states, rows), rows, np.zeros_like(rows), np.ones(len(rows)))]
        while waiting:
            states, rows, begun, reach = waiting.pop()
            question = self.question(states, rows, begun)
            asked = np.flatnonzero(question.masks.sum(axis=1) > 1 - ask_forced)
            if len(asked) == len(rows):
                answers = ask(question)
            else:
                answers = question.masks.astype(np.float64)
                if len(asked):
                    answers[asked] = ask(question.only(asked))
            origins, actions = np.divmod(np.flatnonzero(answers > 0), answers.shape[1])
            states, rows, begun = take_records(states, origins), rows[origins], begun[origins]
            reach, whole = reach[origins] * answers[origins, actions], np.empty(len(rows), np.bool_)
            loops_of(self.form.spec).extend_all(states, actions, begun, whole)
            places = (self.moves[rows[whole]] == begun[whole, None]).argmax(axis=1)
            np.add.at(total, (rows[whole], places), reach[whole])
            for some in batches(np.flatnonzero(~whole)):
                waiting.append((take_records(states, some), rows[some], begun[some], reach[some]))
        return total


def batches(indices: Ints) -> list[Ints]:
    return [indices[start : start + BATCH] for start in range(0, len(indices), BATCH)]


Policy = Callable[[Positions], Probabilities]  # shaped as their moves


def realisation_plans(
    form: SequenceForm, policy: Policy, history: int, progress: Progress
) -> Plans:
    """The policy's plan for each side. It is asked only where its own moves can take it."""
    plans, done, total = [], 0, form.information_states
    for side in form.sides:
        plan, depths = np.zeros(side.sequences), side.infostates["depth"]
        plan[0] = 1
        for depth in range(depths.max() + 1):
            level = np.flatnonzero(depths == depth)
            reached = level[plan[side.parents[level]] > 0]
            done += len(level) - len(reached)
            for some in batches(reached):
                positions = Positions.of(form, take_records(side.infostates, some), history)
                shares = policy(positions) * plan[side.parents[some], None]
                rows, places = np.nonzero(positions.moves)
                plan[side.starts[some][rows] + places] = shares[rows, places]
                done += len(some)
                progress(done, total, f"{done:,} of {total:,} information states")
        plans.append(plan)
    progress(total, total, f"all {total:,} information states")
    return plans
