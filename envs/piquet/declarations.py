"""Announcing and scoring the ruff, the sequences and the sets."""

from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.piquet.scoring import (
    TIE,
    TIE_BITS,
    claim_of,
    named_sequences,
    points_of,
    quatorzes,
    trios_up,
)
from quatorze.envs.piquet.state import (
    EQUAL,
    GOOD,
    NAMED_SEQUENCES,
    NAMED_SETS,
    NOT_GOOD,
    PART_POINTS,
    SEQUENCE,
    SET,
    SIZE,
    TIE_BREAK,
    VEILED,
    State,
)


@inline_kernel
def announcement(state: State, seat: int, part: int) -> int:
    """The size that the seat may announce now, or 0. Younger must at least match elder."""
    size = claim_of(state["hand"][seat], part, state["rubicon"]) >> TIE_BITS
    return size if size >= state["said"][1 - seat, SIZE + part] else 0


@kernel
def name_winnings(state: State, seat: int, part: int, claim: int) -> None:
    """In Rubicon the winner of a part names all that he scores."""
    said, hand = state["said"][seat], state["hand"][seat]
    said[TIE_BREAK + part] = claim & TIE
    if part == SEQUENCE:
        runs = named_sequences(hand)
        for run in range(4):
            said[NAMED_SEQUENCES + 2 * run] = (runs >> 16 * run & 0xFFFF) >> TIE_BITS
            said[NAMED_SEQUENCES + 2 * run + 1] = runs >> 16 * run & TIE
    elif part == SET:
        for rank in range(5):
            said[NAMED_SETS + rank] = 3 * (trios_up(hand) >> rank & 1) + (
                quatorzes(hand) >> rank & 1
            )


@kernel
def settle(state: State, part: int) -> None:
    """Compare what was announced in this part, and score it."""
    said, rubicon = state["said"], state["rubicon"]
    elder = int(state["elder"])
    younger = 1 - elder
    size = said[elder, SIZE + part]
    lead = int(size) - int(said[younger, SIZE + part])
    if size and not lead:
        for seat in range(2):
            said[seat, TIE_BREAK + part] = claim_of(state["hand"][seat], part, rubicon) & TIE
        said[VEILED, SIZE + part] = size  # elder learns of the tie when asked to break it
        lead = int(said[elder, TIE_BREAK + part]) - int(said[younger, TIE_BREAK + part])
    if size:
        state["verdict"][part] = GOOD if lead > 0 else NOT_GOOD if lead < 0 else EQUAL
    if lead:
        winner = elder if lead > 0 else younger
        claim = claim_of(state["hand"][winner], part, rubicon)
        points = points_of(state, state["hand"][winner], part, claim)
        said[winner, PART_POINTS + part] = points
        state["points"][winner] += points
        if rubicon:
            name_winnings(state, winner, part, claim)
