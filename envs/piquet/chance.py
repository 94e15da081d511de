"""When Piquet reads its pack. See `envs/core/chance.py`."""

from quatorze.envs.core.chance import Limits
from quatorze.envs.jit.arrays import Record
from quatorze.envs.piquet.options import PARTIE_DEALS, PiquetRules
from quatorze.envs.piquet.rules import GLIMPSE_END
from quatorze.envs.piquet.state import DONE, FIRST_EXCHANGE
from quatorze.envs.piquet.text import notation

CARD_NAMES = notation.CARD_NAMES
_MOST_POINTS = 500  # in a deal: 237 declared, 200 for capot, and those of the play
_MOST_ANSWERS = 9  # in a deal: each seat on a blank and on three parts, and one claim


def pack_end(state: Record) -> int:
    return int(state["suits"]) * int(state["ranks"])


def dealt(state: Record) -> range:
    return range(state["top"])


def drawn(state: Record, action: int) -> range:
    if action != DONE:
        return range(0)
    top = int(state["top"])
    if state["rubicon"] and state["step"] == FIRST_EXCHANGE:
        return range(top, GLIMPSE_END)
    return range(top + int(state["glimpsed"]).bit_count(), top + int(state["staged"]).bit_count())


def first_seat(state: Record) -> int:
    return (int(state["elder"]) + int(state["shuffles"]) - 1) % 2


def limits(rules: PiquetRules) -> Limits:
    size, deals = rules.size, PARTIE_DEALS + 2 if rules.partie else rules.deals
    margin = deals * _MOST_POINTS + 200 * rules.partie  # a settlement adds less than that
    if rules.target:  # every trick scores
        deals, margin = 2 * rules.target // size.hand_size + 1, rules.target + _MOST_POINTS
    actions = size.cards + 2 + _MOST_ANSWERS  # one for each card, and two to end the exchanges
    return Limits(deals * actions, deals * size.cards, margin)
