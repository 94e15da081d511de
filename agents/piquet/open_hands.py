"""The trick solver, for a Game."""

from typing import NamedTuple

import numpy as np

from quatorze.agents.piquet.solver import TABLE, keep_to_deal, value_cards
from quatorze.envs.core.game import Game
from quatorze.envs.core.state import copy_states, legal_actions
from quatorze.envs.io.errors import InputError, WrongType, quoted
from quatorze.envs.piquet.spec import SPEC
from quatorze.envs.piquet.state import ASK_FOLLOW, ASK_LEAD, CARDS
from quatorze.envs.piquet.text.notation import ACTION_NAMES


class TrickSolution(NamedTuple):
    """A value is the points that the mover has yet to score in this deal, less the other's."""

    value: int
    move: str  # one that attains it
    values: dict[str, int]  # of every legal move


def solve_tricks(game: Game) -> TrickSolution:
    """The rest of the deal with both hands open, both players at their best, every claim made."""
    if not isinstance(game, Game) or game.definition is not SPEC:
        raise WrongType(
            f"solve_tricks needs a Game of Piquet, such as view.sample(), not {quoted(game)}"
        )
    state = copy_states(game._states)[0]
    if game.to_move is None or state["question"] not in (ASK_LEAD, ASK_FOLLOW):
        raise InputError("solve_tricks needs a game in which a card is to be played")
    leads = np.empty(CARDS, np.int64)
    keep_to_deal(state)
    value_cards(state, np.zeros(TABLE, np.int64), leads)
    so_far = int(state["points"][game.to_move]) - int(state["points"][1 - game.to_move])
    values = {ACTION_NAMES[card]: int(leads[card]) - so_far for card in legal_actions(state)}
    move = max(values, key=values.__getitem__)
    return TrickSolution(values[move], move, values)
