"""Discounted CFR on the sequence form, with the sides updated in turn.

See Brown and Sandholm, "Solving Imperfect-Information Games via Discounted Regret Minimization"
(2019), whose exponents these are.
"""

import numpy as np

from quatorze.benchmarks.exact.sequence_form import Indices, Plans, SequenceForm
from quatorze.envs.jit.arrays import Floats
from quatorze.envs.jit.compiler import kernel

ALPHA, BETA, GAMMA = 1.5, 0.0, 2.0  # discount positive regrets, negative ones, and the average


@kernel
def add_regrets(
    parents: Indices,
    starts: Indices,
    policy: Floats,
    values: Floats,
    regrets: Floats,
    keep_positive: float,
    keep_negative: float,
) -> None:
    """From the last decisions to the first, so that `values` become counterfactual values."""
    for infostate in range(len(parents) - 1, -1, -1):
        first, end, expected = starts[infostate], starts[infostate + 1], 0.0
        for sequence in range(first, end):
            expected += policy[sequence] * values[sequence]
        for sequence in range(first, end):
            regret = regrets[sequence] + values[sequence] - expected
            regrets[sequence] = regret * (keep_positive if regret > 0 else keep_negative)
        values[parents[infostate]] += expected


@kernel
def match_regrets(
    parents: Indices,
    starts: Indices,
    regrets: Floats,
    policy: Floats,
    plan: Floats,
    total: Floats,
    weight: float,
) -> None:
    """Set the next policy and its plan, and add that plan to the weighted total."""
    plan[0] = 1
    total[0] += weight
    for infostate in range(len(parents)):
        first, end, positive = starts[infostate], starts[infostate + 1], 0.0
        for sequence in range(first, end):
            positive += max(regrets[sequence], 0.0)
        for sequence in range(first, end):
            share = max(regrets[sequence], 0.0) / positive if positive else 1 / (end - first)
            policy[sequence], plan[sequence] = share, share * plan[parents[infostate]]
            total[sequence] += weight * plan[sequence]


class DiscountedCfr:
    """Each `iterate` updates both sides. `average` approaches an equilibrium."""

    def __init__(self, form: SequenceForm) -> None:
        self.form, self.iterations = form, 0
        self._regrets, self._policies, self._plans, self._totals = (
            [np.zeros(side.sequences) for side in form.sides] for _ in range(4)
        )
        for number in range(2):
            self._match_regrets(number)

    def iterate(self) -> None:
        self.iterations += 1
        keep = [1 - 1 / (self.iterations**exponent + 1) for exponent in (ALPHA, BETA)]
        for number, side in enumerate(self.form.sides):
            values = self.form.sequence_values(number, self._plans)
            policy, regrets = self._policies[number], self._regrets[number]
            add_regrets(side.parents, side.starts, policy, values, regrets, *keep)
            self._match_regrets(number)

    def _match_regrets(self, number: int) -> None:
        side = self.form.sides[number]
        match_regrets(
            side.parents,
            side.starts,
            self._regrets[number],
            self._policies[number],
            self._plans[number],
            self._totals[number],
            (self.iterations + 1) ** GAMMA,
        )

    def average(self) -> Plans:
        return [total / total[0] for total in self._totals]
