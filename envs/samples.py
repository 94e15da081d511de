"""Games made from a view, with the hidden cards dealt afresh."""

import numpy as np

from quatorze.envs.base import copy_states
from quatorze.envs.chance import check_seed, key_for
from quatorze.envs.game import Game
from quatorze.envs.guessing import NOTES
from quatorze.envs.view import View


class Sample(Game):
    """The seat that it was drawn for remembers the whole game; the others, only the position."""

    def __init__(self, view: View, seed: int | None) -> None:
        states, key = copy_states(view._states), key_for(check_seed(seed), "sample")
        view.definition.guessing.sample(states, view.seat, key, np.zeros(NOTES, np.int64))
        super().__init__(view.definition, view.rules, states, recorded=False)
        self._told[view.seat] = 1, view._history
