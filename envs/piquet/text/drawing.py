"""Piquet as a scene, built from views."""

from collections.abc import Mapping
from itertools import pairwise

from quatorze.envs.core.scene import Group, Row, Scene, Sheet, counted, ending, face_down, seen_by
from quatorze.envs.jit.arrays import Record
from quatorze.envs.piquet.announcements import Announcements
from quatorze.envs.piquet.text.narration import ruff_name
from quatorze.envs.piquet.text.notation import CARD_NAMES, pack_of
from quatorze.envs.piquet.view import PiquetView

Views = Mapping[int, PiquetView]

_DEALS_LISTED = 7
_TASKS = {
    "blank": "show the blank and say how many cards to exchange",
    "answer": "declare his own blank or pass",
    "claim": "declare the pique or repique, or pass",
    "lead": "lead",
    "follow": "play to the trick",
}


def describe(views: Views, truth: Record | None) -> Scene:
    """The scene from one seat's view, or from all views and the true state."""
    view = views[min(views)]
    near, far = (_seat_row(views, seat) for seat in (view.seat, 1 - view.seat))
    talon = face_down(view.talon_size - len(view.talon_seen)) + view.talon_seen
    if truth is not None:
        left = truth["pack"][truth["top"] : len(pack_of(truth))]
        talon = tuple(CARD_NAMES[card] for card in left[::-1])
    middle = (
        Group("talon" if truth is None else "talon, top last", talon, small=True),
        _trick(view),
        Group("seen, then taken by younger", view.talon_taken, small=True),
        *(Group(f"shown by player {seat}", view.shown[seat], small=True) for seat in (0, 1)),
    )
    return Scene(
        f"Piquet, deal {view.deal}, {seen_by(views)}",
        ending(view._state) if view.over else "".join(map(_task, views.values())),
        (far, Row("table", "", middle, 0.9), near),
        _sheet(views),
    )


def _best_view(views: Views, seat: int) -> PiquetView:
    """The seat's own view if there is one: in Rubicon, younger knows his points before elder."""
    return views.get(seat) or views[min(views)]


def _seat_row(views: Views, seat: int) -> Row:
    view, own = _best_view(views, seat), seat in views
    said, played = view.announcements[seat], view.played[seat]
    size = int(view._state["hand_size"])
    notes = [counted(view.scores[seat], "point"), counted(said.tricks, "trick")]
    return Row(
        f"player {seat}, {'elder' if seat == view.elder else 'younger'}",
        ", ".join(notes + _calls(said, ruff_name(view._state))),
        (
            Group("hand", view.hand if own else face_down(size - len(played))),
            Group("played", played, small=True),
            Group("discards", view.discards if own else face_down(said.exchanged), small=True),
        ),
        on_turn=own and view.on_turn,
    )


def _calls(said: Announcements, ruff: str) -> list[str]:
    return ["blank"] * said.blank + [
        f"{name} of {size}" + (f" ({tie_break})" if tie_break else "")
        for name, size, tie_break in (
            (ruff, said.ruff, said.point_value),
            ("sequence", said.sequence, said.sequence_top),
            ("set", said.set, said.set_rank),
        )
        if size
    ]


def _trick(view: PiquetView) -> Group:
    if view.led:
        return Group("led", (view.led,))
    cards = tuple(card for _, card in view._events("play")[-2:])
    return Group("last trick", cards if view.played[0] else ())


def _task(view: PiquetView) -> str:
    if not view.phase:
        return ""
    called = ruff_name(view._state) if view.phase == "ruff" else view.phase
    task = _TASKS.get(view.phase, f"declare the {called} or pass")
    if view.exchange_limits:
        least, most = view.exchange_limits
        task = f"exchange {f'{least} to ' * (least < most)}{counted(most, 'card')}"
    return f"player {view.seat} is to {task}"


def _sheet(views: Views) -> Sheet:
    view, columns = views[min(views)], []
    for seat in (0, 1):
        best = _best_view(views, seat)
        said, points = best.announcements[seat], best.points[seat]
        parts = [said.blank_points, said.ruff_points, said.sequence_points, said.set_points]
        parts.append(said.bonus_points)
        columns.append((*parts, points - sum(parts), best.scores[seat]))
    ruff = ruff_name(view._state)
    names = ("blank", ruff, "sequences", "sets", "pique, repique", "play", "total")
    return Sheet((*_earlier_deals(view), *zip(names, zip(*columns, strict=True), strict=True)))


def _earlier_deals(view: PiquetView) -> list[tuple[str, tuple[int, ...]]]:
    """The points of each recent deal, with any older deals summed in the first line."""
    totals = view._events("totals")[-_DEALS_LISTED:]
    start = view.deal - len(totals)
    return [
        (f"deals 1 to {deal}" if deal == start > 1 else f"deal {deal}", (c - a, d - b))
        for deal, ((a, b), (c, d)) in enumerate(pairwise([(0, 0), *totals]), start)
    ]
