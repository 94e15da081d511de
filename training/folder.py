"""A run's folder: what is in it, and how it survives a kill.

The checkpoint is the one source of truth. Snapshots are written before the checkpoint that names
them, and every other file can be written again from those two.
"""

import contextlib
import csv
import io
import platform
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout

from quatorze.agents.saved import BEST, LATEST
from quatorze.agents.tensors import load_tensors, save_tensors
from quatorze.envs.errors import InputError
from quatorze.envs.files import as_cell, make_folder, write_atomically, write_json
from quatorze.training.config import Config
from quatorze.training.curve import draw_curve

VERSION = 1
CONFIG, CHECKPOINT, VERSIONS = "config.toml", "checkpoint.safetensors", "versions.json"
EVALUATIONS, CURVE = "evaluations.csv", "curve.png"
SNAPSHOTS, TENSORBOARD = "snapshots", "tensorboard"
# The configuration goes last, so that a folder half cleared is still known to be a run.
_OURS = (CHECKPOINT, BEST, LATEST, EVALUATIONS, CURVE, VERSIONS, SNAPSHOTS, TENSORBOARD, CONFIG)
_PACKAGES = ("quatorze", "torch", "stable-baselines3", "sb3-contrib", "numba", "numpy", "gymnasium")


class Evaluation(NamedTuple):
    steps: int
    opponent: str
    deals: int
    score: float
    low: float
    high: float


@dataclass
class Standing:
    """How far a run has come."""

    steps: int = 0
    imitated: int = 0
    seconds: float = 0.0
    environment_seconds: float = 0.0
    evaluations: list[Evaluation] = field(default_factory=list)
    pool: dict[int, float] = field(default_factory=dict)

    def best_step(self) -> int:
        """The snapshot with the best mean score in its evaluation; the later of equals."""
        totals: dict[int, float] = {}
        for row in self.evaluations:
            totals[row.steps] = totals.get(row.steps, 0.0) + row.score
        return max(totals, key=lambda steps: (totals[steps], steps))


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

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock if this one is killed."""
        lock = FileLock(make_folder(self.path) / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def clear(self) -> None:
        """Remove a run's own files, and no others."""
        for name in self.in_the_way():
            path = self / name
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def open(self, config: Config, standing: Standing) -> None:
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

    def publish(self, config: Config, standing: Standing) -> None:
        write_atomically(self / BEST, self.snapshot(standing.best_step()).read_bytes())
        table = io.StringIO()
        rows = [row._replace(opponent=as_cell(row.opponent)) for row in standing.evaluations]
        csv.writer(table).writerows([Evaluation._fields, *rows])
        write_atomically(self / EVALUATIONS, table.getvalue().encode())
        write_atomically(self / CURVE, draw_curve(config, standing.evaluations))

    def save_checkpoint(self, policy: Any, standing: Standing) -> None:
        tensors = {f"policy/{name}": value for name, value in policy.state_dict().items()}
        for number, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
        about = asdict(standing) | {"pool": list(standing.pool.items())}
        save_tensors(self / CHECKPOINT, "checkpoint", VERSION, tensors, {"standing": about})

    def read_checkpoint(self) -> tuple[dict[str, torch.Tensor], Standing]:
        """No tensors and a new standing, for a run that was stopped before its first."""
        if not (self / CHECKPOINT).exists():
            if (self / BEST).exists():
                raise InputError(f"cannot resume: {self / CHECKPOINT} is missing")
            return {}, Standing()
        tensors, about = load_tensors(self / CHECKPOINT, "checkpoint", VERSION)
        standing = Standing(**about["standing"])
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
