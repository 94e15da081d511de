"""Commentary on a move of Piquet, for a person, with the reason for every point."""

from collections.abc import Iterator

from quatorze.envs.core.events import Event, Transition
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY, copy_states
from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.piquet.announcements import announcements
from quatorze.envs.piquet.rules import points_for_cards
from quatorze.envs.piquet.state import NO_CARD
from quatorze.envs.piquet.text.narration import move_events, new_events


def comment(spec: GameSpec, transition: Transition, seat: int | None) -> list[str]:
    """The lines for one seat, or with None for a spectator who sees every card."""
    before, _, actions, after = transition
    seats = (0, 1) if seat is None else (seat,)

    def known(states: Records) -> Record:
        return (states if seat is None else spec.redacted(states, seat))[0]

    def facts(old: Records | None, new: Records, *omitted: str) -> list[str]:
        events = new_events(None if old is None else known(old), known(new), seats)
        return [_explained(e, new[0]) for e in events if e.kind not in ("points", *omitted)]

    if before is None:
        return facts(None, after)
    # A new deal would erase this one's points, so make the move again with no deal to follow.
    last = copy_states(before)
    last["deals"] = last["target"] = last["partie"] = 0
    last = spec.after(last, actions)
    lines = []
    for event in move_events(transition, seats):
        lines.append(event.text)
        if event.kind == "play":
            lines += _card_lines(before[0], last[0])
    lines += facts(before, last, "end")
    if last[0]["to_move"] == NOBODY:
        lines += _end_of_deal_lines(last[0])
        if after[0]["to_move"] != NOBODY:
            lines += facts(None, after)
        elif after[0]["partie"] and (winner := int(after[0]["winner"])) != NOBODY:
            won = spec.kernels.margin(after[0], winner)
            lines.append(f"the partie is worth {won:.0f} to player {winner}")
    return lines


def _explained(event: Event, state: Record) -> str:
    if event.kind != "score":
        return event.text
    by = "that suit" if state["ruff_by_suit"] else "the whole hand"
    reasons = {
        "blank": "no jack, queen or king was dealt to him",
        "ruff": f"his suit is worth more, and he counts a tenth of the value of {by}",
        "point": "his suit is the better, and each of its cards counts 1",
        "sequence": "his is the best, so each that he holds counts its length, and 10 more "
        "from five cards up",
        "set": f"his is the best, so each three that he holds counts {state['trio_points']} "
        "and each four 14",
        "repique": "he reached 30 before play, and before the other had scored",
        "pique": "he reached 30 in play before the other had scored",
    }
    _, _, what = event.values
    return f"{event.text}: {reasons[what]}"


def _cards_bonus(state: Record, seat: int) -> int:
    over = state["to_move"] == NOBODY
    return int(points_for_cards(state, announcements(state, seat).tricks)) if over else 0


def _card_lines(before: Record, after: Record) -> Iterator[str]:
    leading = before["led"] == NO_CARD
    seat = int(before["to_move"] if leading else after["leader"])
    bonus = announcements(after, seat).bonus_points - announcements(before, seat).bonus_points
    points = after["points"][seat] - before["points"][seat] - bonus - _cards_bonus(after, seat)
    if not leading:
        trick = "the trick" if after["hand"][seat] else "the last trick"
        yield f"player {seat} takes {trick}" + (f" and scores {points}" if points else "")
    elif points:
        yield f"player {seat} scores {points} for leading" + " a high card" * (not after["rubicon"])


def _end_of_deal_lines(state: Record) -> Iterator[str]:
    size = int(state["hand_size"])
    for seat in (0, 1):
        tricks = announcements(state, seat).tricks
        if points := _cards_bonus(state, seat):
            what = "capot" if tricks == size else "the cards"
            yield f"player {seat} scores {points} for {what}: he took {tricks} of the {size} tricks"
    yield "the deal ends: {} to {}".format(*state["points"].tolist())
