"""Operations that kernels need and Numba lacks.

Each is a Python function, which runs when the compiler is off, followed by the few LLVM
instructions that replace it in compiled code. Integers are signed and 64 bits wide.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numpy.typing import NDArray

from quatorze.envs.jit.arrays import Ints, Record
from quatorze.envs.jit.compiler import interpreted_addresses

_WORD = (1 << 64) - 1
_GOLDEN = 0x9E3779B97F4A7C15
_SPLITMIX = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_INT: Any = types.int64

Emit = Callable[..., Any]


def compiled_as(
    function: Callable[..., Any], signature: Callable[..., Any]
) -> Callable[[Emit], None]:
    """Have compiled code run `emit(context, builder, argument types, *arguments)` in its place."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function
        prefer_literal = True

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return signature(*arguments)

    def register(emit: Emit) -> None:
        def lower(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
            result = emit(context, builder, call, *arguments)
            return context.get_dummy_value() if result is None else result

        infer_global(function, types.Function(Template))
        lower_builtin(function, types.VarArg(types.Any))(lower)

    return register


def on_integers(*arguments: Any) -> Any:
    return _INT(*[_INT] * len(arguments))


def signed(word: int) -> int:
    """The low 64 bits of a Python integer, as a kernel holds them."""
    return ((word & _WORD) ^ (1 << 63)) - (1 << 63)


def bit(place: int) -> int:
    return signed(1 << int(place))


@compiled_as(bit, on_integers)
def _bit(context: Any, builder: Any, call: Any, place: Any) -> Any:
    return builder.shl(_I64(1), place)


def shift_right(word: int, places: int) -> int:
    """Shift zeros in at the top, where `>>` would copy the sign."""
    return signed((int(word) & _WORD) >> int(places))


@compiled_as(shift_right, on_integers)
def _shift_right(context: Any, builder: Any, call: Any, word: Any, places: Any) -> Any:
    return builder.lshr(word, places)


def shift_left(word: int, places: int) -> int:
    return signed(int(word) << int(places))


@compiled_as(shift_left, on_integers)
def _shift_left(context: Any, builder: Any, call: Any, word: Any, places: Any) -> Any:
    return builder.shl(word, places)


def count(word: int) -> int:
    """How many bits are set."""
    return (int(word) & _WORD).bit_count()


@compiled_as(count, on_integers)
def _count(context: Any, builder: Any, call: Any, word: Any) -> Any:
    return builder.ctpop(word)


def lowest(word: int) -> int:
    """The place of the lowest set bit, or 64."""
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


@compiled_as(lowest, on_integers)
def _lowest(context: Any, builder: Any, call: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


def highest(word: int) -> int:
    """The place of the highest set bit, or -1."""
    return (int(word) & _WORD).bit_length() - 1


@compiled_as(highest, on_integers)
def _highest(context: Any, builder: Any, call: Any, word: Any) -> Any:
    return builder.sub(_I64(63), builder.ctlz(word, cgutils.false_bit))


def without_lowest(word: int) -> int:
    return signed(int(word) & (int(word) - 1))


@compiled_as(without_lowest, on_integers)
def _without_lowest(context: Any, builder: Any, call: Any, word: Any) -> Any:
    return builder.and_(word, builder.sub(word, _I64(1)))


def times(word: int, factor: int) -> int:
    """The low word of the product."""
    return signed(int(word) * int(factor))


@compiled_as(times, on_integers)
def _times(context: Any, builder: Any, call: Any, word: Any, factor: Any) -> Any:
    return builder.mul(word, factor)


def below(word: int, limit: int) -> int:
    """The high word of the unsigned product: a random word scaled into range(limit)."""
    return (int(word) & _WORD) * int(limit) >> 64


@compiled_as(below, on_integers)
def _below(context: Any, builder: Any, call: Any, word: Any, limit: Any) -> Any:
    product = builder.mul(builder.zext(word, _I128), builder.zext(limit, _I128))
    return builder.trunc(builder.lshr(product, _I128(64)), _I64)


def mix(key: int, number: int) -> int:
    """The random word with this number in the stream of this key (SplitMix64)."""
    word = (int(key) + (int(number) + 1) * _GOLDEN) & _WORD
    for places, factor in _SPLITMIX:
        word = (word ^ word >> places) * factor & _WORD
    return signed(word ^ word >> 31)


@compiled_as(mix, on_integers)
def _mix(context: Any, builder: Any, call: Any, key: Any, number: Any) -> Any:
    word = builder.add(key, builder.mul(builder.add(number, _I64(1)), _I64(_GOLDEN)))
    for places, factor in _SPLITMIX:
        word = builder.mul(builder.xor(word, builder.lshr(word, _I64(places))), _I64(factor))
    return builder.xor(word, builder.lshr(word, _I64(31)))


def _bytes_at(context: Any, builder: Any, kind: Any, array: Any, at: Any, size: int) -> Any:
    """A pointer to `size` bytes of a byte array, checked when bounds are."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, _I64(size - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [at])


def _store(builder: Any, value: Any, pointer: Any, offset: int = 0) -> None:
    target = builder.bitcast(builder.gep(pointer, [_I64(offset)]), value.type.as_pointer())
    builder.store(value, target, align=1)


def write_bits(out: NDArray[Any], at: int, word: int, size: int) -> None:
    """Write the low bits of a word, one to a byte. `size` must be a constant."""
    out[at : at + size] = [int(word) >> place & 1 for place in range(size)]


@compiled_as(write_bits, lambda out, at, word, size: types.void(out, _INT, _INT, size))
def _write_bits(
    context: Any, builder: Any, call: Any, out: Any, at: Any, word: Any, _: Any
) -> None:
    size = call.args[3].literal_value
    pointer = _bytes_at(context, builder, call.args[0], out, at, size)
    done = 0
    while done < size:
        # Widths that fill a vector register; the last piece may overlap the one before it.
        width = next((width for width in (8, 16) if size - done <= width), 32)
        while width > size:
            width //= 2
        done = min(done, size - width)
        piece = builder.trunc(builder.lshr(word, _I64(done)), ir.IntType(width))
        flags = builder.bitcast(piece, ir.VectorType(ir.IntType(1), width))
        _store(builder, builder.zext(flags, ir.VectorType(_I8, width)), pointer, done)
        done += width


def write_nibbles(out: NDArray[Any], at: int, word: int) -> None:
    """Write the 16 four-bit counts of a word, one to a byte."""
    out[at : at + 16] = [int(word) >> place & 15 for place in range(0, 64, 4)]


@compiled_as(write_nibbles, lambda out, at, word: types.void(out, _INT, _INT))
def _write_nibbles(context: Any, builder: Any, call: Any, out: Any, at: Any, word: Any) -> None:
    even, odd = (
        builder.bitcast(builder.and_(half, _I64(0x0F0F0F0F0F0F0F0F)), ir.VectorType(_I8, 8))
        for half in (word, builder.lshr(word, _I64(4)))
    )
    order = ir.VectorType(_I32, 16)([place // 2 + 8 * (place % 2) for place in range(16)])
    pointer = _bytes_at(context, builder, call.args[0], out, at, 16)
    _store(builder, builder.shuffle_vector(even, odd, order), pointer)


def write_bytes(out: NDArray[Any], at: int, source: NDArray[Any], size: int) -> None:
    """Copy the first bytes of another byte array. `size` must be a constant."""
    out[at : at + size] = source[:size]


@compiled_as(write_bytes, lambda out, at, source, size: types.void(out, _INT, source, size))
def _write_bytes(
    context: Any, builder: Any, call: Any, out: Any, at: Any, source: Any, _: Any
) -> None:
    size = call.args[3].literal_value
    target = _bytes_at(context, builder, call.args[0], out, at, size)
    origin = _bytes_at(context, builder, call.args[2], source, _I64(0), size)
    cgutils.raw_memcpy(builder, target, origin, _I64(size), 1)


def scratch(size: int) -> Ints:
    """Uninitialised integers that last until the kernel returns. `size` must be a constant."""
    return np.empty(size, np.int64)


@compiled_as(scratch, lambda size: _INT[::1](size))
def _scratch(context: Any, builder: Any, call: Any, _: Any) -> Any:
    size = call.args[0].literal_value
    array = context.make_array(call.return_type)(context, builder)
    with builder.goto_entry_block():
        data = builder.alloca(_I64, size)
    sizes = {"shape": [_I64(size)], "strides": [_I64(8)], "itemsize": _I64(8)}
    context.populate_array(array, data=data, meminfo=None, **sizes)
    return array._getvalue()


def clone(record: Record) -> Record:
    """A copy of a record that lasts until the kernel returns or this line runs again."""
    return np.array([record])[0]


@compiled_as(clone, lambda record: record(record))
def _clone(context: Any, builder: Any, call: Any, record: Any) -> Any:
    size = call.args[0].size
    with builder.goto_entry_block():
        copy = builder.bitcast(builder.alloca(_I64, (size + 7) // 8), record.type)
    cgutils.raw_memcpy(builder, copy, record, _I64(size), 1)
    return copy


def restore(record: Record, copy: Record) -> None:
    """Overwrite a record with another of its kind."""
    for name in record.dtype.names:
        record[name] = copy[name]


@compiled_as(restore, lambda record, copy: types.void(record, copy))
def _restore(context: Any, builder: Any, call: Any, record: Any, copy: Any) -> None:
    cgutils.raw_memcpy(builder, record, copy, _I64(call.args[0].size), 1)


def call_policy(address: int, state: Record, memory: Record) -> int:
    """Call the kernel at this address, which takes these two records and returns an integer."""
    return interpreted_addresses[int(address)](state, memory)


@compiled_as(call_policy, lambda address, state, memory: _INT(_INT, state, memory))
def _call_policy(
    context: Any, builder: Any, call: Any, address: Any, state: Any, memory: Any
) -> Any:
    kind = ir.FunctionType(_I64, [state.type, memory.type])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), [state, memory])
