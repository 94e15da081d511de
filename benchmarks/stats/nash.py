"""Nash averaging (Balduzzi et al., "Re-evaluating Evaluation", 2018), and intervals for it.

`scores[i, j]` is agent i's score against agent j, so `scores + scores.T` is 1 everywhere.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from quatorze.benchmarks.stats.intervals import ALPHA, Interval, Mean
from quatorze.envs.jit.arrays import Floats

_ROUNDING = 1e-9


class NashAverages(NamedTuple):
    weights: Floats  # of the equilibrium
    scores: Floats  # each agent's, against the equilibrium
    intervals: list[Interval]  # of those scores; all hold at once


def nash_averages(means: Mapping[tuple[int, int], Mean], agents: int) -> NashAverages:
    """From the first agent's score against the second, for each pair once."""
    scores, lows = np.full((2, agents, agents), 0.5)
    for (one, other), mean in means.items():
        low, high = mean.score_interval(ALPHA / len(means))  # Bonferroni's correction
        scores[one, other], scores[other, one] = mean.value, 1 - mean.value
        lows[one, other], lows[other, one] = low, 1 - high
    weights = equilibrium(scores)
    averages = np.minimum(scores @ weights, 0.5)
    # If every true score is within its interval, the true equilibrium meets these constraints.
    # Resampling would cover too rarely, as the equilibrium jumps when two agents nearly tie.
    intervals = []
    for value, least, most in zip(averages.tolist(), lows, 1 - lows.T, strict=True):
        low = least @ _minimiser(least, lows - 0.5)
        high = most @ _minimiser(-most, lows - 0.5)
        intervals.append((min(float(low), value), min(max(float(high), value), 0.5)))
    return NashAverages(weights, averages, intervals)


def equilibrium(scores: Floats) -> Floats:
    """The mixture of highest entropy among those that no agent beats.

    Agents with the same scores count as one, and share its weight, so that copies move nothing.
    """
    rounded = np.round(scores / _ROUNDING)
    _, first, kinds = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    kinds = kinds.ravel()
    weights = _highest_entropy(scores[np.ix_(first, first)] - 0.5)
    return (weights / np.bincount(kinds))[kinds]


def _minimiser(cost: Floats, constraints: Floats, summed: Floats | None = None) -> Floats:
    """The x >= 0 of least cost for which `constraints @ x <= 0` and `summed @ x == 1`."""
    from scipy.optimize import linprog  # slow to import

    total = np.ones(len(cost)) if summed is None else summed
    found = linprog(cost, constraints, np.zeros(len(constraints)), total[None], [1])
    if found.x is None:
        raise ArithmeticError(f"cannot solve the cross-table: {found.message}")
    return np.maximum(found.x, 0)


def _highest_entropy(gains: Floats) -> Floats:
    from scipy.linalg import null_space
    from scipy.optimize import LinearConstraint, minimize
    from scipy.special import entr

    # Some equilibrium gives weight to every agent that it does not beat (Tucker, 1956), and so
    # uses all that any equilibrium uses. The last variable is the least such weight or margin.
    agents = len(gains)
    gains = gains / (np.abs(gains).max() or 1)
    zeros, ones = np.zeros((agents, 1)), np.ones((agents, 1))
    constraints = np.block([[gains, zeros], [gains - np.eye(agents), ones]])
    last = np.eye(agents + 1)[-1]
    weights = _minimiser(-last, constraints, 1 - last)[:-1]
    used = weights > -(gains @ weights)
    weights[~used] = 0
    # The other equilibria lie in these directions. Noisy scores leave none.
    equalities = np.vstack([gains[np.ix_(used, used)], np.ones(np.count_nonzero(used))])
    free = null_space(equalities, _ROUNDING)
    if free.size:
        start, rest = weights[used], gains[np.ix_(~used, used)]

        def negative_entropy(step: Any) -> tuple[float, Any]:
            point = np.maximum(start + free @ step, 1e-300)
            return -entr(point).sum(), np.log(point) @ free

        limits = LinearConstraint(np.vstack([-free, rest @ free]), ub=[*start, *-(rest @ start)])
        options: Any = {"ftol": 1e-14, "maxiter": 500}
        origin = np.zeros(free.shape[1])
        found = minimize(
            negative_entropy, origin, jac=True, method="SLSQP", constraints=limits, options=options
        )
        weights[used] = np.maximum(start + free @ found.x, 0)
    return weights / weights.sum()
