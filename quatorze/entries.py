"""From what a user enters in a match or tournament to its sides and contestants."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quatorze.agents.builtin import roster
from quatorze.agents.match import Dealer
from quatorze.benchmarks.contestants import Contestant, check_label
from quatorze.benchmarks.schedule import MAX_AGENTS, Side
from quatorze.benchmarks.seeds import seed_folders
from quatorze.envs.errors import InputError, WrongType, quoted
from quatorze.envs.games import game_name
from quatorze.names import PRETRAINED, entrant, split_name

Agents = Sequence[Any] | Mapping[str, Any]


def _name(agent: Any) -> str | None:
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else None


def _with(name: str, **parameters: Any) -> str:
    """The name with these parameters added; a label of None is taken out."""
    base, given = split_name(name)
    items = (given | parameters).items()
    pairs = [f"{key}={value}" for key, value in items if (key, value) != ("label", None)]
    return f"{base}:{','.join(pairs)}" if pairs else base


def _seeds_in(agent: Any) -> list[str]:
    """For a folder of several seeds' runs, the name of each."""
    if (name := _name(agent)) is None:
        return []
    base, given = split_name(name)
    runs = seed_folders(Path(base).expanduser()) if base else []
    return [_with(str(run), **given | {"label": None}) for run in runs]


def built_ins_of(game: str) -> list[str]:
    return [*roster(game_name(game)), PRETRAINED]


def snapshots_of(run: str) -> dict[int, list[Path]]:
    """By steps; for a folder of several seeds, the snapshots that all have."""
    folder = Path(run).expanduser()
    found = [
        {int(path.stem): path for path in one.glob(f"snapshots/{'[0-9]' * 12}.safetensors")}
        for one in seed_folders(folder) or [folder]
    ]
    if not (steps := sorted(set.intersection(*map(set, found)))):
        raise InputError(f"{run} holds no snapshots: it is not a training run")
    return {step: [paths[step] for paths in found] for step in steps}


@dataclass
class Entry:
    label: str
    members: list[Any]
    words: list[str]  # that enter it on the command line
    run: str | None = None
    steps: int = 0
    labelled: bool = True  # by the user, or by a name


@dataclass
class Entries:
    entries: list[Entry] = field(default_factory=list)

    def add(self, agents: Agents) -> None:
        if not isinstance(agents, list | tuple | Mapping):
            raise WrongType(f"agents must be a list, or a dict by label, not {quoted(agents)}")
        items: list[Any] = list(agents.items() if isinstance(agents, Mapping) else agents)
        for item in items:
            paired = type(item) is tuple and len(item) == 2
            label, agent = (str(item[0]), item[1]) if paired else (None, item)
            if isinstance(agent, list):
                if label is None or not agent:
                    raise InputError("a method is a label and its seeds, as in {'ppo': [run, run]}")
                names = [_name(one) or f"<{entrant(one).label}>" for one in agent]
                words = [word for name in names for word in ("--method", f"{label}={name}")]
                members = [seed for one in agent for seed in _seeds_in(one) or [one]]
                self.entries.append(Entry(label, members, [label, *words]))
                continue
            name, shown = _name(agent), entrant(agent).label if label is None else label
            if name is None:
                words = [f"<{shown}>"]
            elif label and "," in label:  # which would end a parameter
                words = [label, "--method", f"{label}={name}"]
            else:
                words = [_with(name, label=label) if label else name]
            members = _seeds_in(agent) or [agent]
            self.entries.append(Entry(shown, members, words, labelled=paired or bool(name)))

    def add_snapshots(self, run: str) -> None:
        words = ["--snapshots", run]
        run = os.path.normpath(run)
        for steps, paths in snapshots_of(run).items():
            self.entries.append(Entry(f"{run}@{steps}", list(paths), words, run, steps))
            words = []

    def label_of(self, built_in: str) -> str | None:
        """That of the first entry that is this built-in, as it comes."""
        for entry in self.entries:
            name = _name(entry.members[0]) if len(entry.members) == 1 else None
            if name and _with(name, label=None).lower() == built_in:
                return entry.label
        return None

    def cast(self, dealer: Dealer, twins: bool) -> tuple[list[Side], dict[str, Contestant]]:
        """Make and check every agent. With `twins`, a label that comes again is numbered."""
        if (agents := sum(len(entry.members) for entry in self.entries)) > MAX_AGENTS:
            raise InputError(f"{agents:,} agents are more than the limit of {MAX_AGENTS}")
        sides: dict[str, Side] = {}
        contestants: dict[str, Contestant] = {}
        for entry in self.entries:
            label = check_label(entry.label)
            if label in sides and entry.labelled and not twins:
                raise InputError(
                    f"two agents are called {label!r}: label them, as in greedy:label=A"
                )
            label = next(name for name in _numbered(label) if name not in sides)
            labels = []
            for number, member in enumerate(entry.members, 1):
                name, made = _name(member), entrant(member)
                own = f"{label}: {made.label if name else number}"
                labels.append(own := label if len(entry.members) == 1 else own)
                if own in contestants:
                    raise InputError(f"{own!r} is entered twice")
                parameters = split_name(_with(name, label=None))[1] if name else {}
                contestants[own] = Contestant(own, name, made.make, dealer, parameters)
            sides[label] = Side(label, tuple(labels), entry.run, entry.steps)
        return list(sides.values()), contestants

    def command(self, kind: str, dealer: Dealer, **flags: Any) -> str:
        words = ["quatorze", kind, dealer.definition.name]
        words += [word for entry in self.entries for word in entry.words]
        for name, value in dealer.rules.changed().items():
            words += ["--rule", f"{name}={str(value).lower()}"]
        for name, value in {"seed": dealer.seed, **flags}.items():
            if value is not None and value is not False:
                words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return shlex.join(words)


def _numbered(label: str) -> Iterator[str]:
    yield label
    yield from (f"{label} #{number}" for number in range(2, MAX_AGENTS + 2))
