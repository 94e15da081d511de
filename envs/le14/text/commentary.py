"""A move of Le 14 told to a person."""

from quatorze.envs.core.spec import GameSpec
from quatorze.envs.jit.arrays import Records
from quatorze.envs.le14.text.narration import lines_of


def comment(
    definition: GameSpec, before: Records | None, move: str, after: Records, seat: int | None
) -> list[str]:
    """As the seat hears it, or with None as one who sees all the cards."""
    if before is not None:
        hearer = int(before[0]["to_move"]) if seat is None else seat
        return lines_of(before[0], move, after[0], hearer)
    if seat is not None:
        return lines_of(None, move, after[0], seat)
    told = [lines_of(None, move, after[0], seat) for seat in range(after[0]["players"])]
    return [f"player {seat}'s {lines[0]}" for seat, lines in enumerate(told)] + told[0][1:]
