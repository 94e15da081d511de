"""Paired differences between scores on the same deals. One deal is one sample."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from quatorze.benchmarks.stats.intervals import Interval, Mean, p_value
from quatorze.benchmarks.stats.means import Means, variance_between_seeds


class Estimate(NamedTuple):
    value: float
    interval: Interval
    p: float  # two-sided, and not corrected


class PairedScores:
    """The scores that were given to `Means.pair`, once all their deals are in."""

    def __init__(self, scores: Means, deals: int) -> None:
        self._scores, self._deals = scores, deals
        self.values = {key: scores.mean(key, deals).value for key in scores.paired}
        self._by_seed = {key: scores.by_seed(key, deals) for key in scores.paired}

    def difference(self, one: Hashable, other: Hashable) -> Estimate:
        """A deal's difference d is treated as the score (1 + d) / 2.

        It is then padded as scores are, so that equal or one-sided results leave some doubt.
        """
        deals, value = self._deals, self.values[one] - self.values[other]
        total, squares = value * deals, self._scores.squared_differences(one, other)
        ours, theirs = self._by_seed[one], self._by_seed[other]
        seeds = []
        for side in sorted(ours.keys() | theirs.keys()):
            # An opponent's seed meets both, so its own strength cancels.
            first, second = ours.get(side, {}), theirs.get(side, {})
            gaps = [first.get(seed, 0) - second.get(seed, 0) for seed in first or second]
            seeds.append(variance_between_seeds(np.divide(gaps, 2)))
        score = Mean(deals, (deals + total) / 2, (deals + 2 * total + squares) / 4, tuple(seeds))
        (low, high), padded = score.score_interval(), score.padded()
        p = p_value(padded.value - 0.5, padded.variances)
        return Estimate(value, (min(2 * low - 1, value), max(2 * high - 1, value)), p)
