"""A game of Piquet told to one seat.

The lines come from that seat's own redacted state, so they can hold nothing hidden, and a pass
reads exactly as having nothing to declare. For that the facts are listed in the order in which
they can happen: it then makes no difference how many moves they took.
"""

from collections.abc import Iterator

from quatorze.envs.core.events import Event
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.piquet.announcements import Announcements, announcements
from quatorze.envs.piquet.rules import REPIQUE
from quatorze.envs.piquet.text.notation import names_of

VERDICTS = (None, "good", "equal", "not good")


def narrate(
    spec: GameSpec, before: Records | None, move: str, after: Records, seat: int
) -> list[Event]:
    mover = seat if before is None else int(before[0]["to_move"])
    lines = []
    if move and (mover == seat or move.startswith("play")):
        lines.append(f"player {mover}: {move}")
    earlier = None if before is None else spec.redacted(before, seat)[0]
    lines += news(earlier, spec.redacted(after, seat)[0], (seat,))
    return [Event("", line) for line in lines]


def news(before: Record | None, after: Record, seats: tuple[int, ...]) -> list[str]:
    """The facts that have come about, with the private ones of these seats."""
    same_deal = before is not None and before["shuffles"] == after["shuffles"]
    old = set(_facts(before, seats)) if same_deal else set()
    return [fact for fact in _facts(after, seats) if fact not in old]


def _cards(cards: int) -> str:
    return " ".join(names_of(cards))


def _facts(state: Record, seats: tuple[int, ...]) -> Iterator[str]:
    elder = int(state["elder"])
    played = int(state["played"][0] | state["played"][1])
    said = [announcements(state, holder) for holder in (0, 1)]
    if played.bit_count() <= 1:  # from the second card on, nothing here is news
        yield from _before_tricks(state, seats, [(who, said[who]) for who in (elder, 1 - elder)])
    for holder in (0, 1):
        if bonus := said[holder].bonus_points:
            yield f"player {holder} scores {bonus} for {'repique' if bonus == REPIQUE else 'pique'}"
    if played:
        yield "points in this deal: {} to {}".format(*state["points"].tolist())
    if state["to_move"] == NOBODY:
        yield "the game ends: {} to {}".format(*(state["banked"] + state["points"]).tolist())


def _before_tricks(
    state: Record, seats: tuple[int, ...], said: list[tuple[int, Announcements]]
) -> Iterator[str]:
    if state["shuffles"] > 1:
        yield "totals: {} to {}".format(*state["banked"].tolist())
    yield f"deal {state['shuffles']}: player {state['elder']} is elder"
    whose = {seat: f"player {seat}, " * (len(seats) > 1) for seat in seats}
    yield from (f"{whose[seat]}dealt: {_cards(state['dealt'][seat])}" for seat in seats)
    shown = {who: f"player {who} shows {_cards(state['shown'][who])}" for who in (0, 1)}
    if state["promised"]:
        yield f"player {state['elder']} will exchange {state['promised']}"
    for holder, his in said:
        if his.blank:
            yield f"player {holder} declares a blank"
        if his.blank and not state["rubicon"]:
            yield shown[holder]
    for holder, his in said:
        if his.blank_points:
            yield f"player {holder} scores {his.blank_points} for the blank"
    for holder, his in said:
        if his.exchanged:
            yield f"player {holder} exchanges {his.exchanged}"
    for seat in seats:
        if taken := (state["hand"][seat] | state["played"][seat]) & ~state["dealt"][seat]:
            yield f"{whose[seat]}taken: {_cards(taken)}"
    if state["glimpsed"]:
        yield f"seen in the talon: {_cards(state['glimpsed'])}"
    if state["glimpsed_taken"]:
        yield f"of those, younger takes {_cards(state['glimpsed_taken'])}"
    yield from (shown[who] for who in (0, 1) if state["rubicon"] and state["shown"][who])

    for part, name in enumerate(("point" if state["rubicon"] else "ruff", "sequence", "set")):
        for holder, his in said:
            if size := (his.ruff, his.sequence, his.set)[part]:
                yield f"player {holder} announces a {name} of {size}"
        for holder, his in said:
            if tie_break := (his.point_value, his.sequence_top, his.set_rank)[part]:
                yield f"player {holder} names his {name}: {tie_break}"
        if state["verdict"][part]:
            yield f"elder's {name} is {VERDICTS[state['verdict'][part]]}"
        for holder, his in said:
            if points := (his.ruff_points, his.sequence_points, his.set_points)[part]:
                named = ((), his.named_sequences, his.named_sets)[part]
                what = ", ".join(f"{size} {('to', 'of')[part - 1]} {rank}" for size, rank in named)
                yield f"player {holder} scores {points} for the {name}" + (what and f" ({what})")
