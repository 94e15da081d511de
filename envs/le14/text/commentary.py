"""Commentary on a move of Le 14, for a person."""

from quatorze.envs.core.events import Transition
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.le14.text.narration import narrate


def comment(spec: GameSpec, transition: Transition, seat: int | None) -> list[str]:
    """The lines for one seat, or with None for a spectator who sees every card."""
    if seat is None and transition.before is not None:
        seat = int(transition.before[0]["to_move"])  # only the mover learns of new cards
    if seat is not None:
        return [event.text for event in narrate(spec, transition, seat)]
    openings = [narrate(spec, transition, n) for n in range(transition.after[0]["players"])]
    hands = [
        f"player {holder}'s {event.text}"
        for holder, events in enumerate(openings)
        for event in events
        if event.kind == "hand"
    ]
    return hands + [event.text for event in openings[0] if event.kind != "hand"]
