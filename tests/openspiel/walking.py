"""Loading OpenSpiel games, and walking through them at random."""

import random

import pyspiel

import quatorze.openspiel  # noqa: F401

SMALLEST = {"variant": "mini", "ranks": 3, "hand_size": 2}
TWO_PICKS = {"variant": "mini", "hand_size": 2, "max_exchange": 2}


def load(name, **rules):
    return pyspiel.load_game(f"quatorze_{name}", rules)


def walk(state, seed):
    """Yield the state itself at each node of a random game, the last included."""
    rng = random.Random(seed)
    yield state
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        else:
            state.apply_action(rng.choice(state.legal_actions()))
        yield state


def decisions(game, seed):
    return (state for state in walk(game.new_initial_state(), seed) if state.current_player() >= 0)


def after(game, *names):
    state = game.new_initial_state()
    for name in names:
        state.apply_action(state.string_to_action(name))
    return state


def deal(cards):
    return [f"deal {card}" for card in cards.split()]
