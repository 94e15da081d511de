"""What a seat has learnt of the other's twelve cards, as a quick test of any twelve."""

from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import count
from quatorze.envs.piquet.scoring import (
    RUN_CLAIMS,
    SUIT_POINT,
    TIE,
    TIE_BITS,
    claim_of,
    named_sequences,
    points_of,
    quatorzes,
    trios_up,
)
from quatorze.envs.piquet.state import (
    COURTS,
    EQUAL,
    EXCHANGED,
    GOOD,
    HAND,
    HAS_BLANK,
    NAMED_SEQUENCES,
    NAMED_SETS,
    NOT_GOOD,
    PART_POINTS,
    RUFF,
    SEQUENCE,
    SIZE,
    SUIT,
    TIE_BREAK,
    TRICKS,
    VEILED,
    VOID,
    YOUNGER_BLANK,
    State,
)

# Places in the notes. The hand is the SURE cards and MISSING more of the FREE ones; KEPT of it
# are among the SHOWN; its claim in each part lies from LEAST to MOST and scores POINTS, if any.
_NOTED, _RUBICON, SURE, FREE, MISSING, _SHOWN, _KEPT, _SEQUENCES, _SETS = range(9)
_LEAST, _MOST, _POINTS, CLUES = range(9, 21, 3)
_ANY = 1 << 20
WHOLE_REACH = 0b11


@kernel
def note_claim(state: State, seat: int, part: int, notes: Ints) -> None:
    other, said = 1 - seat, state["said"]
    mine, his = int(said[seat, SIZE + part]), int(said[other, SIZE + part])
    least, most = 0, _ANY
    if state["veiled"] and seat == state["elder"]:
        claim = claim_of(state["hand"][seat], part, 1)
        verdict, tied = state["verdict"][part], said[VEILED, SIZE + part] != 0
        if tied:
            least, most = claim & ~TIE, claim | TIE
        if verdict == NOT_GOOD:
            least = claim + 1 if tied else (claim | TIE) + 1
        elif verdict == EQUAL:
            least = most = claim
        elif verdict == GOOD and (tied or not state["manual"]):
            most = claim - 1 if tied else (claim & ~TIE) - 1
    elif his:
        least = his << TIE_BITS | int(said[other, TIE_BREAK + part])
        most = least if least & TIE else least | TIE
    elif state["step"] >= TRICKS and not state["manual"]:
        most = (max(1, 0 if other == state["elder"] else mine) << TIE_BITS) - 1
    notes[_LEAST + part], notes[_MOST + part] = least, most
    notes[_POINTS + part] = said[other, PART_POINTS + part]


@kernel
def note_clues(state: State, seat: int, unseen: int, notes: Ints) -> None:
    other = 1 - seat
    said = state["said"][other]
    sure = int(state["played"][other] | state["glimpsed_taken"])
    free, shown = unseen & ~sure, int(state["shown"][other])
    for suit in range(4):
        if said[VOID + suit]:
            free &= ~(SUIT << 9 * suit)
    if not said[EXCHANGED]:
        free &= shown if shown else -1
        if said[HAS_BLANK] or state["step"] == YOUNGER_BLANK:  # only a blank is asked to answer
            free &= ~COURTS
    notes[_NOTED], notes[_RUBICON] = 1, state["rubicon"]
    notes[SURE], notes[FREE], notes[MISSING] = sure, free, HAND - count(sure)
    notes[_SHOWN], notes[_KEPT] = shown, HAND - int(said[EXCHANGED]) if shown else 0
    notes[_SEQUENCES] = notes[_SETS] = 0
    for run in range(4):
        length, top = int(said[NAMED_SEQUENCES + 2 * run]), int(said[NAMED_SEQUENCES + 2 * run + 1])
        notes[_SEQUENCES] |= (length << TIE_BITS | top) << 16 * run
    for rank in range(5):
        size = int(said[NAMED_SETS + rank])
        notes[_SETS] |= (int(size >= 3) | int(size == 4) << 5) << rank
    for part in range(3):
        note_claim(state, seat, part, notes)


@inline_kernel
def reach_of(notes: Ints, holding: int) -> int:
    """A bit each for a suit that is enough for the ruff and the sequence; -1 if it is too much."""
    point, run = int(SUIT_POINT[holding]), int(RUN_CLAIMS[holding, 0])
    if not notes[_RUBICON]:
        point, run = (point & TIE) << TIE_BITS, run & ~TIE
    if point > notes[_MOST + RUFF] or run > notes[_MOST + SEQUENCE]:
        return -1
    return int(point >= notes[_LEAST + RUFF]) | int(run >= notes[_LEAST + SEQUENCE]) << 1


@inline_kernel
def fits(state: State, notes: Ints, hand: int) -> bool:
    for part in range(3):
        claim = claim_of(hand, part, notes[_RUBICON])
        if not notes[_LEAST + part] <= claim <= notes[_MOST + part]:
            return False
        if notes[_POINTS + part] and notes[_POINTS + part] != points_of(state, hand, part, claim):
            return False
    if notes[_SEQUENCES] and notes[_SEQUENCES] != named_sequences(hand):
        return False
    if notes[_SETS] and notes[_SETS] != trios_up(hand) | quatorzes(hand) << 5:
        return False
    return count(hand & notes[_SHOWN]) == notes[_KEPT]
