"""A move of Piquet told to a person, with the reason for every point."""

from collections.abc import Iterator

from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import NOBODY, copy_states
from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.piquet.announcements import announcements
from quatorze.envs.piquet.rules import points_for_cards
from quatorze.envs.piquet.state import HAND, NO_CARD
from quatorze.envs.piquet.text.narration import news


def comment(
    definition: GameSpec, before: Records | None, move: str, after: Records, seat: int | None
) -> list[str]:
    """As the seat hears it, or with None as one who sees all the cards."""
    seats = (0, 1) if seat is None else (seat,)

    def known(states: Records) -> Record:
        return (states if seat is None else definition.redacted(states, seat))[0]

    def facts(old: Records | None, new: Records) -> list[str]:
        lines = news(None if old is None else known(old), known(new), seats)
        return [_explained(line, new[0]) for line in lines if not line.startswith("points in")]

    if before is None:
        return facts(None, after)
    mover, playing = int(before[0]["to_move"]), move.startswith("play")
    lines = [f"player {mover}: {move}"] if playing or mover in seats else []
    # The next deal wipes this one's points, so the move is made again as if none were to follow.
    last = copy_states(before)
    last["deals"] = last["target"] = last["partie"] = 0
    last = definition.after(last, definition.notation.parse(move))
    if playing:
        lines += _for_the_card(before[0], last[0], mover)
    lines += (line for line in facts(before, last) if not line.startswith("the game ends"))
    if last[0]["to_move"] == NOBODY:
        lines += _at_the_end(last[0])
        if after[0]["to_move"] != NOBODY:
            lines += facts(None, after)
        elif after[0]["partie"] and (winner := int(after[0]["winner"])) != NOBODY:
            won = definition.kernels.margin(after[0], winner)
            lines.append(f"the partie is worth {won:.0f} to player {winner}")
    return lines


def _explained(line: str, state: Record) -> str:
    by = "that suit" if state["ruff_by_suit"] else "the whole hand"
    reasons = {
        "the blank": "no jack, queen or king was dealt to him",
        "the ruff": f"his suit is worth more, and he counts a tenth of the value of {by}",
        "the point": "his suit is the better, and each of its cards counts 1",
        "the sequence": "his is the best, so each that he holds counts its length, and 10 more "
        "from five cards up",
        "the set": f"his is the best, so each three that he holds counts {state['trio_points']} "
        "and each four 14",
        "repique": "he reached 30 before play, and before the other had scored",
        "pique": "he reached 30 in play before the other had scored",
    }
    reason = reasons.get(line.partition(" for ")[2].partition(" (")[0])
    return f"{line}: {reason}" if reason else line


def _for_cards(state: Record, seat: int) -> int:
    over = state["to_move"] == NOBODY
    return int(points_for_cards(state, announcements(state, seat).tricks)) if over else 0


def _for_the_card(before: Record, after: Record, mover: int) -> Iterator[str]:
    leading = before["led"] == NO_CARD
    seat = mover if leading else int(after["leader"])
    bonus = announcements(after, seat).bonus_points - announcements(before, seat).bonus_points
    points = after["points"][seat] - before["points"][seat] - bonus - _for_cards(after, seat)
    if not leading:
        trick = "the trick" if after["hand"][seat] else "the last trick"
        yield f"player {seat} takes {trick}" + (f" and scores {points}" if points else "")
    elif points:
        yield f"player {seat} scores {points} for leading" + " a high card" * (not after["rubicon"])


def _at_the_end(state: Record) -> Iterator[str]:
    for seat in (0, 1):
        tricks = announcements(state, seat).tricks
        if points := _for_cards(state, seat):
            what = "capot" if tricks == HAND else "the cards"
            yield f"player {seat} scores {points} for {what}: he took {tricks} of the 12 tricks"
    yield "the deal ends: {} to {}".format(*state["points"].tolist())
