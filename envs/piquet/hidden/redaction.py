"""What a seat knows in Piquet, and so what must be erased for it."""

from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import count, write_bytes
from quatorze.envs.piquet.rules import BONUS_AT, GLIMPSE_END
from quatorze.envs.piquet.state import (
    BLANK_POINTS,
    CARDS,
    DECLARATIONS,
    ELDER_BLANK,
    FIRST_EXCHANGE,
    NO_CARD,
    SIZE,
    VEILED,
    State,
)


@kernel
def last_heard(state: State, seat: int) -> int:
    """The step just after the last one that the seat knows of. It hides the opponent's passes."""
    step = int(state["step"])
    if step == FIRST_EXCHANGE and not state["promised"]:
        return ELDER_BLANK
    if step <= DECLARATIONS or state["played"][state["elder"]]:
        return step
    heard = max(DECLARATIONS, int(state["answered"][seat]))
    for part in range(3):
        if state["said"][0, SIZE + part] or state["said"][1, SIZE + part]:
            heard = max(heard, min(step, DECLARATIONS + 3 * part + 3))
    return heard


@kernel
def redact(state: State, seat: int) -> None:
    other = 1 - seat
    state["key"] = state["hand"][other] = state["discards"][other] = 0
    state["dealt"][other] = state["answered"][other] = 0
    if state["elder"] != seat:
        state["glimpsed"] = state["glimpsed_taken"] = 0
    elif state["veiled"]:
        write_bytes(state["said"][other], 0, state["said"][VEILED], 32)
        state["points"][other] = state["said"][VEILED, BLANK_POINTS]
        state["bonus_open"] = state["points"][seat] < BONUS_AT
    # Elder keeps the order of the cards that he saw, which tells him which of them younger takes.
    for place in range(CARDS):
        if not GLIMPSE_END - count(state["glimpsed"]) <= place < GLIMPSE_END:
            state["pack"][place] = NO_CARD
    if state["to_move"] != seat:
        state["legal"][:] = 0
        state["staged"] = state["question"] = state["least"] = state["most"] = 0
    if state["to_move"] == other:
        state["step"] = last_heard(state, seat)
