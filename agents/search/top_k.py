"""The k best choices, in two parallel arrays sorted by falling value. Ties keep their order."""

from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel

UNIT = 1 << 20  # values are fixed-point integers, in which this is 1.0


@inline_kernel
def _move_up(values: Ints, choices: Ints, index: int, value: int, choice: int) -> None:
    while index and values[index - 1] < value:
        values[index], choices[index] = values[index - 1], choices[index - 1]
        index -= 1
    values[index], choices[index] = value, choice


@inline_kernel
def insert_top_k(values: Ints, choices: Ints, size: int, value: int, choice: int) -> int:
    """Add a choice, unless the list is full of choices no worse. Returns the new size."""
    if size < len(values) or value > values[size - 1]:
        size = min(size + 1, len(values))
        _move_up(values, choices, size - 1, value, choice)
    return size


@inline_kernel
def sort_top_k(values: Ints, choices: Ints, size: int) -> None:
    """Restore the order after the values have changed."""
    for index in range(size):
        _move_up(values, choices, index, values[index], choices[index])


@inline_kernel
def deduplicate(choices: Ints, size: int) -> int:
    """Keep the first of each choice, without moving the values. Returns the new size."""
    kept = 0
    for index in range(size):
        choices[kept], fresh = choices[index], True
        for earlier in range(kept):
            fresh &= choices[earlier] != choices[kept]
        kept += int(fresh)
    return kept
