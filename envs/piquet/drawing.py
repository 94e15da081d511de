"""Piquet drawn in text, from a view alone."""

from typing import TYPE_CHECKING

from quatorze.envs.piquet.announcements import Announcements

if TYPE_CHECKING:
    from quatorze.envs.piquet.view import PiquetView


def draw_text(view: "PiquetView") -> str:
    lines = [f"Piquet, deal {view.deal}, as player {view.seat} sees it"]
    ruff = "point" if view._state["rubicon"] else "ruff"
    for seat, said in enumerate(view.announcements):
        role = "elder" if seat == view.elder else "younger"
        lines.append(
            f"player {seat}, {role}: total {view.scores[seat]}, "
            f"{view.points[seat]} in this deal, tricks {said.tricks}"
        )
        rows = {
            "  said": _summary(said, ruff),
            "  showed": " ".join(view.shown[seat]),
            "  played": " ".join(view.played[seat]),
        }
        lines += [f"{label}: {text}" for label, text in rows.items() if text]
    rows = {
        "talon": f"{view.talon_size} cards",
        "seen in the talon": " ".join(view.talon_seen),
        "seen and taken by younger": " ".join(view.talon_taken),
        "discards": " ".join(view.discards),
        "led": view.led or "",
        "hand": " ".join(view.hand),
        "to do": view.phase or "",
    }
    return "\n".join(lines + [f"{label}: {text}" for label, text in rows.items() if text])


def _summary(said: Announcements, ruff: str) -> str:
    parts = ["blank"] if said.blank else []
    if said.exchanged:
        parts.append(f"exchanged {said.exchanged}")
    for name, size, tie_break, points in (
        (ruff, said.ruff, said.point_value, said.ruff_points),
        ("sequence", said.sequence, said.sequence_top, said.sequence_points),
        ("set", said.set, said.set_rank, said.set_points),
    ):
        if size:
            named = f" ({tie_break})" if tie_break else ""
            parts.append(f"{name} of {size}{named}" + (f" for {points}" if points else ""))
    if said.bonus_points:
        parts.append(f"bonus of {said.bonus_points}")
    return ", ".join(parts)
