"""An agent as a match takes it: checked, identified, and ready to be sent to other processes."""

import copy
import json
import os
import random
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from quatorze.agents.builtin import BuiltIn
from quatorze.agents.dealer import Dealer
from quatorze.benchmarks import identity
from quatorze.benchmarks.identity import Digest, hash_of
from quatorze.envs.errors import InputError, quoted
from quatorze.envs.room import policy_of

MAX_LABEL = 300
# For a live agent: by its hash after play, its description before. What play did is not a change.
_PLAYED: dict[tuple[int, str], dict[str, Any]] = {}


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Leave the global random generators as they were found."""
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.set_rng_state(states[2])


def made(make: Callable[[], Any]) -> Any:
    """What an agent draws from the global generators as it is made is always the same."""
    with borrowed_generators():
        seed_everything(0)
        return make()


class Modules(MetaPathFinder, Loader):
    """Imports a user's modules from memory, by their paths from the folder that held them."""

    def __init__(self, files: Mapping[str, tuple[str, bytes]]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        package = any(path.startswith(f"{stem}/") for path in self._files)
        found = self._files.get(f"{stem}/__init__.py" if package else f"{stem}.py")
        known = package or found
        return ModuleSpec(name, self, loader_state=found, is_package=package) if known else None

    def exec_module(self, module: Any) -> None:
        if found := module.__spec__.loader_state:
            module.__file__, source = found
            exec(compile(source, module.__file__, "exec"), vars(module))


@dataclass(frozen=True)
class Parcel:
    """An agent on its way to another process."""

    label: str
    way: str
    ours: bool
    maker: bytes
    hashes: dict[Path, str]  # of the files that making it reads again
    modules: dict[str, tuple[str, bytes]]  # those that it imports, for a machine that lacks them

    def open(self) -> Any:
        for path, known in self.hashes.items():
            if not path.is_file() or identity.file_hash(path) != known:
                raise InputError(f"{path} was changed during play. Put it back to go on")
        if self.modules:
            sys.meta_path.insert(0, Modules(self.modules))
        return made(lambda: cloudpickle.loads(self.maker)())


@dataclass(eq=False)
class Contestant:
    label: str
    name: str | None  # None for a live object
    make: Callable[[], Any]
    dealer: Dealer
    parameters: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.agent = made(self.make)
        self.policy = policy_of(self.agent, self.dealer.definition, self.dealer.rules)
        self.way = "compiled" if self.policy else "act" if hasattr(self.agent, "act") else "choose"
        self.ours = identity.is_ours(self.agent)
        self.sources = {} if self.ours else identity.sources(identity.own_module(self.agent))
        self._hashes = {path: identity.file_hash(path) for path in self.sources.values()}

    @property
    def live(self) -> bool:
        """A user's own object, which plays in this process where it can."""
        return self.name is None and not self.ours

    def twin(self) -> Any:
        """For a second seat at one table. A live agent that remembers no game can take both."""
        if self.name:
            return made(self.make)
        try:
            return copy.deepcopy(self.agent) if hasattr(self.agent, "new_game") else self.agent
        except Exception as error:  # copying can raise anything
            raise InputError(f"cannot copy {self.label} for its second seat: {error}") from None

    def describe(self) -> dict[str, Any]:
        """What the results file keeps of it. Only `hash` decides whether it has changed."""
        agent = identity.unwrapped(self.agent)
        held = getattr(agent, "__dict__", {})
        parameters = {
            name: value
            for name, value in held.items()
            if isinstance(value, bool | int | float | str) and name != "label" and name[0] != "_"
            if self.ours or not self.name  # a name gives a user's agent all its parameters
        }
        version = getattr(agent, "version", "")
        if self.policy and isinstance(agent, BuiltIn):
            _, version, parameters = agent.identity(self.dealer.definition.name)
        files = {name: self._hashes[path] for name, path in self.sources.items() if self.name}
        if isinstance(path := held.get("path"), Path) and path.is_file() and self.ours:
            files[os.fspath(path)] = identity.file_hash(path)
        state = self._hash()
        self._before = _PLAYED.get((id(self.agent), state)) or {
            "name": self.name or f"<a live {type(agent).__qualname__}>",
            "parameters": parameters | self.parameters,
            "files": files,
            "version": str(version),
            "hash": state,
        }
        return self._before

    def was(self, stored: Mapping[str, Any]) -> bool:
        """Whether this is the agent that results of version 1 describe so."""
        if self.ours and isinstance(self.agent, BuiltIn) and not stored["version"]:
            name, version, parameters = self.agent.identity(self.dealer.definition.name)
            if stored["name"].partition(":")[0].strip().lower() == name:
                return version == 1 and stored["parameters"] == parameters
        known = json.loads(Path(__file__).with_name("kernels-735ecc3.json").read_bytes())
        tables = (games[self.dealer.definition.name] for games in known.values())
        return any(self._hash(kernels) == stored["hash"] for kernels in tables)

    def _hash(self, kernels: Mapping[str, str] | None = None) -> str:
        agent, digest = identity.unwrapped(self.agent), Digest(self.dealer, kernels)
        if self.ours:
            return hash_of(digest(agent))
        policy = self.policy and (self.policy.kernel.fingerprint, self.policy.parameters)
        state = digest.attributes(agent)
        if self.name:
            # What differs each time that it is made, such as the time of day, says nothing.
            again = digest.attributes(identity.unwrapped(made(self.make)))
            state = {name: value for name, value in state.items() if again.get(name) == value}
        code = list(self._hashes.values()) if self.name else digest(type(agent))
        version = str(getattr(agent, "version", ""))
        given = sorted(self.parameters.items())
        return hash_of(type(agent).__qualname__, code, state, policy, version, given)

    def note_play(self) -> None:
        if self.live and hasattr(type(self.agent), "__weakref__"):
            key = id(self.agent), self._hash()
            _PLAYED[key] = self._before
            weakref.finalize(self.agent, _PLAYED.pop, key, None)

    def parcel(self, far: bool) -> Parcel:
        """A user's named agent is made anew from its file, unless that is on another machine."""
        anew = self.name is not None and not self.ours and not far
        agent = self.agent
        try:
            maker = cloudpickle.dumps(self.make if anew else lambda: agent)
        except Exception as error:  # pickling can raise anything
            remedy = "Open such things in new_game, or drop them in __getstate__"
            raise InputError(
                f"cannot send the agent {self.label} to another process: {error}. {remedy}"
            ) from None
        files = {
            name: (str(path), path.read_bytes())
            for name, path in self.sources.items()
            if far and path.suffix == ".py" and not identity.is_installed(path)
        }
        return Parcel(self.label, self.way, self.ours, maker, self._hashes if anew else {}, files)


def check_label(label: str) -> str:
    if not label.strip() or len(label) > MAX_LABEL or any(map(_unshowable, label)):
        raise InputError(
            f"a label is 1 to {MAX_LABEL} characters, none a control code, not {quoted(label)}"
        )
    return label


def _unshowable(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff"
