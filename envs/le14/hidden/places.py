"""Where the cards that a seat cannot see are, in words. Nobody's moves tell of the stock."""

from quatorze.envs.jit.arrays import Record
from quatorze.envs.le14.text.notation import names_of


def hidden_places(state: Record, seat: int) -> dict[str, tuple[str, ...]]:
    others = (other for other in range(state["players"]) if other != seat)
    return {f"player {other}'s hand": names_of(state["hand"][other]) for other in others}
