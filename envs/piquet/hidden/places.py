"""Where the cards that a seat cannot see are, in words."""

from quatorze.envs.jit.arrays import Record
from quatorze.envs.piquet.hidden.resampling import unseen_by
from quatorze.envs.piquet.text.notation import names_of


def hidden_places(state: Record, seat: int) -> dict[str, tuple[str, ...]]:
    other = 1 - seat
    hand, discards = int(state["hand"][other]), int(state["discards"][other])
    return {
        f"player {other}'s hand": names_of(hand),
        f"player {other}'s discards": names_of(discards),
        "the talon": names_of(unseen_by(state, seat) & ~hand & ~discards),
    }
