"""Arithmetic on rows of float32, for the forward pass of a small network.

Rows are a whole number of BLOCKs long, and a block stays in registers. Sums are taken in a fixed
order and nothing is fused, so that every processor and every size of batch gives the same bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from quatorze.envs.jit.arrays import Ints, Matrix, Vector
from quatorze.envs.jit.primitives import compiled_as

BLOCK = 32
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_BLOCK = ir.VectorType(ir.FloatType(), BLOCK)


def _arrays(context: Any, builder: Any, call: Any, *values: Any) -> list[Any]:
    pairs = zip(call.args, values, strict=False)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def _block(builder: Any, array: Any, at: Any, kind: Any = _BLOCK) -> Any:
    return builder.bitcast(builder.gep(array.data, [at]), kind.as_pointer())


def _lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def add_rows(out: Vector, matrix: Matrix, factors: Vector, rows: Ints, number: int) -> None:
    """For the first `number` of these rows, add `factors[row] * matrix[row]` to `out`."""
    for row in rows[:number]:
        out += factors[row] * matrix[row]


@compiled_as(add_rows, lambda *arrays: types.void(*arrays[:4], types.int64))
def _add_rows(context: Any, builder: Any, call: Any, *values: Any) -> None:
    out, matrix, factors, rows = _arrays(context, builder, call, *values[:4])
    # Two blocks at a time keep the adders busy, and an odd one is left for last.
    pairs_end = builder.and_(out.nitems, _I64(-2 * BLOCK))
    for size, first, end in (2 * BLOCK, _I64(0), pairs_end), (BLOCK, pairs_end, out.nitems):
        kind = ir.VectorType(ir.FloatType(), size)
        total = cgutils.alloca_once(builder, kind)
        with cgutils.for_range_slice(builder, first, end, _I64(size)) as (start, _):
            builder.store(builder.load(_block(builder, out, start, kind), align=4), total)
            with cgutils.for_range(builder, values[4]) as loop:
                row = builder.load(builder.gep(rows.data, [loop.index]))
                factor = builder.load(builder.gep(factors.data, [row]))
                alone = builder.insert_element(kind(None), factor, _I32(0))
                at = builder.add(builder.mul(row, out.nitems), start)
                weights = builder.load(_block(builder, matrix, at, kind), align=4)
                product = builder.fmul(_lanes(builder, alone, [0] * size), weights)
                builder.store(builder.fadd(builder.load(total), product), total)
            builder.store(builder.load(total), _block(builder, out, start, kind), align=4)


def dot(one: Vector, other: Vector) -> float:
    sums = (one * other).reshape(-1, BLOCK).sum(axis=0)
    while len(sums) > 1:
        sums = np.add(*np.split(sums, 2))
    return sums[0]


@compiled_as(dot, lambda one, other: types.float32(one, other))
def _dot(context: Any, builder: Any, call: Any, *values: Any) -> Any:
    arrays = _arrays(context, builder, call, *values)
    total = cgutils.alloca_once_value(builder, _BLOCK(None))
    with cgutils.for_range_slice(builder, _I64(0), arrays[0].nitems, _I64(BLOCK)) as (start, _):
        product = builder.fmul(*(builder.load(_block(builder, a, start), align=4) for a in arrays))
        builder.store(builder.fadd(builder.load(total), product), total)
    sums = builder.load(total)
    while half := sums.type.count // 2:
        low, high = (_lanes(builder, sums, list(range(at, at + half))) for at in (0, half))
        sums = builder.fadd(low, high)
    return builder.extract_element(sums, _I32(0))
