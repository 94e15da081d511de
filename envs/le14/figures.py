"""What a match counts in Le 14, for each seat."""

from quatorze.envs.core.spec import Figures
from quatorze.envs.jit.arrays import Counts
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.le14.state import DISCARD, DRAW_DISCARD, DRAW_STOCK, GIVE_PAIR, PICK, State

FIGURES = Figures(
    names=("moves", "turns", "melds", "swaps", "discards_taken"),
    positions=("first", "second", "third", "fourth"),
    margin_unit="cards",
)
_MOVES, _TURNS, _MELDS, _SWAPS, _DISCARDS_TAKEN = range(5)


@kernel
def count_action(state: State, action: int, figures: Counts) -> None:
    """Count the action that is about to be taken. A trade is a swap."""
    seat = state["to_move"] & 3
    if not PICK <= action < DRAW_DISCARD:  # a pick continues a swap that is already counted
        figures[seat, _MOVES] += 1
        figures[seat, _TURNS] += int(state["turn_begun"] == 0)
        figures[seat, _MELDS] += int(action < DRAW_STOCK)
        figures[seat, _SWAPS] += int(DRAW_DISCARD < action <= DISCARD or action >= GIVE_PAIR)
        figures[seat, _DISCARDS_TAKEN] += int(action == DRAW_DISCARD)
