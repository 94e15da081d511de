"""Training several seeds side by side, on local workers or a Ray cluster."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from quatorze.agents.handle import is_ours
from quatorze.agents.moves import WithChoose
from quatorze.agents.sources import source_files
from quatorze.benchmarks.execution.workers import check_workers, workers_for
from quatorze.envs.core.rng import check_seed
from quatorze.envs.io.errors import InputError, whole_number
from quatorze.envs.io.files import locked

MAX_SEEDS = 100
TrainOne = Callable[[Path, int], object]
Files = dict[str, bytes]


def seed_folders(folder: Path) -> list[Path]:
    """The runs that `train_seeds` left in this folder, in order."""
    found = [path for path in folder.glob("seed-*") if re.fullmatch("seed-[0-9]+", path.name)]
    return sorted(found, key=lambda path: int(path.name[5:]))


def train_side_by_side(
    train_one: TrainOne,
    out: Path,
    seeds: Sequence[int],
    workers: int | None = 1,
    ray: str | None = None,
    needs: Sequence[Any] = (),
    progress: Callable[[int, int], object] | None = None,
) -> list[Path]:
    """Call `train_one(folder, seed)` for each seed, with the folder `out/seed-N`.

    On Ray, a run's folder is copied to its node, and copied back when the run ends. The files of
    the agents in `needs` are sent too, if they are inside the working folder.
    """
    count = check_workers(None if ray is not None and workers == 1 else workers, ray) or 1
    whole_number("the number of seeds", len(seeds), 1, MAX_SEEDS)
    runs = {check_seed(seed): Path(out) / f"seed-{seed}" for seed in seeds}
    if len(runs) < len(seeds):
        raise InputError(f"a seed is given twice among {list(seeds)}")
    with contextlib.ExitStack() as stack:
        stack.enter_context(locked(out, ".seeds.lock", "training"))
        pending: list[Callable[[], Any]]
        if ray is not None:
            pool = stack.enter_context(workers_for(1, ray, (train_one, _files_of(needs))))
            pending = [
                pool.submit(_train_remotely, seed, _packed(run)) for seed, run in runs.items()
            ]
        elif count > 1:
            # No retries: a second attempt would refuse the folder that the first one left.
            pool = stack.enter_context(workers_for(count, None, train_one, attempts=1))
            pending = [pool.submit(_train_locally, run, seed) for seed, run in runs.items()]
        else:
            pending = [partial(_train_locally, train_one, run, seed) for seed, run in runs.items()]
        for done, (result, run) in enumerate(zip(pending, runs.values(), strict=True), 1):
            if files := result():
                _replace(run, files)
            if progress:
                progress(done, len(runs))
    return list(runs.values())


def _files_of(agents: Sequence[Any]) -> Files:
    paths: list[Path] = []
    for agent in agents:
        agent = agent.agent if isinstance(agent, WithChoose) else agent
        if not is_ours(agent):
            paths += source_files(agent).values()
        elif isinstance(path := getattr(agent, "path", None), Path):
            paths.append(path.absolute())
    inside = [path for path in paths if path.is_relative_to(Path.cwd()) and ".." not in path.parts]
    return {path.relative_to(Path.cwd()).as_posix(): path.read_bytes() for path in inside}


def _packed(folder: Path) -> Files:
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _replace(run: Path, files: Files) -> None:
    """If the process is killed, the old run or the new one survives, perhaps in a hidden folder."""
    scratch = Path(tempfile.mkdtemp(prefix=f".{run.name}.", dir=run.parent))
    _unpack(files, scratch / "new")
    if run.exists():
        run.rename(scratch / "old")
    (scratch / "new").rename(run)
    shutil.rmtree(scratch)


def _train_locally(train_one: TrainOne, folder: Path, seed: int) -> None:
    train_one(folder, seed)


def _train_remotely(shared: tuple[TrainOne, Files], seed: int, run_files: Files) -> Files:
    train_one, needs = shared
    with tempfile.TemporaryDirectory(prefix="quatorze-") as scratch, contextlib.chdir(scratch):
        run = Path(f"seed-{seed}")
        _unpack(needs, Path())
        _unpack(run_files, run)
        train_one(run, seed)
        return _packed(run)
