"""The speed of training, in wall time."""

import tempfile
from collections.abc import Callable
from typing import Any

from quatorze.benchmarks.speed.ours import gymnasium_view
from quatorze.benchmarks.speed.timing import STEPS, Measurement, Meter, Workload

SHARE = "of the time"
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


def maskable_ppo(game: str) -> Workload:
    """One rollout and its update, with every default of sb3-contrib."""
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", gymnasium_view(game, {}), seed=0, device="cpu")

    def workload() -> tuple[int, int]:
        model.learn(model.n_steps, reset_num_timesteps=False)
        return model.n_steps, 0

    return workload
