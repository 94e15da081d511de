"""The pace of training, by the clock on the wall."""

import tempfile
from collections.abc import Callable
from typing import Any

from quatorze.benchmarks.speed.ours import gymnasium_view
from quatorze.benchmarks.speed.timing import STEPS, Chunk, Meter, Reading

SHARE = "of the time"
_STEPS_A_SECOND = 200_000  # of `--seconds`: a run must be long enough to hold several updates


def our_training(game: str, train: Callable[..., Any]) -> Meter:
    """The defaults, but for length. `Run.seconds` leaves out evaluations, so one will do."""

    def read(seconds: float) -> Reading:
        with tempfile.TemporaryDirectory() as folder:
            steps = max(1, int(_STEPS_A_SECOND * seconds))
            run = train(game, folder, steps=steps, evaluations=1, evaluation_deals=10)
        return {STEPS: run.steps / run.seconds, SHARE: run.environment_seconds / run.seconds}

    def prepare() -> Callable[[float], Reading]:
        read(0)
        return read

    return Meter("quatorze.train", prepare)


def maskable_ppo(game: str) -> Chunk:
    """One rollout and its update, with every default of sb3-contrib."""
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", gymnasium_view(game, {}), seed=0, device="cpu")

    def chunk() -> tuple[int, int]:
        model.learn(model.n_steps, reset_num_timesteps=False)
        return model.n_steps, 0

    return chunk
