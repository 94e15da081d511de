"""A position of Piquet as a prompt."""

from quatorze.envs.core.prompts import compose_prompt
from quatorze.envs.piquet.view import PiquetView

_FORMS = {"exchange": "exchange CARDS, naming the cards of your hand that you discard"}


def prompt(view: PiquetView) -> str:
    """Of earlier deals, only the totals matter."""
    starts = [index for index, event in enumerate(view._history) if event.kind == "deal"]
    this_deal = view._history[max(starts, default=0) :]
    mine, theirs = view.points[view.seat], view.points[1 - view.seat]
    notes = [f"Of those points, this deal has given you {mine} and your opponent {theirs}."]
    events = [event for event in this_deal if event.kind != "points"]
    return compose_prompt(view, notes, events, _FORMS)
