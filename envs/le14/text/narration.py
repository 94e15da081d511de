"""A game of Le 14 told to one seat. Every move is public; of hands it reads only the seat's own."""

from quatorze.envs.core.events import Event
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.le14.text.notation import names_of, text_of


def narrate(
    spec: GameSpec, before: Records | None, move: str, after: Records, seat: int
) -> list[Event]:
    lines = lines_of(None if before is None else before[0], move, after[0], seat)
    return [Event("", line) for line in lines]


def lines_of(before: Record | None, move: str, after: Record, seat: int) -> list[str]:
    hand = " ".join(names_of(after["hand"][seat]))
    if before is None:
        return [f"hand: {hand}", f"discard pile: {text_of(after['pile'][: after['pile_size']])}"]
    mover = int(before["to_move"])
    lines = ["the discards are shuffled"] if after["shuffles"] != before["shuffles"] else []
    lines.append(f"player {mover}: {move}")
    if mover == seat and move == "draw stock":
        lines.append(f"drawn: {names_of(after['hand'][seat] - before['hand'][seat])[0]}")
    if after["packets_left"][mover] != before["packets_left"][mover]:
        lines.append(f"player {mover} picks up a packet" + (f": {hand}" if mover == seat else ""))
    if after["to_move"] == NOBODY:
        lines.append("the game is cut short" if after["truncated"] else f"player {mover} wins")
    return lines
