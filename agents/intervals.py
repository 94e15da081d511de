"""95% intervals, with one deal and all its seatings as one sample."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_IMAGINED = 1.92  # half the square of the normal quantile, as in Agresti and Coull's interval


@dataclass
class Tally:
    """Running sums, so that a longer match takes no more memory."""

    count: float = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, samples: NDArray[np.float64]) -> None:
        self.count += len(samples)
        self.total += float(samples.sum())
        self.squares += float(np.square(samples).sum())

    @property
    def mean(self) -> float:
        return self.total / self.count

    def interval(self) -> tuple[float, float] | None:
        """Student's interval for the mean; None for a single sample."""
        from scipy.special import stdtrit  # slow to import, and only needed at the end

        if self.count < 2:
            return None
        variance = max(self.squares - self.total * self.mean, 0.0) / (self.count - 1)
        reach = float(stdtrit(self.count - 1, 0.975)) * math.sqrt(variance / self.count)
        return self.mean - reach, self.mean + reach

    def score_interval(self) -> tuple[float, float]:
        """The interval for a mean of scores between 0 and 1.

        About two imagined deals at 0 and two at 1 are added, so that a clean sweep or a short
        match never claims a certainty that it has not earned.
        """
        padded = Tally(self.count + 2 * _IMAGINED, self.total + _IMAGINED, self.squares + _IMAGINED)
        low, high = padded.interval() or (0.0, 1.0)
        return max(0.0, min(low, self.mean)), min(1.0, max(high, self.mean))
