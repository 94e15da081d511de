"""Choosing the values to try next, by Optuna's tree-structured Parzen estimator."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from quatorze.benchmarks.tuning.ranges import Choices, Range, Value
from quatorze.benchmarks.tuning.study import Trial
from quatorze.envs.io.errors import InputError


class Sampler:
    def __init__(self, ranges: Mapping[str, Range]) -> None:
        try:
            import optuna
        except ImportError:
            raise InputError(
                'tuning needs Optuna: pip install optuna, or pip install ".[tune]" in a clone'
            ) from None
        self._optuna, self._ranges = optuna, ranges
        self._distributions = {name: self._distribution(ranges[name]) for name in ranges}
        with self._quiet():
            self._study = optuna.create_study(direction="maximize")

    def _distribution(self, values: Range) -> Any:
        kinds = self._optuna.distributions
        if isinstance(values, Choices):
            return kinds.CategoricalDistribution(values.values)
        if isinstance(values.low, int):
            return kinds.IntDistribution(values.low, int(values.high), values.log)
        return kinds.FloatDistribution(values.low, values.high, values.log)

    @contextlib.contextmanager
    def _quiet(self) -> Iterator[None]:
        """The caller's own use of Optuna keeps its logging."""
        logging = self._optuna.logging
        with warnings.catch_warnings(), contextlib.ExitStack() as stack:
            warnings.simplefilter("ignore", self._optuna.exceptions.ExperimentalWarning)
            stack.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_verbosity(logging.ERROR)
            yield

    def tell(self, trial: Trial) -> None:
        finished = self._optuna.trial.create_trial(
            params=trial.parameters, distributions=self._distributions, value=trial.score
        )
        self._study.add_trial(finished)

    def ask(self, seed: int) -> dict[str, Value]:
        """Only the seed and the trials told decide this, so a resumed study goes on as it would."""
        with self._quiet():
            self._study.sampler = self._optuna.samplers.TPESampler(seed=seed, multivariate=True)
            asked = self._study.ask(self._distributions)
            # What is played is rounded, so it comes back through `tell` as a trial of its own.
            self._study.tell(asked, state=self._optuna.trial.TrialState.FAIL)
        return {name: self._ranges[name].rounded(value) for name, value in asked.params.items()}
