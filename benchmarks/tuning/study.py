"""The trials so far, and the file that keeps them."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from quatorze.benchmarks.tuning.ranges import Value
from quatorze.envs.io.errors import InputError, quoted
from quatorze.envs.io.files import locked, read_text, write_json

VERSION = 1
FILE, SUMMARY = "study.json", "tuning.json"
_LARGEST_FILE = 2**28


@dataclass(frozen=True)
class Trial:
    """Its score is biased upward once it is chosen for being the highest."""

    parameters: dict[str, Value]
    score: float
    games: int
    forfeited: int
    cut_short: int


@dataclass
class Study:
    terms: dict[str, Any]  # all that decides the trials
    trials: list[Trial]
    folder: Path | None = None

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if self.folder:
            trials = [vars(one) for one in self.trials]
            content = {"version": VERSION, "terms": self.terms, "trials": trials}
            write_json(self.folder / FILE, content)


def _read(path: Path) -> Study:
    try:
        content = json.loads(read_text(path, _LARGEST_FILE))
        if content["version"] <= VERSION:
            return TypeAdapter(Study).validate_python(content)
    except (json.JSONDecodeError, ValidationError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged, or is not a study of quatorze's") from None
    raise InputError(f"{path} has version {content['version']}; this quatorze reads {VERSION}")


@contextlib.contextmanager
def opened(folder: Path | None, terms: dict[str, Any]) -> Iterator[Study]:
    """A new study, or the one in this folder if its terms are the same."""
    if folder is None:
        yield Study(terms, [])
        return
    with locked(folder, ".study.lock", "tuning"):
        if not (folder / FILE).exists() and (folder / SUMMARY).exists():
            raise InputError(f"{folder / SUMMARY} would be overwritten: choose another folder")
        study = _read(folder / FILE) if (folder / FILE).exists() else Study(terms, [])
        for name in terms | study.terms:
            if (stored := study.terms.get(name)) != (now := terms.get(name)):
                raise InputError(
                    f"{folder} holds a study whose {name} is {quoted(stored)}, not {quoted(now)}. "
                    "Results are never mixed: choose another folder"
                )
        yield dataclasses.replace(study, folder=folder)
