"""`solve_tricks`: the public face of the trick solver."""

from typing import NamedTuple

import numpy as np

from quatorze.agents.piquet.solver import TABLE_WORDS, end_with_this_deal, points_lead, value_cards
from quatorze.envs.core.game import Game
from quatorze.envs.core.state import copy_states, legal_actions
from quatorze.envs.io.errors import InputError, WrongType, quoted
from quatorze.envs.piquet.spec import SPEC
from quatorze.envs.piquet.state import ASK_FOLLOW, ASK_LEAD, CARDS
from quatorze.envs.piquet.text.notation import ACTION_NAMES


class TrickSolution(NamedTuple):
    """The result of `solve_tricks`.

    Attributes:
        value: The points that the mover has yet to score in this deal, less the opponent's.
        move: A move that attains that value.
        values: The value of every legal move.
    """

    value: int
    move: str
    values: dict[str, int]


def solve_tricks(game: Game) -> TrickSolution:
    """Solve the rest of a deal with both hands open, assuming that every claim is made.

    Args:
        game: A game of Piquet in which a card is to be played, such as `view.sample()`.

    Returns:
        The minimax value, a best move and the value of each move, for the seat to move.
    """
    if not isinstance(game, Game) or game.definition is not SPEC:
        raise WrongType(
            f"solve_tricks needs a Game of Piquet, such as view.sample(), not {quoted(game)}"
        )
    state = copy_states(game._states)[0]
    if game.to_move is None or state["question"] not in (ASK_LEAD, ASK_FOLLOW):
        raise InputError("solve_tricks needs a game in which a card is to be played")
    leads = np.empty(CARDS, np.int64)
    end_with_this_deal(state)
    value_cards(state, np.zeros(TABLE_WORDS, np.int64), leads)
    so_far = points_lead(state, game.to_move)
    values = {ACTION_NAMES[card]: int(leads[card]) - so_far for card in legal_actions(state)}
    move = max(values, key=values.__getitem__)
    return TrickSolution(values[move], move, values)
