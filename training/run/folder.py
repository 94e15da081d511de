"""A run's folder: what is in it, and how it survives a kill.

The checkpoint is the one source of truth. Snapshots are written before the checkpoint that names
them, and every other file can be written again from those two.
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
from quatorze.training.run.curve import draw_curve
from quatorze.training.run.progress import Evaluation, TrainingState

VERSION = 1
CONFIG, CHECKPOINT, VERSIONS = "config.toml", "checkpoint.safetensors", "versions.json"
EVALUATIONS, CURVE = "evaluations.csv", "curve.png"
SNAPSHOTS, TENSORBOARD = "snapshots", "tensorboard"
# The configuration goes last, so that a folder half cleared is still known to be a run.
_OURS = (CHECKPOINT, BEST, LATEST, EVALUATIONS, CURVE, VERSIONS, SNAPSHOTS, TENSORBOARD, CONFIG)
_PACKAGES = ("quatorze", "torch", "stable-baselines3", "sb3-contrib", "numba", "numpy", "gymnasium")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def snapshot(self, steps: int) -> Path:
        return self / SNAPSHOTS / f"{steps:012d}.safetensors"

    def in_the_way(self) -> list[str]:
        """The files of a run's names that are already there."""
        return [name for name in _OURS if (self / name).exists()]

    def clear(self) -> None:
        """Remove a run's own files, and no others."""
        for name in self.in_the_way():
            path = self / name
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def open(self, config: Config, standing: TrainingState) -> None:
        """Make the folder agree with this standing, whatever a kill left in it."""
        write_atomically(self / CONFIG, config.to_toml().encode())
        (self / SNAPSHOTS).mkdir(exist_ok=True)
        for path in (self / SNAPSHOTS).glob("[0-9]" * 12 + ".safetensors"):
            if int(path.stem) not in standing.pool:
                path.unlink()
        for draft in self.path.rglob(".*.part"):
            draft.unlink()
        versions = {name: metadata.version(name) for name in _PACKAGES}
        write_json(self / VERSIONS, {"python": platform.python_version(), **versions})
        if standing.evaluations:
            self.publish(config, standing)

    def publish(self, config: Config, standing: TrainingState) -> None:
        write_atomically(self / BEST, self.snapshot(standing.best_step()).read_bytes())
        write_csv(self / EVALUATIONS, (row._asdict() for row in standing.evaluations))
        write_atomically(self / CURVE, draw_curve(config, standing.evaluations))

    def save_checkpoint(self, policy: Any, standing: TrainingState) -> None:
        tensors = {f"policy/{name}": value for name, value in policy.state_dict().items()}
        for number, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
        about = asdict(standing) | {"pool": list(standing.pool.items())}
        save_tensors(self / CHECKPOINT, "checkpoint", VERSION, tensors, {"standing": about})

    def read_checkpoint(self) -> tuple[dict[str, torch.Tensor], TrainingState]:
        """No tensors and a new standing, for a run that was stopped before its first."""
        if not (self / CHECKPOINT).exists():
            if (self / BEST).exists():
                raise InputError(f"cannot resume: {self / CHECKPOINT} is missing")
            return {}, TrainingState()
        tensors, about = load_tensors(self / CHECKPOINT, "checkpoint", VERSION)
        standing = TrainingState(**about["standing"])
        standing.evaluations = [Evaluation(*row) for row in standing.evaluations]
        standing.pool = dict(standing.pool)
        for steps in standing.pool:
            if not self.snapshot(steps).exists():
                raise InputError(f"cannot resume: {self.snapshot(steps)} is missing")
        return tensors, standing


def restore(policy: Any, tensors: dict[str, torch.Tensor]) -> None:
    """Put a checkpoint's weights and Adam's moments back."""
    weights, optimiser = {}, policy.optimizer.state_dict()
    for key, value in tensors.items():
        part, *path = key.split("/")
        if part == "policy":
            weights[path[0]] = value
        else:
            optimiser["state"].setdefault(int(path[0]), {})[path[1]] = value
    try:
        policy.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"cannot resume: the checkpoint is not of the network in {CONFIG}"
        ) from None
    policy.optimizer.load_state_dict(optimiser)
