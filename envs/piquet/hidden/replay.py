"""Replaying a deal with resampled cards, up to the point that a seat has seen.

A seat does not know what its opponent is being asked, nor in Rubicon what younger has declared.
Running the declarations again under the rules restores both.
"""

from quatorze.envs.core.state import NOBODY
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import clone, restore
from quatorze.envs.piquet.hidden.redaction import redact
from quatorze.envs.piquet.rules import BONUS_AT, DECLARE_OR_PASS, apply, ask, proceed
from quatorze.envs.piquet.state import (
    ASK_CLAIM,
    ASK_PART,
    BLANK_POINTS,
    BONUS_POINTS,
    DECLARATIONS,
    DECLARE,
    NO_CARD,
    NOT_GOOD,
    PASS,
    SAID,
    SIZE,
    VEILED,
    State,
)


@kernel
def declared(known: State, seat: int, asked: int, question: int, if_unheard: bool) -> bool:
    """Whether `asked` declared at this question; `if_unheard` where `seat` cannot tell."""
    unheard = asked != seat and seat == known["elder"] and known["veiled"] != 0
    if question == ASK_CLAIM:
        return if_unheard if unheard else known["said"][asked, BONUS_POINTS] != 0
    part = question - ASK_PART
    if known["said"][asked, SIZE + part]:
        return True
    if unheard and known["said"][seat, SIZE + part]:
        return known["verdict"][part] == NOT_GOOD
    return unheard and if_unheard


@kernel
def matches_view(state: State, known: State, seat: int) -> bool:
    seen = clone(state)
    redact(seen, seat)
    alike = seen["to_move"] == known["to_move"] and seen["question"] == known["question"]
    alike &= seen["step"] == known["step"]
    for row in range(3):
        alike &= seen["verdict"][row] == known["verdict"][row]
        for place in range(SAID):
            alike &= seen["said"][row, place] == known["said"][row, place]
    return alike


@kernel
def replay_declarations(state: State, seat: int, if_unheard: bool) -> bool:
    known = clone(state)
    for holder in range(2):
        state["said"][holder, SIZE:BLANK_POINTS] = 0
        state["said"][holder, BLANK_POINTS + 1 :] = 0
        state["points"][holder] = state["said"][holder, BLANK_POINTS]
    state["said"][VEILED, SIZE:BLANK_POINTS] = 0
    state["verdict"][:] = 0
    state["step"], state["bonus_open"] = DECLARATIONS, 1
    own_answers = int(state["answered"][seat])
    proceed(state)
    while True:
        if state["step"] >= known["step"] and matches_view(state, known, seat):
            state["answered"][seat] = own_answers
            return True
        question = int(state["question"])
        if not ASK_PART <= question <= ASK_CLAIM:
            restore(state, known)
            return False
        declares = declared(known, seat, state["to_move"], question, if_unheard)
        apply(state, DECLARE if declares else PASS)


@kernel
def resume(state: State, seat: int) -> bool:
    """Restore whose turn it is to do what. False if these cards cannot give the seat's view."""
    other = 1 - seat
    waiting = state["to_move"] == other
    if state["to_move"] == NOBODY or not (waiting or (state["veiled"] and seat == state["elder"])):
        return True
    if state["step"] >= DECLARATIONS and not state["played"][state["elder"]]:
        return replay_declarations(state, seat, True) or replay_declarations(state, seat, False)
    his_card = (state["led"] == NO_CARD) == (state["leader"] == other) and state["hand"][other] != 0
    if state["step"] >= DECLARATIONS and state["points"][other] >= BONUS_AT and not his_card:
        ask(state, other, ASK_CLAIM, 0, DECLARE_OR_PASS)
    else:
        proceed(state)
    return True
