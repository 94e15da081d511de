"""A short list of choices, kept in falling order of merit. The earlier of equals stays ahead."""

from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel

UNIT = 1 << 20  # merits are whole numbers of its inverse


@inline_kernel
def move_up(merits: Ints, choices: Ints, place: int, merit: int, choice: int) -> None:
    while place and merits[place - 1] < merit:
        merits[place], choices[place] = merits[place - 1], choices[place - 1]
        place -= 1
    merits[place], choices[place] = merit, choice


@inline_kernel
def insert_top_k(merits: Ints, choices: Ints, listed: int, merit: int, choice: int) -> int:
    """Add a choice; in a full list, only if it beats the last. Returns the list's length."""
    if listed < len(merits) or merit > merits[listed - 1]:
        listed = min(listed + 1, len(merits))
        move_up(merits, choices, listed - 1, merit, choice)
    return listed


@inline_kernel
def reorder(merits: Ints, choices: Ints, listed: int) -> None:
    for place in range(listed):
        move_up(merits, choices, place, merits[place], choices[place])


@inline_kernel
def without_repeats(choices: Ints, listed: int) -> int:
    """Close up the list, whose merits are no longer wanted. Returns its new length."""
    kept = 0
    for place in range(listed):
        choices[kept], fresh = choices[place], True
        for earlier in range(kept):
            fresh &= choices[earlier] != choices[kept]
        kept += int(fresh)
    return kept
