"""The helpers on fields of an observation agree with those on named cards."""

import pickle

import numpy as np
import pytest

import quatorze
from quatorze import le14, piquet
from tests.agents.compiled.heuristics import solver

CARDS = [rank + suit for suit in piquet.SUITS for rank in piquet.RANKS]


def test_piquets():
    for seed in range(300):
        view = quatorze.new_game("piquet", seed).view()
        hand = piquet.field(view.observation(), "hand")
        assert piquet.ruff(hand) == piquet.ruff(view.hand)
        assert list(piquet.suit_values(hand)) == list(piquet.suit_values(view.hand).values())
        points = {card: run.points for run in piquet.sequences(view.hand) for card in run.cards}
        assert piquet.sequences(hand).ravel().tolist() == [points.get(card, 0) for card in CARDS]
        sizes = {card: len(cards) for cards in piquet.sets(view.hand) for card in cards}
        assert piquet.sets(hand.ravel()).tolist() == [sizes.get(card, 0) for card in CARDS]
    assert pickle.loads(pickle.dumps(piquet.ruff))(np.array(["AS", "KS"])) == 21


def test_le_14s():
    spec, agent, solved = quatorze.definition("le14"), quatorze.make_agent("heuristic", 0), 0
    for seed in range(8):
        game = quatorze.new_game("le14", seed)
        while not game.over:
            view = game.view()
            hand, table = (le14.field(view.observation(), name) for name in ("hand", "table"))
            assert le14.total(hand) == le14.total(view.hand)
            assert le14.lays_out(hand) == le14.lays_out(view.hand)
            names = [f"meld {' '.join(cards)}" for cards in le14.melds(view.hand)]
            assert [spec.action_name(meld) for meld in le14.melds(hand)] == names
            turn, by_name = (
                le14.solve_turn(*cards, budget=2000)
                for cards in ((hand, table), (view.hand, view.table))
            )
            actions = [action for move in by_name.moves for action in spec.to_actions(move)]
            assert (turn.empties, sorted(turn.actions)) == (by_name.empties, sorted(actions))
            solved += turn.empties
            game.play(agent.choose(view))
    assert solved > 20


@pytest.mark.parametrize(
    "rules", [{}, {"must_discard": True, "num_players": 3}, {"max_swaps": 1}, {"max_swaps": 0}]
)
def test_way_out_finishes_each_turn_that_it_solves(rules):
    agent = solver(must_discard=rules.get("must_discard", False))
    result = quatorze.match("le14", [agent, "greedy"], 100, **rules)
    assert not result.faults and result.score > 0


@pytest.mark.parametrize(
    ("hand", "table", "options", "message"),
    [
        ([9] * 13, [0] * 127, {}, "from 0 to 8"),
        ([1] * 12, [0] * 127, {}, "13 counts"),
        ([1] * 13, [8] * 127, {}, "more than 8 cards"),
        ([1] * 13, [0] * 5, {}, "127 counts"),
        ([1] * 13, [0] * 127, {"budget": 0}, "budget"),
        ([1] * 13, [0] * 127, {"max_swaps": 500}, "max_swaps"),
    ],
)
def test_the_solver_refuses_an_impossible_position(hand, table, options, message):
    with pytest.raises(ValueError, match=message):
        le14.solve_turn(np.array(hand), np.array(table), **options)
