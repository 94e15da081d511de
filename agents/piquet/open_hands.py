"""The trick solver, for a Game."""

from typing import NamedTuple

import numpy as np

from quatorze.agents.piquet.solver import TABLE, keep_to_deal, value_cards
from quatorze.envs.base import legal_actions
from quatorze.envs.errors import InputError, WrongType, quoted
from quatorze.envs.game import Game
from quatorze.envs.piquet.definition import DEFINITION
from quatorze.envs.piquet.notation import ACTION_NAMES
from quatorze.envs.piquet.state import ASK_FOLLOW, ASK_LEAD, CARDS
from quatorze.envs.settings import states_of


class TrickSolution(NamedTuple):
    """A value is the points that the mover has yet to score in this deal, less the other's."""

    value: int
    move: str  # one that attains it
    values: dict[str, int]  # of every legal move


def solve_tricks(game: Game) -> TrickSolution:
    """The rest of the deal with both hands open, both players at their best, every claim made."""
    if not isinstance(game, Game) or game.definition is not DEFINITION:
        raise WrongType(
            f"solve_tricks needs a Game of Piquet, such as view.sample(), not {quoted(game)}"
        )
    state = states_of(game)[0]
    if game.to_move is None or state["question"] not in (ASK_LEAD, ASK_FOLLOW):
        raise InputError("solve_tricks needs a game in which a card is to be played")
    leads = np.empty(CARDS, np.int64)
    keep_to_deal(state)
    value_cards(state, np.zeros(TABLE, np.int64), leads)
    so_far = int(state["points"][game.to_move]) - int(state["points"][1 - game.to_move])
    values = {ACTION_NAMES[card]: int(leads[card]) - so_far for card in legal_actions(state)}
    move = max(values, key=values.__getitem__)
    return TrickSolution(values[move], move, values)
