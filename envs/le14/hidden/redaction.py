"""What a seat knows in Le 14, and so what must be erased for it."""

from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.le14.state import DRAW, PLAY, State


@kernel
def redact(state: State, seat: int) -> None:
    for other in range(MAX_SEATS):
        if other != seat:
            state["hand"][other] = state["known"][other]
            state["restocked"][other] = 0
    state["key"] = state["stacked"] = 0
    state["pack"][:] = 0
    state["pile"][state["pile_size"] :] = 0
    if state["to_move"] != seat:
        state["legal"][:] = 0
        # Hide a lay-out that is due, which reveals something of the hand, and an unfinished swap.
        state["phase"] = min(int(state["phase"]), PLAY) if state["turn_begun"] else DRAW
    if state["phase"] <= PLAY:
        state["pair"] = state["source"] = 0
