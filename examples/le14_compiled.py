"""A compiled heuristic: quatorze match le14 examples/le14_compiled.py:swapper greedy"""

import numpy as np

import quatorze
from quatorze import le14

DRAW_STOCK, DISCARD_ACE = 127, 298


@quatorze.compiled("le14", budget=200)
def swapper(observation, mask, parameters):
    """Goes out whenever the turn solver finds a way, and otherwise discards its highest card."""
    action = le14.way_out(observation, mask, budget=parameters.budget)
    if action >= 0:
        return action
    if mask[DRAW_STOCK]:
        return DRAW_STOCK
    discard = DISCARD_ACE + np.flatnonzero(le14.field(observation, "hand"))[-1]
    return discard if mask[discard] else np.argmax(mask)
