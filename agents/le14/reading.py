"""Guesses at hands. A player's last turn says much of his: he would have gone out with the card
that he discarded or passed over, had he been able, and he kept the better cards."""

import math

from quatorze.agents.le14.outs import best_chance, chance_of, outs_on_table
from quatorze.envs.arrays import Ints
from quatorze.envs.compiler import inline_kernel, kernel
from quatorze.envs.le14.combinations import ONE, cards_in
from quatorze.envs.le14.sampling import any_card, stock_from, unseen_by
from quatorze.envs.le14.state import State
from quatorze.envs.policy import Mind, random_word
from quatorze.envs.primitives import mix

_OVERSIGHT = 0.05  # the chance that a player misses a way out
_CARE = 10.0  # a hand is e times less likely for each tenth that another discard would gain


@inline_kernel
def next_seat(state: State, seat: int) -> int:
    return seat + 1 if seat + 1 < state["players"] else 0


@kernel
def likely_stock(state: State, seat: int) -> int:
    unseen = unseen_by(state, seat)
    return stock_from(state, seat, unseen) if state["stock_size"] else int(state["pile_heap"])


@kernel
def guess_hand(state: State, seat: int, unseen: int, key: int) -> int:
    """The known cards of this seat's hand, and as many of the unseen as it lacks."""
    hand = int(state["hand"][seat])
    for card in range(cards_in(hand), state["size"][seat]):
        one = ONE[any_card(unseen, mix(key, card))]
        hand, unseen = hand + one, unseen - one
    return hand


@kernel
def likelihood(state: State, seat: int, hand: int, stock: int) -> float:
    discarded, passed_over = int(state["discarded"][seat]), int(state["passed_over"][seat])
    ranks = outs_on_table(state, hand)
    missed = (ranks >> discarded & 1) + (ranks >> passed_over & 1)
    regret = best_chance(state, hand + ONE[discarded], stock) - chance_of(ranks, stock)
    return _OVERSIGHT**missed * math.exp(-_CARE * regret)


@kernel
def guess_next_hands(state: State, mind: Mind, tries: int, hands: Ints) -> None:
    """Hands for the player after the mover, each picked from so many by its likelihood."""
    seat, rival = int(state["to_move"]), next_seat(state, state["to_move"])
    unseen, stock = unseen_by(state, seat), likely_stock(state, seat)
    telling = state["discarded"][rival] != 0 and tries > 1
    for place in range(len(hands)):
        so_far = 0.0
        for _ in range(tries if telling else 1):
            word = random_word(mind)
            hand = guess_hand(state, rival, unseen, word)
            weight = likelihood(state, rival, hand, stock) if telling else 1.0
            so_far += weight
            if (word & 0xFFFF) * so_far < 0x10000 * weight:
                hands[place] = hand
