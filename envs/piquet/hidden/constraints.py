"""Constraints on the opponent's cards, from what a seat has seen and heard."""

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

# Indices into the cache of `resample`. The opponent's hand holds the SURE cards and MISSING more
# from the FREE ones, and KEPT of its cards are among those SHOWN with a blank. In each part, its
# claim lies between LEAST and MOST, and scores POINTS if that is not 0.
_FILLED, _RUBICON, SURE, FREE, MISSING, _SHOWN, _KEPT, _SEQUENCES, _SETS = range(9)
_LEAST, _MOST, _POINTS, CONSTRAINTS_END = range(9, 21, 3)
_ANY = 1 << 20
BOTH_BOUNDS = 0b11


@kernel
def constrain_claim(state: State, seat: int, part: int, cache: Ints) -> None:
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
    cache[_LEAST + part], cache[_MOST + part] = least, most
    cache[_POINTS + part] = said[other, PART_POINTS + part]


@kernel
def find_constraints(state: State, seat: int, unseen: int, cache: Ints) -> None:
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
    cache[_FILLED], cache[_RUBICON] = 1, state["rubicon"]
    size = int(state["hand_size"])
    cache[SURE], cache[FREE], cache[MISSING] = sure, free, size - count(sure)
    cache[_SHOWN], cache[_KEPT] = shown, size - int(said[EXCHANGED]) if shown else 0
    cache[_SEQUENCES] = cache[_SETS] = 0
    for run in range(4):
        length, top = int(said[NAMED_SEQUENCES + 2 * run]), int(said[NAMED_SEQUENCES + 2 * run + 1])
        cache[_SEQUENCES] |= (length << TIE_BITS | top) << 16 * run
    for rank in range(5):
        size = int(said[NAMED_SETS + rank])
        cache[_SETS] |= (int(size >= 3) | int(size == 4) << 5) << rank
    for part in range(3):
        constrain_claim(state, seat, part, cache)


@inline_kernel
def bounds_met(cache: Ints, holding: int) -> int:
    """Which lower bounds one suit's cards meet: bit 0 for the ruff, bit 1 for the sequence.

    Returns -1 if they exceed an upper bound.
    """
    point, run = int(SUIT_POINT[holding]), int(RUN_CLAIMS[holding, 0])
    if not cache[_RUBICON]:
        point, run = (point & TIE) << TIE_BITS, run & ~TIE
    if point > cache[_MOST + RUFF] or run > cache[_MOST + SEQUENCE]:
        return -1
    return int(point >= cache[_LEAST + RUFF]) | int(run >= cache[_LEAST + SEQUENCE]) << 1


@inline_kernel
def fits(state: State, cache: Ints, hand: int) -> bool:
    for part in range(3):
        claim = claim_of(hand, part, cache[_RUBICON])
        if not cache[_LEAST + part] <= claim <= cache[_MOST + part]:
            return False
        if cache[_POINTS + part] and cache[_POINTS + part] != points_of(state, hand, part, claim):
            return False
    if cache[_SEQUENCES] and cache[_SEQUENCES] != named_sequences(hand):
        return False
    if cache[_SETS] and cache[_SETS] != trios_up(hand) | quatorzes(hand) << 5:
        return False
    return count(hand & cache[_SHOWN]) == cache[_KEPT]
