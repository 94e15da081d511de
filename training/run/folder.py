"""A run's folder: its files, and how they survive a killed process.

Snapshots are written before the checkpoint that names them. Every other result can be rebuilt from
the checkpoint and the snapshots.
"""

import platform
import shutil
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from quatorze.agents.neural.saved import BEST, LATEST
from quatorze.agents.neural.tensors import load_tensors, save_tensors
from quatorze.envs.io.errors import InputError
from quatorze.envs.io.files import write_atomically, write_csv, write_json
from quatorze.training.run.config import Config
from quatorze.training.run.curve import plot_curve
from quatorze.training.run.progress import Evaluation, TrainingState

VERSION = 2
CONFIG, CHECKPOINT, VERSIONS = "config.toml", "checkpoint.safetensors", "versions.json"
EVALUATIONS, CURVE = "evaluations.csv", "curve.png"
SNAPSHOTS, TENSORBOARD = "snapshots", "tensorboard"
_STATE_KEY = "standing"  # the training state, in a checkpoint's metadata
# The configuration is deleted last, so that a half-cleared folder is still known as a run.
_RUN_FILES = (
    CHECKPOINT,
    BEST,
    LATEST,
    EVALUATIONS,
    CURVE,
    VERSIONS,
    SNAPSHOTS,
    TENSORBOARD,
    CONFIG,
)
_PACKAGES = ("quatorze", "torch", "stable-baselines3", "sb3-contrib", "numba", "numpy", "gymnasium")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def snapshot(self, steps: int) -> Path:
        return self / SNAPSHOTS / f"{steps:012d}.safetensors"

    def existing_files(self) -> list[str]:
        """Which of a run's files are already in the folder."""
        return [name for name in _RUN_FILES if (self / name).exists()]

    def clear(self) -> None:
        """Remove a run's own files, and no others."""
        for name in self.existing_files():
            path = self / name
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def open(self, config: Config, state: TrainingState) -> None:
        """Bring the folder into line with `state`, whatever a killed process left there."""
        write_atomically(self / CONFIG, config.to_toml().encode())
        (self / SNAPSHOTS).mkdir(exist_ok=True)
        for path in (self / SNAPSHOTS).glob("[0-9]" * 12 + ".safetensors"):
            if int(path.stem) not in state.pool:
                path.unlink()
        for draft in self.path.rglob(".*.part"):
            draft.unlink()
        versions = {name: metadata.version(name) for name in _PACKAGES}
        write_json(self / VERSIONS, {"python": platform.python_version(), **versions})
        if state.evaluations:
            self.write_results(config, state)

    def write_results(self, config: Config, state: TrainingState) -> None:
        write_atomically(self / BEST, self.snapshot(state.best_step()).read_bytes())
        write_csv(self / EVALUATIONS, (row._asdict() for row in state.evaluations))
        write_atomically(self / CURVE, plot_curve(config, state.evaluations))

    def save_checkpoint(self, policy: Any, state: TrainingState, more: dict[str, Any]) -> None:
        tensors = {f"policy/{name}": value for name, value in policy.state_dict().items()} | more
        for number, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
        about = asdict(state) | {"pool": list(state.pool.items())}
        save_tensors(self / CHECKPOINT, "checkpoint", VERSION, tensors, {_STATE_KEY: about})

    def read_checkpoint(self) -> tuple[dict[str, torch.Tensor], TrainingState]:
        """The tensors and the training state. Both are empty before the first checkpoint."""
        if not (self / CHECKPOINT).exists():
            if (self / BEST).exists():
                raise InputError(f"cannot resume: {self / CHECKPOINT} is missing")
            return {}, TrainingState()
        tensors, about = load_tensors(self / CHECKPOINT, "checkpoint", VERSION)
        state = TrainingState(**about[_STATE_KEY])
        state.evaluations = [Evaluation(*row) for row in state.evaluations]
        state.pool = dict(state.pool)
        for steps in state.pool:
            if not self.snapshot(steps).exists():
                raise InputError(f"cannot resume: {self.snapshot(steps)} is missing")
        return tensors, state


def restore(policy: Any, tensors: dict[str, torch.Tensor]) -> None:
    """Load a checkpoint's weights and optimiser state into the policy."""
    weights, optimiser = {}, policy.optimizer.state_dict()
    for key, value in tensors.items():
        part, *path = key.split("/")
        if part == "policy":
            weights[path[0]] = value
        elif part == "optimiser":
            optimiser["state"].setdefault(int(path[0]), {})[path[1]] = value
    try:
        policy.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"cannot resume: the checkpoint does not fit the network in {CONFIG}"
        ) from None
    policy.optimizer.load_state_dict(optimiser)
