"""Seeding `np.random` and `random` for one call, in compiled code or in Python.

Compiled code has a Mersenne Twister of its own for each module and thread. Its words are written
directly, which is quicker than seeding it and uses the whole key.
"""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from quatorze.envs.jit.checked import Checked
from quatorze.envs.jit.primitives import compiled_as, mix

_WORDS = 624
_SIZE = 1 + _WORDS + 3  # the next word's index, the words, and a spare normal deviate with its flag
_WORD_ARRAY: Any = types.Array(types.uint32, 1, "C")


def twister(which: int) -> Any:
    """In compiled code, the state of `np.random` for 0 or of `random` for 1."""
    return np.zeros(_SIZE, np.uint32)


@compiled_as(twister, lambda which: _WORD_ARRAY(types.int64))
def _twister(context: Any, builder: Any, call: Any, which: Any) -> Any:
    from numba.cpython.randomimpl import get_state_ptr  # a warm start needs no compiler

    word = ir.IntType(64)
    states = [get_state_ptr(context, builder, name) for name in ("np", "py")]
    state = builder.select(builder.icmp_signed("==", which, word(0)), *states)
    array = context.make_array(_WORD_ARRAY)(context, builder)
    sizes = {"shape": [word(_SIZE)], "strides": [word(4)], "itemsize": word(4)}
    data = builder.bitcast(state, array.data.type)
    context.populate_array(array, data=data, meminfo=None, **sizes)
    return array._getvalue()


@Checked
def seed_twister(which: int, key: int) -> Any:
    """Returns the state as it was."""
    state = twister(which)
    before = state.copy()
    state[0] = state[1 + _WORDS] = 0
    for word in range(_WORDS):
        state[1 + word] = mix(key, which * _WORDS + word) & 0xFFFFFFFF
    return before


@Checked
def restore_twister(which: int, before: Any) -> None:
    state = twister(which)
    for word in range(_SIZE):
        state[word] = before[word]


@contextlib.contextmanager
def seeded_in_python(key: int) -> Iterator[None]:
    words = [mix(key, word) & 0xFFFFFFFF for word in range(2 * _WORDS)]
    with contextlib.ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(random.setstate, random.getstate())
        np.random.set_state(("MT19937", np.array(words[:_WORDS], np.uint32), 0, 0, 0.0))
        random.setstate((3, (*words[_WORDS:], 0), None))
        yield
