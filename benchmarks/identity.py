"""What tells one agent from another, so that the results of a changed agent are never mixed in."""

import ast
import hashlib
import inspect
import random
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from quatorze.agents.builtin import BuiltIn
from quatorze.agents.dealer import Dealer
from quatorze.agents.users import Acting

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_PLAIN = (str, bytes, int, float, complex, type(None), np.generic, PurePath)
_MAX_DEPTH = 24
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def unwrapped(agent: Any) -> Any:
    return agent.agent if isinstance(agent, Acting) else agent


def is_ours(agent: Any) -> bool:
    return type(unwrapped(agent)).__module__.startswith("quatorze.")


def hash_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def file_hash(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_installed(path: Path | str) -> bool:
    return str(path).startswith(_LIBRARIES)


def own_module(agent: Any) -> types.ModuleType | None:
    return sys.modules.get(type(unwrapped(agent)).__module__)


def sources(module: types.ModuleType | None) -> dict[str, Path]:
    """A user's module and all that it imports from beside it, by their paths from that folder."""
    if module is None or not (file := getattr(module, "__file__", None)):
        return {}
    path = Path(file).resolve()
    depth = module.__name__.count(".") + (path.stem == "__init__")
    root, package = path.parents[depth], module.__name__.partition(".")[0]
    installed = is_installed(root)  # then its neighbours are other people's packages
    found: dict[str, Path] = {}
    waiting = [path]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(root)
        if path.is_file() and name.as_posix() not in found:
            found[name.as_posix()] = path
            for parts in _imports(path, name.parts[:-1]):
                if parts and parts[0] != "quatorze" and (parts[0] == package or not installed):
                    stems = [root.joinpath(*parts[: end + 1]) for end in range(len(parts))]
                    waiting += [stem.with_suffix(".py") for stem in stems]
                    waiting += [stem / "__init__.py" for stem in stems]
    return dict(sorted(found.items()))


def _imports(path: Path, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    yield package
    source = path.read_bytes()
    try:
        wide = source.startswith((b"\xff\xfe", b"\xfe\xff"))
        tree = ast.parse(source.decode("utf-16") if wide else source)
    except (SyntaxError, ValueError):  # such as a compiled extension
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            yield from ((*base, alias.name) for alias in node.names)


class Digest:
    """Hashes of values that are the same in every process: data by content, code by bytecode."""

    def __init__(self, dealer: Dealer, kernels: Mapping[str, str] | None = None) -> None:
        """With `kernels`, built-in agents are known by these hashes, as in results of version 1."""
        self._dealer, self._kernels = dealer, kernels
        self._open: set[int] = set()
        self._done: dict[int, tuple[object, str]] = {}

    def attributes(self, agent: Any) -> dict[str, str]:
        held = getattr(agent, "__dict__", {}) | {
            name: getattr(agent, name, None)
            for kind in type(agent).__mro__
            for name, member in vars(kind).items()
            if isinstance(member, types.MemberDescriptorType)
        }
        return {name: self(held[name]) for name in sorted(held) if name != "label"}

    def __call__(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if id(value) in self._open or len(self._open) > _MAX_DEPTH:
            return ""
        if id(value) not in self._done:
            self._open.add(id(value))
            try:
                parts = self._parts(value)
            except Exception:  # a user's object can raise anything when it is looked into
                parts = type(value).__qualname__
            self._done[id(value)] = value, hash_of(parts)
            self._open.remove(id(value))
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> object:
        if isinstance(value, list | tuple | deque):
            return [self(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(self, value))
        if isinstance(value, dict):
            return sorted((self(key), self(item)) for key, item in value.items())
        if isinstance(value, (*GENERATORS, types.ModuleType)):
            return None  # each game seeds the generators afresh
        if isinstance(value, type | types.FunctionType | types.CodeType):
            return self._code(value)
        if hasattr(type(value), "state_dict"):  # a torch module
            return type(value).__name__, self(dict(value.state_dict()))
        if hasattr(type(value), "__array__"):
            array = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
            content = self(array.tolist()).encode() if array.dtype == object else array.tobytes()
            return array.shape, hashlib.sha256(content).hexdigest()
        if is_ours(value) and (known := self._built_in(value)):
            return known
        if type(value).__module__.partition(".")[0] in ("logging", "threading", "quatorze"):
            return self.attributes(value) if isinstance(value, Acting) else None
        inner = [getattr(value, name, None) for name in ("__func__", "fget", "func", "keywords")]
        return self(type(value)), self.attributes(value), self(inner)

    def _built_in(self, agent: Any) -> object:
        definition, rules = self._dealer.definition, self._dealer.rules
        if isinstance(agent, BuiltIn):
            name, version, parameters = agent.identity(definition.name)
            if self._kernels and version == 1:
                return self._kernels.get(name), tuple(parameters.values())
            return name, version, sorted(parameters.items())
        network = agent.policy_for(definition, rules) if hasattr(agent, "policy_for") else agent
        if hasattr(network, "actor"):
            return self(network.actor), network.deterministic
        return None

    def _code(self, value: Any) -> object:
        """The user's own code in full, with the constants and helpers that it names."""
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_names, self(value.co_consts)
        home = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
        if value.__module__.startswith(("quatorze.", "builtins")) or is_installed(home):
            return value.__qualname__
        if isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if _is_code(member)}
            return self(value.__bases__), self(members | {"__module__": "", "__slotnames__": ""})
        named = [value.__globals__.get(name) for name in value.__code__.co_names]
        named += inspect.getclosurevars(value).nonlocals.values()
        return self([value.__code__, value.__defaults__, *filter(_is_code, named)])


def _is_code(value: object) -> bool:
    """Or a constant. Lists and dicts in a class or module are left out: they tend to be logs."""
    kinds = type, types.FunctionType, staticmethod, classmethod, property, tuple, np.ndarray
    return isinstance(value, (*_PLAIN, *kinds))
