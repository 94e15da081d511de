"""The agent that is tuned: its parameters, and the agent with other values for them."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from quatorze.agents.builtin import BuiltIn, Parameter, built_ins
from quatorze.agents.global_state import made_reproducibly
from quatorze.agents.handle import AgentHandle
from quatorze.agents.loading import load_agent, name_of, split_name
from quatorze.agents.protocol import has_act, has_choose
from quatorze.agents.users import describe_error
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError, WrongType, quoted


class Variants:
    """Takes an agent's name, or what makes the agent when it is called with parameters.

    Attributes:
        defaults: Those of the agent's parameters that are known to have one.
        start: The same, with the values that the name gives.
        limits: For a built-in, the limits of each parameter.
    """

    def __init__(self, agent: Any, spec: GameSpec, rules: Rules) -> None:
        self._spec, self._rules, self._make = spec, rules, agent
        self._base: str | None = None
        self._given: dict[str, Any] = {}
        if type(agent) is BuiltIn:
            self._base, self._given = agent.name, dict(agent.parameters)
        elif (name := name_of(agent)) is not None:
            self._base, self._given = split_name(name)
            self._given.pop("label", None)
        elif not callable(agent) or (_is_agent(agent) and not _is_compiled(agent, spec, rules)):
            raise WrongType(f"tuning makes agents, so give a name or a class, not {quoted(agent)}")
        self.limits: Mapping[str, Parameter] = {}
        self.defaults = self._defaults(self.load("start", {}))
        self.start = self.defaults | self._given

    def _defaults(self, handle: AgentHandle) -> dict[str, Any]:
        agent, game = handle.agent, self._spec.name
        if type(agent) is BuiltIn and self._base:
            self.limits = built_ins(game)[agent.name].offered
            return {name: parameter.default for name, parameter in self.limits.items()}
        if self._base is None and not _is_agent(self._make):
            return _defaults_in(self._make)
        if handle.mode == "compiled":
            return dict(agent.identity(game)[2])
        # A name may also be that of a function, whose parameters are not its agent's.
        is_class = (self._base or "").endswith(type(agent).__name__)
        return _defaults_in(type(agent)) if is_class else {}

    def name(self, values: Mapping[str, Any]) -> str | None:
        """What loads the agent with these values; None if it was not given by name."""
        if self._base is None:
            return None
        pairs = [_assignment(*pair) for pair in {**self._given, **values}.items()]
        return f"{self._base}:{','.join(pairs)}" if pairs else self._base

    def load(self, label: str, values: Mapping[str, Any]) -> AgentHandle:
        agent = self.name(values)
        try:
            agent = made_reproducibly(partial(self._make, **values)) if agent is None else agent
        except Exception as error:  # a user's constructor can raise anything
            why = describe_error(error)
            raise InputError(f"cannot make the agent with {dict(values)}: {why}") from error
        return load_agent((label, agent), self._spec, self._rules, reproducible=True)


def _is_agent(given: Any) -> bool:
    return not isinstance(given, type) and (has_act(given) or has_choose(given))


def _is_compiled(agent: Any, spec: GameSpec, rules: Rules) -> bool:
    return load_agent(agent, spec, rules).mode == "compiled"


def _defaults_in(make: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(make).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def _assignment(name: str, value: Any) -> str:
    """Spelt so that it reads back as this value: the text "7" needs quotes."""
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    for text in (f"{name}={value}", f"{name}='{value}'", f"{name}=({value})"):
        try:
            if split_name(f"agent:{text}")[1] == {name: value}:
                return text
        except InputError:
            continue
    raise InputError(f"{name}={quoted(value)} cannot be written in an agent's name")
