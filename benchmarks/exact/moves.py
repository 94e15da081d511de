"""A whole move as one integer: its actions in ascending order, the first in the lowest bits."""

from collections.abc import Iterable

from quatorze.envs.jit.compiler import inline_kernel

BITS = 7  # hold an action + 1
LOWEST = (1 << BITS) - 1
MAX_MOVES = 64  # in one position. A game that has more is far beyond MAX_GAMES.


def pack_move(actions: Iterable[int]) -> int:
    return sum(action + 1 << BITS * place for place, action in enumerate(sorted(actions)))


def unpack_move(move: int) -> list[int]:
    return [(move >> shift & LOWEST) - 1 for shift in range(0, move.bit_length(), BITS)]


@inline_kernel
def with_action(move: int, action: int) -> int:
    shift = 0
    while 0 < move >> shift & LOWEST <= action:
        shift += BITS
    return move & (1 << shift) - 1 | (action + 1 | move >> shift << BITS) << shift
