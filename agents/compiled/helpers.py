"""Decorators for the functions that compiled heuristics may call.

A snapshot of a user's code takes a function's attribute `compiled` in its place.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from quatorze.envs.core.layout import Layout
from quatorze.envs.io.errors import InputError, one_of
from quatorze.envs.jit.checked import Checked
from quatorze.envs.jit.fields import compile_reader

F = TypeVar("F", bound=Callable[..., Any])


def helper(function: F) -> F:
    vars(function)["compiled"] = Checked(function)
    return function


def beside(by_name: F) -> Callable[[Callable[..., Any]], F]:
    """Give a function of named cards a second form, which takes a field of an observation."""

    def decorate(by_field: Callable[..., Any]) -> Any:
        first = next(iter(inspect.signature(by_name).parameters))

        @wraps(by_name)
        def either(*arguments: Any, **keywords: Any) -> Any:
            cards = arguments[0] if arguments else keywords.get(first)
            is_field = isinstance(cards, np.ndarray) and cards.dtype.kind in "biu"
            return (by_field if is_field else by_name)(*arguments, **keywords)

        either.__module__ = by_field.__module__
        either.__doc__ = f"{inspect.getdoc(by_name)}\n\n{inspect.getdoc(by_field)}"
        vars(either)["compiled"] = Checked(by_field)
        return either

    return decorate


def reads(layout: Layout) -> Callable[[F], F]:
    """For a function that calls `read_field` with this layout."""

    def decorate(function: F) -> F:
        shapes = {name: (layout.start(name), layout.fields[name].shape) for name in layout}
        compile_reader(function, shapes)
        return function

    return decorate


def read_field(layout: Layout, observation: Any, name: str) -> Any:
    if np.shape(observation) != (layout.size,):
        raise InputError(f"this game's observation has {layout.size} values")
    field = layout.fields[one_of("field", name, layout)]
    values = np.asarray(observation)[layout[field.name]]
    return values.reshape(field.shape) if field.shape else int(values[0])
