"""Agents by name: `NAME` or `NAME:key=value,key=value`.

A name is a built-in, the path of a saved policy or training folder, `sb3:path`, `file.py:Class`
or `package.module:Class`. The parameter `label` sets what tables call the agent.
"""

import contextlib
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from quatorze.agents.builtin import BuiltIn, built_in_names
from quatorze.agents.match import Entrant
from quatorze.agents.users import load_users_agent
from quatorze.envs.chance import check_seed
from quatorze.envs.errors import InputError, WrongType, quoted, unknown
from quatorze.envs.room import name_of
from quatorze.envs.words import parse_assignments

PRETRAINED = "pretrained"
_PARAMETERS = re.compile(r":(?=\s*[A-Za-z_]\w*\s*=)")
_CLASS = re.compile(r"(?P<home>.+\.(?i:py)|[A-Za-z_][\w.]+):(?P<name>[^\W\d][\w.]*)")


def make_agent(name: str | os.PathLike[str], seed: int | None = None, **parameters: Any) -> Any:
    """The agent of this name. Keywords add to the parameters in the name."""
    if not isinstance(name, str | os.PathLike):
        raise WrongType(f"an agent's name must be text or a path, not {quoted(name)}")
    base, given = split_name(os.fspath(name))
    parameters = given | parameters
    label = str(parameters.pop("label", os.fspath(name).strip()))
    agent = _make(base, None if seed is None else check_seed(seed), parameters)
    with contextlib.suppress(AttributeError):  # a user's class may have no room for it
        agent.label = label
    return agent


def split_name(name: str) -> tuple[str, dict[str, Any]]:
    """What is named, and the parameters after it."""
    if os.path.exists(name):
        return name, {}
    base, *rest = _PARAMETERS.split(name, maxsplit=1)
    return base.strip(), parse_assignments(rest[0].split(",") if rest else [], as_text=("label",))


def _make(base: str, seed: int | None, parameters: dict[str, Any]) -> Any:
    if base.lower() in built_in_names():
        return BuiltIn(base.lower(), parameters.pop("seed", seed), **parameters)
    if base.lower() == PRETRAINED:
        from quatorze.agents.shipped import Pretrained  # imports torch

        return Pretrained(parameters.pop("seed", seed), parameters)
    if base.lower().startswith("sb3:"):
        from quatorze.agents.sb3 import Sb3Agent  # imports torch

        return Sb3Agent(Path(base[4:].strip()).expanduser(), seed, parameters)
    if base and os.path.exists(path := os.path.expanduser(base)):
        if path.lower().endswith(".py"):
            raise InputError(f"name the class in the file too, as in {base}:MyAgent")
        from quatorze.agents.saved import SavedPolicy  # imports torch

        return SavedPolicy.load(Path(path), seed, parameters)
    head = base.partition(":")[0].strip().lower()
    known = [*built_in_names(), PRETRAINED]
    if head in known:
        raise InputError(f"{quoted(base)}: parameters are written as in {head}:name=value")
    if found := _CLASS.fullmatch(base):
        return load_users_agent(found["home"], found["name"], seed, parameters)
    if re.search(r"[/\\.]", base):
        raise InputError(f"there is no file or folder {base!r} to load an agent from")
    raise unknown("agent", base, known)


def entrant(agent: Any) -> Entrant:
    """From a name, a live object, or a pair of a label and either."""
    if isinstance(agent, Entrant):
        return agent
    if isinstance(agent, tuple) and len(agent) == 2:
        return entrant(agent[1])._replace(label=str(agent[0]))
    if isinstance(agent, str | os.PathLike):
        label = split_name(os.fspath(agent))[1].get("label", os.fspath(agent).strip())
        return Entrant(label, partial(_make_in, os.getcwd(), agent))
    return Entrant(name_of(agent), lambda: agent)


def _make_in(folder: str, name: str | os.PathLike[str]) -> Any:
    """A worker that outlives a change of folder must still read paths as the caller meant them."""
    with contextlib.nullcontext() if folder == os.getcwd() else contextlib.chdir(folder):
        return make_agent(name)
