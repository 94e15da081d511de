"""Intervals and tests, with one deal and all its seatings as one sample."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Interval = tuple[float, float]
ALPHA = 0.05
IMAGINED = 1.92  # half the square of the normal quantile, as in Agresti and Coull's interval


class Spread(NamedTuple):
    """One source of an estimate's variance, such as the deals or one method's training seeds."""

    variance: float
    freedom: float


def spread_of(count: float, total: float, squares: float) -> Spread:
    """Of the mean of samples with these sums."""
    return Spread(max(squares - total**2 / count, 0.0) / (count - 1) / count, count - 1)


def reach(spreads: Sequence[Spread], alpha: float = ALPHA) -> float:
    """Half an interval: Student's for each source, added as squares (Banerjee), which errs wide."""
    from scipy.special import stdtrit  # slow to import, and only needed at the end

    return math.hypot(*(stdtrit(free, alpha / 2) * math.sqrt(var) for var, free in spreads))


def p_value(distance: float, spreads: Sequence[Spread]) -> float:
    """The `alpha` at which the interval just reaches so far."""
    low, high = -50.0, 0.0
    for _ in range(24):
        middle = (low + high) / 2
        wider = reach(spreads, math.exp(middle)) >= abs(distance)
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
    seeds: tuple[Spread, ...] = ()

    @property
    def value(self) -> float:
        return self.total / self.deals

    @property
    def spreads(self) -> list[Spread]:
        return [spread_of(self.deals, self.total, self.squares), *self.seeds]

    def interval(self) -> Interval | None:
        """None for a single deal."""
        if self.deals < 2:
            return None
        half = reach(self.spreads)
        return self.value - half, self.value + half

    def padded(self, share: float = 1.0) -> "Mean":
        """For scores from 0 to 1: with about two imagined deals at 0 and two at 1.

        A clean sweep or a short match then never claims a certainty that it has not earned.
        """
        more = share * IMAGINED
        return Mean(self.deals + 2 * more, self.total + more, self.squares + more, self.seeds)

    def score_interval(self) -> Interval:
        """Padding also pulls toward 0.5: too far, where deals vary much less than coins would.

        So the interval takes in a second one, padded in proportion to the deals' own variance.
        """
        coins = self.value * (1 - self.value)
        share = (self.squares / self.deals - self.value**2) / coins if coins > 1e-12 else 1.0
        intervals = self.padded().interval(), self.padded(min(max(share, 0.0), 1.0)).interval()
        ends = [self.value, *(end for interval in intervals for end in interval or ())]
        return max(0.0, min(ends)), min(1.0, max(ends))
