"""Loading a user's own agent from a file or a module."""

import hashlib
import importlib
import inspect
import os
import sys
import traceback
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from quatorze.agents.protocol import choose_by_acting
from quatorze.envs.errors import InputError, unknown


class Acting:
    """Gives `choose` to an agent that only has `act`."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def choose(self, view: Any) -> str:
        return choose_by_acting(self.agent, view)

    def __getattr__(self, name: str) -> Any:
        if name == "agent" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.agent, name)


def load_users_agent(home: str, name: str, seed: int | None, parameters: dict[str, Any]) -> Any:
    """Call the class `name` of the file or module `home`. This runs the user's code."""
    try:
        is_file = home.lower().endswith(".py")
        module = _load_file(Path(home).expanduser()) if is_file else _load_module(home)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot load {home}: {describe(error)}") from error
    try:
        kind = reduce(getattr, name.split("."), module)
    except AttributeError:
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise unknown(f"class in {home}:", name, classes) from None
    if not callable(kind):
        raise InputError(f"{home}:{name} is not a class")
    try:
        if seed is not None and "seed" in inspect.signature(kind).parameters:
            parameters = {"seed": seed, **parameters}
        agent = kind(**parameters)
    except Exception as error:
        raise InputError(f"cannot make {home}:{name}: {describe(error)}") from error
    if not (hasattr(agent, "choose") or hasattr(agent, "act")):
        raise InputError(f"{home}:{name} needs choose(view) or act(observations, masks)")
    if seed is not None and hasattr(agent, "new_game"):
        agent.new_game(seed)
    return agent if hasattr(agent, "choose") else Acting(agent)


def describe(error: BaseException) -> str:
    """An exception in one line, with where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    inside = frames and not isinstance(error, SyntaxError) and frames[-1].filename[0] != "<"
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if inside else ""
    return f"{type(error).__name__}: {error}{place}"


def _load_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # as for `python -m`; an installed command lacks it
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r} to load an agent from")
    path, source = path.resolve(), path.read_bytes()
    # Named by its content, so that an edit is seen and two files of one name do not clash
    name = f"quatorze_user_{hashlib.blake2b(bytes(path) + source, digest_size=8).hexdigest()}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:  # as for a script, the files beside it can be imported
            sys.path.append(str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            wide = source.startswith((b"\xff\xfe", b"\xfe\xff"))
            exec(compile(source.decode("utf-16") if wide else source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        cloudpickle.register_pickle_by_value(module)  # no worker could import it by that name
    return sys.modules[name]
