"""A compiled heuristic: quatorze match piquet examples/piquet_compiled.py:collector greedy"""

import numpy as np

import quatorze
from quatorze import piquet

PICK, EXCHANGE = 36, 72  # actions: PICK + a card sets it aside, and EXCHANGE ends the picking
RANK, SUIT = np.arange(36) % 9, np.arange(36) // 9


@quatorze.compiled("piquet", keep=8.0, sets=0.5, ruff=0.1)
def collector(observation, mask, parameters):
    """Keeps its sets and its best suit, leads high, and takes tricks as cheaply as it can."""
    hand, led = piquet.field(observation, "hand").ravel(), piquet.field(observation, "led")
    if piquet.field(observation, "may_discard"):
        suits, sets, least, worst = piquet.suit_values(hand), piquet.sets(hand), np.inf, 0
        for card in range(36):
            worth = RANK[card] + parameters.sets * sets[card] + parameters.ruff * suits[SUIT[card]]
            if hand[card] and worth < least:
                least, worst = worth, card
        return EXCHANGE if mask[EXCHANGE] and least >= parameters.keep else PICK + worst
    to_beat, best, action = np.argmax(led) if led.any() else -1, -99, -1
    for card in range(36):
        if mask[card]:
            wins = card > to_beat and SUIT[card] == SUIT[to_beat]
            value = RANK[card] if to_beat < 0 else 9 * wins - RANK[card]
            best, action = (value, card) if value > best else (best, action)
    return action if action >= 0 else np.argmax(mask)  # declare, or end a full exchange
