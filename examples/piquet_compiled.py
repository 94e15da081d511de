"""A compiled heuristic: quatorze match piquet examples/piquet_compiled.py:collector greedy"""

import numpy as np

import quatorze
from quatorze import piquet

PICK, EXCHANGE = 36, 72  # actions: PICK + a card sets it aside, and EXCHANGE ends the picking


@quatorze.compiled("piquet", keep=8.0, scoring=2.0, ruff=0.1)
def collector(observation, mask, parameters):
    """Keeps what scores, leads from its best suit, and takes tricks as cheaply as it can."""
    hand, led = piquet.field(observation, "hand"), piquet.field(observation, "led")
    suits, best, action = piquet.suit_values(hand), -np.inf, -1
    if piquet.field(observation, "may_discard"):
        runs, sets = piquet.sequences(hand), piquet.sets(hand)
        for (suit, rank), held in np.ndenumerate(hand):
            scores = runs[suit, rank] + sets[suit, rank]
            worth = rank + parameters.scoring * scores + parameters.ruff * suits[suit]
            if held and -worth > best:
                best, action = -worth, PICK + 9 * suit + rank
        return EXCHANGE if mask[EXCHANGE] and -best >= parameters.keep else action
    to_beat = np.argmax(led) if led.any() else -1
    for card in range(36):
        if mask[card]:
            wins = card > to_beat and card // 9 == to_beat // 9
            value = card % 9 + suits[card // 9] if to_beat < 0 else 9 * wins - card % 9
            best, action = (value, card) if value > best else (best, action)
    return action if action >= 0 else np.argmax(mask)  # declare, or end a full exchange
