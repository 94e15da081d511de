"""Le 14 as a scene, built from views."""

from collections.abc import Mapping

from quatorze.envs.core.scene import Group, Row, Scene, Sheet, counted, ending, face_down, seen_by
from quatorze.envs.jit.arrays import Record
from quatorze.envs.le14.state import CARDS, DEALT, PACKETS
from quatorze.envs.le14.text.notation import names_in_order
from quatorze.envs.le14.view import Le14View

Views = Mapping[int, Le14View]

_TASKS = {"draw": "draw", "lay_out": "lay the whole hand out", "play": "meld, swap or discard"}


def describe(views: Views, truth: Record | None) -> Scene:
    """The scene from one seat's view, or from all views and the true state."""
    view = views[min(views)]
    seats = view.rules.seats
    near, *far = (_seat_row(views, (view.seat + n) % seats, truth) for n in range(seats))
    stock = face_down(view.stock_size)
    if truth is not None:
        stock = names_in_order(truth["pack"][CARDS - view.stock_size :][::-1])
    middle = Row(
        "table",
        f"{view.stock_size} in the stock, {counted(len(view.pile), 'discard')}",
        (
            Group("stock" if truth is None else "stock, top last", stock, most=3),
            Group("discards, top last", view.pile, most=6),
            *(Group("", cards) for cards in view.table),
        ),
        share=2.3,
    )
    tasks = (f"player {v.seat} is to {_TASKS[v.phase]}" for v in views.values() if v.phase)
    packed = tuple(left - held for left, held in zip(view.scores, view.hand_sizes, strict=True))
    lines = ("in hand", view.hand_sizes), ("in packets", packed), ("cards left", tuple(view.scores))
    return Scene(
        f"Le 14, turn {view.turns + (not view.over)}, {seen_by(views)}",
        ending(view._state) if view.over else "".join(tasks),
        (*far, middle, near._replace(share=1.2)),
        Sheet(lines),
    )


def _seat_row(views: Views, seat: int, truth: Record | None) -> Row:
    view, own = views.get(seat) or views[min(views)], seat in views
    known = view.known[seat]
    hand = view.hand if own else face_down(view.hand_sizes[seat] - len(known)) + known
    groups = [Group("hand", hand)]
    for number in range(len(PACKETS) - view.packets_left[seat], len(PACKETS)):
        first, size = DEALT * seat + sum(PACKETS[:number]), PACKETS[number]
        cards = face_down(size)
        if truth is not None:
            cards = names_in_order(truth["pack"][first : first + size])
        groups.append(Group("packet", cards, small=True))
    note = f"{counted(view.scores[seat], 'card')} left"
    return Row(f"player {seat}", note, tuple(groups), on_turn=own and view.on_turn)
