"""Mini Piquet: where it differs from the classic game, and all that must play it."""

from itertools import islice

import numpy as np
import pytest

import quatorze
from quatorze import IllegalMove, InputError
from quatorze.agents.builtin import built_ins
from tests.agents.test_solvers import after_each
from tests.packs import record
from tests.playing import MINI, positions


def mini(*moves, **rules):
    return quatorze.from_record(record("piquet", *moves, variant="mini", **rules))


def test_the_last_card_of_an_odd_hand_comes_singly():
    game = mini("deal JC QC KC AC JD QD KD AD")
    assert [game.view(seat).hand for seat in (0, 1)] == [("JC", "QC", "JD"), ("KC", "AC", "QD")]
    assert game.view().talon_size == 2
    assert game.legal_moves() == ["exchange JC", "exchange QC", "exchange JD"]


def test_a_deal_lists_the_small_pack():
    with pytest.raises(IllegalMove, match="this mini pack has no TC"):
        mini("deal TC QC KC AC JD QD KD AD")
    with pytest.raises(IllegalMove, match="whole pack of 8 cards; this lacks AD"):
        mini("deal JC QC KC AC JD QD KD")


def test_there_is_no_blank():
    game = mini("deal AC AD QC KC QD KD", ranks=3, hand_size=2)
    assert (game.view().phase, game.scores) == ("exchange", [0, 0])


def test_younger_takes_no_more_than_the_talon_holds():
    deal, rules = "deal QC KC AC QD KD AD QH KH AH", {"suits": 3, "ranks": 3, "max_exchange": 2}
    assert mini(deal, "exchange QC", **rules).view().exchange_limits == (1, 2)
    assert mini(deal, "exchange QC KC", **rules).view().exchange_limits == (1, 1)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"hand_size": 3}, 'hand_size needs variant="mini"'),
        ({"variant": "mini", "suits": 1}, "suits"),
        ({"variant": "mini", "ranks": 10}, "ranks"),
        ({"variant": "mini", "hand_size": 4}, "leaves no talon"),
        ({"variant": "mini", "max_exchange": 2}, "leaves a talon of 2"),
        ({"variant": "mini", "suits": 4, "ranks": 5}, "leaves a talon of 14"),
        ({"variant": "mini", "ranks": 7, "max_exchange": 4}, "more than hand_size=3"),
        ({"variant": "mini", "partie": True}, "partie needs"),
    ],
)
def test_sizes_that_cannot_be_played_are_refused(rules, message):
    with pytest.raises(InputError, match=message):
        quatorze.new_game("piquet", 0, **rules)


@pytest.mark.parametrize("rules", [{"ranks": 3, "hand_size": 2}, MINI], ids=str)
def test_every_built_in_beats_random(rules):
    small = {"search": "search:worlds=2", "ismcts": "ismcts:iterations=30"}
    for name in built_ins("piquet").keys() - {"random"}:
        agents = [small.get(name, name), "random"]
        result = quatorze.match("piquet", agents, 400, rules={"variant": "mini"} | rules)
        assert result.interval[0] > 0.5, name


def test_pretrained_is_refused():
    with pytest.raises(InputError, match="pretrained has no policy for piquet with variant=mini"):
        quatorze.match("piquet", ["pretrained", "random"], 2, rules={"variant": "mini"})
    step = quatorze.make_batch("piquet", 1, variant="mini").reset()
    with pytest.raises(InputError, match="variant=mini"):
        quatorze.make_agent("pretrained").act(step.observations, np.asarray(step.masks))


def test_the_trick_solver_agrees_with_brute_force():
    for seed in range(12):
        rules = MINI | {"hand_size": 3 + seed % 2, "trio_points": 25}
        game = next(islice(positions("piquet", rules, seed), 2 + seed // 6, None))
        so_far = game.scores[game.to_move] - game.scores[1 - game.to_move]
        leads = after_each(game, game.to_move, {"capot": 0, "pique": 0})
        values = {move: lead - so_far for move, lead in leads.items()}
        assert quatorze.piquet.solve_tricks(game).values == values


def test_the_rules_in_words_give_the_size():
    text = quatorze.rules_text("piquet", variant="mini", ranks=5, hand_size=4)
    for words in (
        "There are 10, in the suits C D,",
        "are T J Q K A, where T is the ten",
        "Each gets 4 cards, and the other 2",
        "a player with 3 tricks scores 10, and one with all 4 (capot) scores 60",
        "Two tricks each score nothing",
    ):
        assert words in text
    assert "blank" not in text
