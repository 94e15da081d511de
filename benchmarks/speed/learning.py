"""The speed of training, in wall time."""

import tempfile
import time
from collections.abc import Callable
from typing import Any

from quatorze.benchmarks.speed.ours import gymnasium_view
from quatorze.benchmarks.speed.processes import SECONDS
from quatorze.benchmarks.speed.timing import STEPS, Measurement, Meter, Workload

SHARE, SCORE, LENGTH = "of the time", "against greedy", "steps"
_FULL_SECONDS = 0.5  # with a lower `--seconds`, the default run is shortened in proportion
_DEALS = 10_000
_STEPS_PER_SECOND = 200_000  # for each of `--seconds`, so that a run has several updates


def our_training(game: str, train: Callable[..., Any]) -> Meter:
    """A short run with the default settings, and as little evaluation as possible."""

    def read(seconds: float) -> Measurement:
        with tempfile.TemporaryDirectory() as folder:
            steps = max(1, int(_STEPS_PER_SECOND * seconds))
            run = train(game, folder, steps=steps, evaluations=1, evaluation_deals=10)
        return {STEPS: run.steps / run.seconds, SHARE: run.environment_seconds / run.seconds}

    def prepare() -> Callable[[float], Measurement]:
        read(0)
        return read

    return Meter("quatorze.train", prepare)


def strength(game: str, train: Callable[..., Any], match: Callable[..., Any]) -> Meter:
    """The default run, evaluations included, and its policy's score on other deals."""

    def prepare() -> Callable[[float], Measurement]:
        with tempfile.TemporaryDirectory() as folder:
            defaults = train(game, folder, evaluation_deals=1, callback=lambda *_: False).config

        def read(seconds: float) -> Measurement:
            share = min(1, seconds / _FULL_SECONDS)
            shorter = {"steps": round(defaults.steps * share), "evaluation_deals": 10}
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                run = train(game, folder, **shorter if share < 1 else {})
                taken = time.perf_counter() - start
                score = match(game, [run, "greedy"], max(1, round(_DEALS * share))).score
            return {SECONDS: taken, SCORE: score, LENGTH: run.steps}

        return read

    return Meter("the default run", prepare, once=True)


def maskable_ppo(game: str) -> Workload:
    """One rollout and its update, with every default of sb3-contrib."""
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", gymnasium_view(game, {}), seed=0, device="cpu")

    def workload() -> tuple[int, int]:
        model.learn(model.n_steps, reset_num_timesteps=False)
        return model.n_steps, 0

    return workload
