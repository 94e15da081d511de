"""Starting, resuming and stopping a training run."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quatorze.agents.global_state import preserved_generators, torch_threads
from quatorze.agents.neural.saved import BEST, LATEST
from quatorze.envs.io.errors import InputError
from quatorze.envs.io.files import locked
from quatorze.training.run.config import Config, read_settings
from quatorze.training.run.folder import CONFIG, RunFolder
from quatorze.training.run.progress import Evaluation, TrainingProgress, TrainingState
from quatorze.training.self_play.trainer import Trainer

MAY_CHANGE = ("steps", "device", "threads")


@dataclass(frozen=True)
class TrainingRun:
    """A finished run. It can be used as the path of its folder, or as an agent: its best policy.

    Attributes:
        path: The run's folder.
        config: Every setting, with the defaults filled in.
        steps: The learner's decisions so far, not counting a warm start.
        seconds: The time spent training, over all resumptions.
        environment_seconds: The part of that time spent in the games and the fixed opponents.
        evaluations: One for each snapshot and evaluation opponent, in order.
    """

    path: Path
    config: Config
    steps: int
    seconds: float
    environment_seconds: float
    evaluations: list[Evaluation]

    @property
    def best(self) -> Path:
        """The file of the policy with the best mean evaluation."""
        return self.path / BEST

    @property
    def latest(self) -> Path:
        """The file of the newest policy."""
        return self.path / LATEST

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


def train_run(
    out: Path,
    layers: Sequence[Mapping[str, Any]],
    live: Mapping[str, Any],
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[TrainingProgress], object] | None = None,
) -> TrainingRun:
    """Train with these layers of settings. On Ctrl-C, save a checkpoint and then re-raise.

    `live` holds the agents given as objects, by their names in the settings, such as `<MyAgent>`.
    """
    if resume and overwrite:
        raise InputError("choose to resume or to overwrite, not both")
    folder = RunFolder(out)
    _configure(folder, layers, resume, overwrite)  # before the lock creates the folder
    with locked(out, ".lock", "training"), preserved_generators(), _interruptible() as interrupted:
        config = _configure(folder, layers, resume, overwrite)
        with torch_threads(config.threads):
            tensors, state = folder.read_checkpoint() if resume else ({}, TrainingState())
            trainer = Trainer(config, folder, live, tensors, state)
            if overwrite:
                folder.clear()
            trainer.run(progress or (lambda report: None), interrupted.is_set)
    if interrupted.is_set():
        raise KeyboardInterrupt
    seconds = state.seconds, state.environment_seconds
    return TrainingRun(out, config, state.steps, *seconds, state.evaluations)


def _configure(
    folder: RunFolder, layers: Sequence[Mapping[str, Any]], resume: bool, overwrite: bool
) -> Config:
    if not (resume and (folder / CONFIG).exists()):
        config = Config.of(*layers)
        if (found := folder.existing_files()) and not overwrite:
            raise InputError(
                f"{folder.path} already holds a run ({found[-1]} is there). Go on with --resume, "
                "replace it with --overwrite, or choose another folder"
            )
        return config
    stored = read_settings(folder / CONFIG)
    before, config = Config.of(stored).to_dict(), Config.of(stored, *layers)
    for name, value in config.to_dict().items():
        if value != before[name] and name not in MAY_CHANGE:
            raise InputError(
                f"the run in {folder.path} has {name} = {before[name]!r}, not {value!r}. "
                f"Only {', '.join(MAY_CHANGE)} may change when it resumes"
            )
    return config


@contextlib.contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """The first Ctrl-C stops the run after the current update; a second stops it at once."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def on_interrupt(number: int, frame: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
