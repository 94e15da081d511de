"""`nth_bit(word, n)`: the place of set bit number `n`, found as fast as the processor allows."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from quatorze.envs.jit.compiler import inline_kernel
from quatorze.envs.jit.primitives import (
    bit,
    compiled_as,
    lowest,
    on_integers,
    shift_left,
    shift_right,
    times,
)

_EACH_BYTE = 0x0101010101010101
_NTH_BIT = np.array(
    [([place for place in range(8) if byte >> place & 1] + [0] * 8)[:8] for byte in range(256)],
    np.int8,
)


@inline_kernel
def by_counting(word: int, n: int) -> int:
    """Without a branch, from running counts by byte."""
    even, odd = word & 0x5555555555555555, word >> 1 & 0x5555555555555555
    counts = even ^ odd | shift_left(even & odd, 1)  # a sum could overflow, which is undefined
    counts = (counts & 0x3333333333333333) + (counts >> 2 & 0x3333333333333333)
    running = times((counts + (counts >> 4)) & 0x0F0F0F0F0F0F0F0F, _EACH_BYTE)
    passed = ((n * _EACH_BYTE | 0x4040404040404040) - running) >> 6 & _EACH_BYTE
    place = shift_right(times(passed, _EACH_BYTE), 56) * 8
    earlier = shift_right(times(running, 256), place) & 7
    return place + int(_NTH_BIT[shift_right(word, place) & 255, (n - earlier) & 7])


def deposit(bits: int, word: int) -> int:
    """Put the low bits, in order, into the places of the word's set bits."""
    places = [place for place in range(64) if int(word) >> place & 1]
    return sum(bit(place) for number, place in enumerate(places) if bits >> number & 1)


@compiled_as(deposit, on_integers)
def _deposit(context: Any, builder: Any, call: Any, bits: Any, word: Any) -> Any:
    kind = ir.FunctionType(word.type, [word.type] * 2)
    pdep = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
    return builder.call(pdep, [bits, word])


@inline_kernel
def by_depositing(word: int, n: int) -> int:
    return lowest(deposit(bit(n), word))


def _deposits_quickly() -> bool:
    config: Any = numba.config
    for_this_host = config.CPU_NAME is None and config.CPU_FEATURES is None
    in_microcode = binding.get_host_cpu_name() in ("bdver4", "znver1", "znver2")
    return for_this_host and "+bmi2" in get_host_cpu_features() and not in_microcode


nth_bit = by_depositing if _deposits_quickly() else by_counting
