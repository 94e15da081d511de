"""Work space that is too large for a thread's stack, which may have as little as 128 KiB."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.primitives import compiled_as

_I64, _POINTER = ir.IntType(64), cgutils.voidptr_t
_INT: Any = types.int64


def allocate(size: int) -> Ints:
    """Uninitialised integers. The kernel must `release` them on every path before it returns."""
    return np.empty(size, np.int64)


@compiled_as(allocate, lambda size: _INT[::1](_INT))
def _allocate(context: Any, builder: Any, call: Any, size: Any) -> Any:
    kind = ir.FunctionType(_POINTER, [_I64])
    malloc = cgutils.get_or_insert_function(builder.module, kind, "malloc")
    memory = builder.call(malloc, [builder.mul(size, _I64(8))])
    cgutils.guard_memory_error(context, builder, memory, "no memory for a kernel's work space")
    array = context.make_array(call.return_type)(context, builder)
    sizes = {"shape": [size], "strides": [_I64(8)], "itemsize": _I64(8)}
    data = builder.bitcast(memory, _I64.as_pointer())
    context.populate_array(array, data=data, meminfo=None, **sizes)
    return array._getvalue()


def release(array: Ints) -> None:
    """Give back what `allocate` returned."""


@compiled_as(release, lambda array: types.void(array))
def _release(context: Any, builder: Any, call: Any, array: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [_POINTER])
    free = cgutils.get_or_insert_function(builder.module, kind, "free")
    data = context.make_array(call.args[0])(context, builder, array).data
    builder.call(free, [builder.bitcast(data, _POINTER)])
