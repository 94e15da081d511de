"""Intervals and tests, with one deal and all its seatings as one sample."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Interval = tuple[float, float]
ALPHA = 0.05
PSEUDO_DEALS = 1.92  # half the square of the normal quantile, as in Agresti and Coull's interval


class Variance(NamedTuple):
    """One source of an estimate's variance, such as the deals or one method's training seeds."""

    variance: float
    dof: float  # degrees of freedom


def variance_of_mean(count: float, total: float, squares: float) -> Variance:
    """From the count, sum and sum of squares of the samples."""
    return Variance(max(squares - total**2 / count, 0.0) / (count - 1) / count, count - 1)


def half_width(variances: Sequence[Variance], alpha: float = ALPHA) -> float:
    """The root of the summed squares of each source's Student half-width (Banerjee, 1960).

    It is conservative when there are several sources.
    """
    from scipy.special import stdtrit  # slow to import, and only needed at the end

    return math.hypot(*(stdtrit(dof, alpha / 2) * math.sqrt(var) for var, dof in variances))


def p_value(distance: float, variances: Sequence[Variance]) -> float:
    """The `alpha` at which the half-width equals this distance, found by bisection."""
    low, high = -50.0, 0.0
    for _ in range(24):
        middle = (low + high) / 2
        wider = half_width(variances, math.exp(middle)) >= abs(distance)
        low, high = (middle, high) if wider else (low, middle)
    return math.exp(high)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them all is at most `alpha`."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[place] = highest = min(
            1.0, max(highest, (len(p_values) - rank) * p_values[place])
        )
    return corrected


class Mean(NamedTuple):
    """The sums of one figure's samples, so that a longer match takes no more memory."""

    deals: float
    total: float
    squares: float
    seeds: tuple[Variance, ...] = ()

    @property
    def value(self) -> float:
        return self.total / self.deals

    @property
    def variances(self) -> list[Variance]:
        return [variance_of_mean(self.deals, self.total, self.squares), *self.seeds]

    def interval(self, alpha: float = ALPHA) -> Interval | None:
        """None for a single deal."""
        if self.deals < 2:
            return None
        half = half_width(self.variances, alpha)
        return self.value - half, self.value + half

    def padded(self, share: float = 1.0) -> "Mean":
        """For scores from 0 to 1: add about two pseudo-deals at 0 and two at 1.

        This keeps the interval of a short or one-sided match from collapsing to a point.
        """
        more = share * PSEUDO_DEALS
        return Mean(self.deals + 2 * more, self.total + more, self.squares + more, self.seeds)

    def score_interval(self, alpha: float = ALPHA) -> Interval:
        """The smallest interval that holds two padded intervals.

        Full padding pulls too far toward 0.5 when deals vary much less than coin tosses. So the
        second interval scales the padding by the ratio of those two variances.
        """
        coins = self.value * (1 - self.value)
        share = (self.squares / self.deals - self.value**2) / coins if coins > 1e-12 else 1.0
        intervals = [self.padded(part).interval(alpha) for part in (1, min(max(share, 0.0), 1.0))]
        ends = [self.value, *(end for interval in intervals for end in interval or ())]
        return max(0.0, min(ends)), min(1.0, max(ends))
