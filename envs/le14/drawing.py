"""Le 14 drawn in text, from a view alone."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quatorze.envs.le14.view import Le14View


def draw_text(view: "Le14View") -> str:
    lines = [f"Le 14, turn {view.turns + (not view.over)}, as player {view.seat} sees it"]
    for seat, known in enumerate(view.known):
        lines.append(
            f"player {seat}: {view.hand_sizes[seat]} in hand, "
            f"packets left {view.packets_left[seat]}"
            + (f", seen to hold {' '.join(known)}" if known else "")
        )
    lines += [
        f"table: {'  '.join('[' + ' '.join(cards) + ']' for cards in view.table) or 'empty'}",
        f"discards, top first: {' '.join(reversed(view.pile)) or 'none'}",
        f"stock: {view.stock_size} cards",
        f"hand: {' '.join(view.hand)}",
    ]
    if view.phase:
        lines.append(f"to do: {view.phase.replace('_', ' ')}")
    return "\n".join(lines)
