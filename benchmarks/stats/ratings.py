"""Bradley-Terry ratings on the Elo scale; at larger tables, Luce's form for the winner alone.

An agent's probability of winning is proportional to 10 ** (rating / 400). The fit is to the totals
of wins, so the order of play cannot matter.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from quatorze.benchmarks.stats.intervals import ALPHA, Interval, Variance, half_width
from quatorze.benchmarks.stats.means import BLOCK, LineUp, variance_between_seeds
from quatorze.envs.jit.arrays import Floats, Ints

ELO = 400 / math.log(10)
RESAMPLES = 1000
_CELLS = 2**21  # bounds the memory of one batch of fits


def score_at(elo: float, seats: int) -> float:
    """The expected score of an agent that is rated `elo` above each of the others."""
    return 1 / (1 + (seats - 1) * math.exp(-elo / ELO))


def fit(tables: Ints, wins: Floats, start: Floats) -> Floats:
    """Fit ratings by Newton's method, for many data sets at once.

    `wins` is indexed by data set, table and place.
    """
    sides, sets = len(start), len(wins)

    def summing_matrix(targets: Ints, size: int) -> sparse.csr_array:
        entries = np.ones(targets.size), (np.arange(targets.size), targets.ravel())
        return sparse.csr_array(entries, (targets.size, size))

    by_side = summing_matrix(tables, sides)
    by_pair = summing_matrix(tables[:, :, None] * sides + tables[:, None, :], sides**2)
    games, strengths = wins.sum(axis=2, keepdims=True), np.tile(start / ELO, (sets, 1))
    for _ in range(200):
        probabilities = softmax(strengths[:, tables], axis=2)
        expected = games * probabilities
        gradient = (wins - expected).reshape(sets, -1) @ by_side
        together = (expected[..., None] * probabilities[..., None, :]).reshape(sets, -1) @ by_pair
        together = together.reshape(sets, sides, sides)
        # Adding 1 fixes the mean, which the games leave free.
        hessian = together.sum(axis=2)[..., None] * np.eye(sides) - together + 1
        step = np.linalg.solve(hessian + 1e-9 * np.eye(sides), gradient[..., None])[..., 0]
        longest = np.abs(step).max(axis=1, keepdims=True)
        strengths += step / np.maximum(longest, 1)
        if longest.max() < 1e-6:
            break
    return ELO * (strengths - strengths.mean(axis=1, keepdims=True))


class Wins:
    """Wins by deal, line-up and place. To bound memory, deals i and i + BLOCK share a row."""

    def __init__(self, line_ups: Sequence[LineUp], deals: int) -> None:
        self.line_ups, self.deals = line_ups, deals
        self.table = np.zeros((min(deals, BLOCK), len(line_ups), len(line_ups[0].sides)))

    def add(self, number: int, shares: Floats) -> None:
        """A block's games, as each place's share of each."""
        seats = shares.shape[1]
        by_deal = np.einsum("dtp->dp", shares.reshape(-1, seats, seats))
        self.table[: len(by_deal), number] += by_deal


class Ratings:
    """A prior of one deal for each side, shared evenly, keeps an unbeaten side finite.

    The intervals come from a Bayesian bootstrap of the deals and the prior. They are widened by
    the variance between each method's seeds.
    """

    def __init__(self, wins: Wins, anchor: int | None, seed: int) -> None:
        self._deals, line_ups = wins.deals, wins.line_ups
        self._tables = tables = np.array([line_up.sides for line_up in line_ups])
        weights = np.array([line_up.weight for line_up in line_ups])[:, None]
        sides, seats = int(tables.max()) + 1, tables.shape[1]
        prior = np.tile(weights * sides / (weights.sum() * seats), seats)
        totals = wins.table.sum(axis=0) * weights
        self.values = fit(tables, (totals + prior)[None], np.zeros(sides))[0]

        rng, fits = np.random.default_rng(seed), []
        batch = max(1, _CELLS // max(tables.size * seats, sides**2))
        for first in range(0, RESAMPLES, batch):
            sets = min(batch, RESAMPLES - first)
            drawn = np.tensordot(rng.exponential(size=(sets, len(wins.table))), wins.table, 1)
            drawn_prior = rng.gamma(prior / seats, seats, drawn.shape) + prior / 100
            fits.append(fit(tables, drawn * weights + drawn_prior, self.values))
        self._resampled = np.concatenate(fits)

        self._by_seed = []
        for side in range(sides):
            seated = [dict(zip(t.sides, t.agents, strict=True)).get(side) for t in line_ups]
            if len(seeds := sorted(set(filter(None, seated)))) > 1:
                only = [
                    [(who == one) * len(seeds) if who else 1 for who in seated] for one in seeds
                ]
                sets_of_wins = np.array(only)[..., None] * totals + prior
                self._by_seed.append(fit(tables, sets_of_wins, self.values))
        if anchor is not None:
            for ratings in (self.values, self._resampled, *self._by_seed):
                ratings -= ratings[..., [anchor]]

    def _seed_variances(self, contrast: Floats) -> list[Variance]:
        return [variance_between_seeds(ratings @ contrast) for ratings in self._by_seed]

    def interval(self, side: int) -> Interval:
        value = float(self.values[side])
        low, high = np.quantile(self._resampled[:, side], [ALPHA / 2, 1 - ALPHA / 2]).tolist()
        seeds = half_width(self._seed_variances(np.eye(len(self.values))[side]))
        return value - math.hypot(value - low, seeds), value + math.hypot(high - value, seeds)

    def gap(self, one: int, other: int) -> tuple[float, list[Variance]]:
        contrast = np.zeros(len(self.values))
        contrast[[one, other]] = 1, -1
        deals = Variance(float((self._resampled @ contrast).var()), max(self._deals - 1, 1))
        return float(self.values @ contrast), [deals, *self._seed_variances(contrast)]
