"""An agent as a match takes it: checked, identified, and ready to be sent to other processes."""

import atexit
import copy
import os
import random
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from quatorze.agents.builtin import BuiltIn, roster
from quatorze.agents.dealer import Dealer
from quatorze.benchmarks import identity
from quatorze.benchmarks.identity import Digest, hash_of
from quatorze.envs.errors import InputError, quoted
from quatorze.envs.room import policy_of

MAX_LABEL = 300
# For a live agent: its hash after a match, and before. What play did to it is not a change.
_PLAYED: dict[tuple[int, str], str] = {}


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


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@dataclass(frozen=True)
class Parcel:
    """An agent on its way to another process."""

    label: str
    way: str
    ours: bool
    maker: bytes
    hashes: dict[Path, str]  # of the files that making it reads again
    files: dict[str, bytes]  # the modules that it imports, for a machine that lacks them

    def unpack(self) -> str | None:
        """The folder to import from, if there is one. It lasts as long as this process."""
        if not self.files:
            return None
        folder = tempfile.mkdtemp(prefix="quatorze-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        unpack(self.files, Path(folder))
        return folder

    def open(self, modules: str | None) -> Any:
        for path, known in self.hashes.items():
            if not path.is_file() or identity.file_hash(path) != known:
                raise InputError(f"{path} was changed during play. Put it back to go on")
        if modules:
            sys.path.insert(0, modules)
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
        }
        if self.policy and isinstance(agent, BuiltIn):
            names = roster(self.dealer.definition.name)[agent.name].parameters
            parameters = dict(zip(names, self.policy.parameters, strict=False))
        files = {name: self._hashes[path] for name, path in self.sources.items() if self.name}
        if isinstance(path := held.get("path"), Path) and path.is_file() and self.ours:
            files[os.fspath(path)] = identity.file_hash(path)
        state = self._hash()
        self._before = _PLAYED.get((id(self.agent), state), state)
        return {
            "name": self.name or f"<a live {type(agent).__qualname__}>",
            "parameters": parameters | self.parameters,
            "files": files,
            "version": str(getattr(agent, "version", "")),
            "hash": self._before,
        }

    def _hash(self) -> str:
        agent, digest = identity.unwrapped(self.agent), Digest(self.dealer)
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
        agent, module = self.agent, identity.own_module(self.agent)
        try:
            maker = cloudpickle.dumps(self.make if anew else lambda: agent)
        except Exception as error:  # pickling can raise anything
            remedy = "Open such things in new_game, or drop them in __getstate__"
            raise InputError(
                f"cannot send the agent {self.label} to another process: {error}. {remedy}"
            ) from None
        script = getattr(module, "__file__", None) if module is sys.modules["__main__"] else None
        paths = {name: path for name, path in self.sources.items() if far and str(path) != script}
        files = {name: path.read_bytes() for name, path in paths.items()}
        return Parcel(self.label, self.way, self.ours, maker, self._hashes if anew else {}, files)


def check_label(label: str) -> str:
    if not label.strip() or len(label) > MAX_LABEL or any(map(_unshowable, label)):
        raise InputError(
            f"a label is 1 to {MAX_LABEL} characters, none a control code, not {quoted(label)}"
        )
    return label


def _unshowable(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff"
