"""Where Rubicon Piquet differs from the classic game. Seat 0 is elder."""

import pytest

import quatorze
from tests import packs
from tests.packs import cards, interchanged, plays, record, tricks


def deal(elder, younger, talon=""):
    return packs.piquet_deal(elder, younger, talon, variant="rubicon")


def holding(elder, younger):
    return packs.holding(elder, younger, variant="rubicon")


def game(*moves, **rules):
    return quatorze.from_record(record("piquet", *moves, variant="rubicon", **rules))


def manual(*moves, **rules):
    return game(*moves, declarations="manual", **rules)


def scores(game):
    return tuple(game.scores)


def exchange(game):
    """Who is to exchange, and the fewest and the most cards that he may give."""
    assert all(move.startswith("exchange ") for move in game.legal_moves())
    counts = [len(move.split()) - 1 for move in game.legal_moves()]
    return game.to_move, min(counts), max(counts)


def tell_apart(one, other):
    """The seats that know the two games to be different."""
    return {
        seat
        for seat in (0, 1)
        if one.view(seat).information_state() != other.view(seat).information_state()
    }


def cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


QUIET = "AK98H KJ97D AQ98C"  # a point of four worth 38, and no sequence or set
KINGS = "AK98H KJ97D KQ98C"
LOW_RUN, HIGH_RUN = "AK98H KJ97D A987C", "AK98H KQJ7D AQ98C"
TWENTY_NINE = "AKQJT987S QJH Q8D"  # 8 for the point, 18 for the sequence and 3 for the queens
THIRTY_TWO = "AKQJT987S QTH QTD"

# Elder comes to hold QUIET. Younger wins the point by 39 to 38, and has a sequence of three.
DEAL = deal("7S AK98H KJ97D AQ9C", "AKQ8S QJ7H AT8D K7C", talon="8C TC JC QD TH 9S TS JS")
EXCHANGED = [DEAL, "exchange 7S", "exchange 7C"]

BLANK, COURTS = "AT97S AT8H T97D 87C", "KQ8S KQ7H KJ8D QJ9C"
BLANK_DEAL = deal(BLANK, COURTS, talon="KC JS JH QD 9H AC TC AD")

# Equal points, and nothing else. Elder wins spades until he leads 7H, and younger the rest.
SPLIT = holding("AKJT87S AKJT87H", "QH AKJT87D AKJT8C")


def split_play(won):
    """The play of SPLIT in which elder takes `won` tricks, six at most."""
    elder, younger = plays("AKJT87S AKJT8H"), plays("AKJT87D AKJT8C")
    first = [move for trick in zip(elder[:won], younger[:won], strict=True) for move in trick]
    rest = [move for trick in zip(younger[won:], elder[won:], strict=True) for move in trick]
    return [*first, "play 7H", "play QH", *rest]


def test_the_pack_has_no_sixes():
    with pytest.raises(ValueError, match=r"32|6"):
        game(packs.piquet_deal("AK98S QJ7H T86D 76C", "QJ7S AK9H KJ7D Q98C"))


@pytest.mark.parametrize(("given", "most"), [("7S", 7), ("7D 9D 7S", 5), ("9C 7D 9D 8H 7S", 3)])
def test_elder_takes_up_to_five_and_younger_up_to_the_rest(given, most):
    assert exchange(game(DEAL)) == (0, 1, 5)
    assert exchange(game(DEAL, f"exchange {given}")) == (1, 1, most)


def test_younger_draws_first_the_cards_that_elder_left():
    exchanged = game(DEAL, "exchange 7S; exchange 7C 7H")
    assert set(exchanged.view(0).hand) == set(cards(QUIET))
    assert set(exchanged.view(1).hand) == set(cards("AKQ8S QJH AT8D KJTC"))


def test_elder_sees_the_top_five_once_he_has_exchanged():
    fifth_changed = interchanged(EXCHANGED, "TH", "9S")
    assert tell_apart(game(DEAL), game(fifth_changed[0])) == set()
    assert tell_apart(game(EXCHANGED[:2]), game(fifth_changed[:2])) == {0}
    assert tell_apart(game(EXCHANGED), game(fifth_changed)) == {0}


def test_nobody_sees_what_younger_leaves():
    assert tell_apart(game(EXCHANGED), game(interchanged(EXCHANGED, "9S", "JS"))) == set()


@pytest.mark.parametrize("declarations", ["auto", "manual"])
@pytest.mark.parametrize(
    ("elder", "younger", "expected"), [(BLANK, COURTS, (10, 0)), (COURTS, BLANK, (0, 10))]
)
def test_a_blank_scores_in_public_with_no_move(elder, younger, expected, declarations):
    dealt = game(deal(elder, younger), declarations=declarations)
    assert scores(dealt) == tuple(dealt.view(0).scores) == tuple(dealt.view(1).scores) == expected
    assert exchange(dealt) == (0, 1, 5)


def test_the_dealt_blank_is_shown_once_both_have_exchanged():
    moves = [BLANK_DEAL, "exchange 7C", "exchange 9C"]
    other_discard, other_draw = interchanged(moves, "7C", "TC"), interchanged(moves, "KC", "QD")
    assert tell_apart(game(moves[:2]), game(other_discard[:2])) == {0}
    assert tell_apart(game(moves), game(other_discard)) == {0, 1}
    assert tell_apart(game(moves), game(other_draw)) == {0}


def test_youngers_blank_is_shown_before_the_lead():
    moves = [deal(COURTS, BLANK, talon="KC JS JH QD 9H AC TC AD"), "exchange 9C", "exchange 7C"]
    other_discard = interchanged(moves, "7C", "TC")
    assert tell_apart(game(moves[:2]), game(other_discard[:2])) == {1}
    assert tell_apart(game(moves), game(other_discard)) == {0, 1}


def test_a_blank_counts_toward_the_repique():
    dealt = deal("AT987S T98H T8D 87C", "KQS AQ7H KJ97D AJ9C", talon="JS TC")
    # The point of six, sequences of five and three, and three tens.
    assert scores(game(dealt, "exchange 7C; exchange 7D")) == (10 + 6 + 15 + 3 + 3 + 60, 0)


def test_youngers_blank_saves_the_repique():
    dealt = deal("AKQJT987S KQH Q7D", "AT987H AT98D 987C", talon="KD JH")
    assert scores(game(dealt, "exchange 7D; exchange 7C")) == (8 + 18 + 3 + 3, 10)


DECLARATIONS = {
    "the longer point": ("KQT97S QJ7H A8D K7C", QUIET, (5, 0)),
    "elder's more valuable point": ("AKJ9S QJ7H A8D KT7C", QUIET, (4, 0)),
    "younger's more valuable point": ("KJ87S QT7H AT8D K7C", QUIET, (0, 4)),
    "tied points": ("AK98S QJ7H AT8D K7C", QUIET, (0, 0)),
    "elder's higher sequence": ("AKQ7S QJ7H AT8D KJC", LOW_RUN, (3, 0)),
    "younger's higher sequence": ("A987S QJ7H AT8D KJC", HIGH_RUN, (0, 4 + 3)),
    "length before height": ("T987S QJ7H AT8D KJC", HIGH_RUN, (4, 4)),
    "a second sequence breaks no tie": ("QJT8S AKH A98D 987C", "AK9S QJT8H KQ7D AJC", (0, 0)),
    "all his sequences": ("AKQJTS QJTH A8D K7C", QUIET, (5 + 15 + 3, 0)),
    "three of a kind": ("AK98S QT7H AT8D T7C", QUIET, (3, 0)),
    "four of a kind": ("AKT9S QT7H AT8D T7C", QUIET, (4 + 14, 0)),
    "the higher set": ("AK98S QT7H AT8D T7C", KINGS, (0, 3)),
    "all his sets": ("KQT9S QT7H QT8D T7C", KINGS, (4 + 14 + 3, 0)),
    "elder's repique": (THIRTY_TWO, QUIET, (32 + 60, 0)),
    "younger's repique": (QUIET, THIRTY_TWO, (0, 32 + 60)),
}


@cases(("elder", "younger", "expected"), DECLARATIONS)
def test_declarations(elder, younger, expected):
    assert scores(game(holding(elder, younger))) == expected


PLAY = {
    "a low lead scores": (SPLIT, "7S", (1, 0)),
    "the leader wins nothing more": (SPLIT, "AS 7D", (1, 0)),
    "the second player wins one": (SPLIT, "7H QH", (1, 1)),
    "and scores his lead": (SPLIT, "7H QH 7D", (1, 2)),
    "elder's pique": (holding(TWENTY_NINE, QUIET), "7S", (30 + 30, 0)),
    "no pique for younger": (holding(QUIET, TWENTY_NINE), "7D 8D", (1, 30)),
    "a set saves the pique": (holding(TWENTY_NINE, KINGS), "AS 7D KS 9D QS 8C JS", (30, 3)),
    "no pique after a repique": (holding(THIRTY_TWO, QUIET), "AS", (33 + 60, 0)),
}


@cases(("moves", "played", "expected"), PLAY)
def test_play(moves, played, expected):
    assert scores(game(moves, plays(played))) == expected


@pytest.mark.parametrize(
    ("won", "expected"),
    [(6, (7, 6 + 1)), (5, (6, 7 + 1 + 10)), (1, (2, 11 + 1 + 10)), (0, (1, 12 + 1 + 40))],
)
def test_the_last_trick_the_cards_and_the_capot(won, expected):
    ended = game(SPLIT, split_play(won))
    assert (ended.over, scores(ended)) == (True, expected)
    assert ended.margins[0] == -ended.margins[1] == expected[0] - expected[1]


def test_the_second_player_scores_two_for_the_last_trick():
    played = tricks("AKQJT987S Q8D JH QH", "KJ97D AQ98C K9H 8H AH")
    assert scores(game(holding(TWENTY_NINE, QUIET), played)) == (29 + 30 + 12 + 10, 1 + 1)


def test_the_capot_makes_no_pique():
    ended = game(SPLIT, tricks("AKJT87S AKJT87H", "AKJT87D QH AKJT8C"))
    assert scores(ended) == (12 + 1 + 40, 0)


@pytest.mark.parametrize(("moves", "hidden"), [(EXCHANGED, 7), (holding(QUIET, THIRTY_TWO), 92)])
def test_elder_learns_youngers_score_after_his_lead(moves, hidden):
    before = game(moves)
    assert scores(before) == tuple(before.view(1).scores) == (0, hidden)
    assert tuple(before.view(0).scores) == (0, 0)
    assert tuple(game(moves, "play 7D").view(0).scores) == (1, hidden)


def test_elders_score_is_public_at_once():
    assert tuple(game(holding(THIRTY_TWO, QUIET)).view(1).scores) == (92, 0)


# Two changes to younger's spades, and whether elder can tell them apart before he leads.
VERDICTS = {
    "a longer sequence": (("", ""), ("8S", "JS"), False),
    "the value of the winning point": (("QS", "JS"), ("QS 8S", "JS 9S"), False),
    "not good or equal": (("QS", "JS"), ("QS", "9S"), True),
    "with a tie-break or without": (("QS", "JS"), ("QS 7H", "JS 9S"), True),
}


@cases(("one", "other", "heard"), VERDICTS)
def test_elder_hears_only_verdicts_until_he_has_led(one, other, heard):
    one, other = interchanged(EXCHANGED, *one), interchanged(EXCHANGED, *other)
    assert (0 in tell_apart(game(one), game(other))) == heard
    assert 0 in tell_apart(game(one, "play 7D"), game(other, "play 7D"))


def test_a_winner_names_what_he_scores():
    moves = [deal("AKQ8S QJ7H AT8D K7C", "7S AK98H KJ9D AQ98C", talon="TC 7D")]
    moves += ["exchange 7C", "exchange 7S"]
    assert scores(game(moves)) == (4 + 3, 0)
    # K Q J in place of A K Q scores the same, and the nine keeps the point at 39.
    lower = interchanged(moves, "AS 8S", "JS 9S")
    assert scores(game(lower)) == (4 + 3, 0)
    assert tell_apart(game(moves), game(lower)) == {0, 1}


# Each answer is the seat that must be asked and + to declare or - to pass, up to elder's lead.
CHOICES = {
    "a shorter point is not asked": ("KQT97S QJ7H A8D K7C", QUIET, "0+", (5, 0)),
    "an equal length is, though lower": ("AKJ9S QJ7H A8D KT7C", QUIET, "0+ 1+", (4, 0)),
    "a better point passed": ("KJ87S QT7H AT8D K7C", QUIET, "0+ 1-", (4, 0)),
    "a pass lets a shorter point win": ("KQT97S QJ7H A8D K7C", QUIET, "0- 1+", (0, 4)),
    "a lower sequence is asked": ("AKQ7S QJ7H AT8D KJC", LOW_RUN, "0+ 1+ 0+ 1+", (3, 0)),
    "a shorter sequence is not": ("T987S QJ7H AT8D KJC", HIGH_RUN, "0+ 1+ 0+", (4, 4)),
    "younger claims before the lead": (QUIET, THIRTY_TWO, "0+ 1+ 1+ 1+ 1+", (0, 92)),
    "younger lets his repique go": (QUIET, THIRTY_TWO, "0+ 1+ 1+ 1+ 1-", (0, 32)),
}


@cases(("elder", "younger", "answers", "expected"), CHOICES)
def test_declaring_by_choice(elder, younger, answers, expected):
    asked = manual(holding(elder, younger))
    for seat, answer in answers.split():
        assert (asked.to_move, set(asked.legal_moves())) == (int(seat), {"declare", "pass"})
        asked.play("declare" if answer == "+" else "pass")
    assert set(asked.legal_moves()) == {f"play {card}" for card in asked.view(0).hand}
    assert scores(asked) == expected


def test_youngers_claim_is_hidden_until_the_lead():
    earned = [*holding(QUIET, THIRTY_TWO), *["declare"] * 4]
    assert tell_apart(manual(earned, "declare"), manual(earned, "pass")) == {1}
    led = manual(earned, "declare; play 7D"), manual(earned, "pass; play 7D")
    assert tell_apart(*led) == {0, 1}


def partie(deals):
    """A partie of SPLIT deals, each as elder's tricks and who has the point: e, y or - for a tie.

    Elder scores one more than his tricks, and younger 53, 22, 21, 20, 19, 18 or 7. The point is 6.
    """
    answers = {"e": ["declare", "pass"], "y": ["pass", "declare"], "-": ["declare", "declare"]}
    moves = [SPLIT + answers[point] + split_play(int(won)) for won, point in deals.split()]
    return manual(*moves, partie=True)


PARTIES = {
    "the difference": ("0- 0e 3e 0e 6y 6e", (131, 113), 0, 118),
    "the sum, under 100": ("1- 0- 1- 0e 1- 6y", (125, 81), 0, 306),
    "100 exactly": ("0- 0- 3- 0- 5- 6y", (130, 100), 0, 130),
    "99": ("0- 0- 4- 0- 5- 6y", (131, 99), 0, 330),
    "seat 1 wins": ("0- 1- 0e 1- 6y 1-", (81, 125), 1, -306),
    "two more deals": ("6- 6- 6- 6- 6- 6- 0- 6-", (50, 102), 1, -252),
    "equal again": ("6- 6- 6- 6- 6- 6- 6- 6-", (56, 56), None, 0),
}


@cases(("deals", "totals", "winner", "gain"), PARTIES)
def test_partie(deals, totals, winner, gain):
    ended = partie(deals)
    assert (ended.over, ended.winner, scores(ended)) == (True, winner, totals)
    assert tuple(ended.margins) == (gain, -gain)


def test_several_deals_without_a_partie_have_no_settlement():
    ended = game(SPLIT, split_play(0), SPLIT, split_play(5), deals=2)
    assert (ended.over, scores(ended), tuple(ended.margins)) == (True, (19, 59), (-40, 40))


@pytest.mark.parametrize(
    "rules",
    [
        {"ruff_scores": "suit"},
        {"trio_points": 3},
        {"capot_points": 40},
        {"last_trick_extra": False},
        {"partie": True, "deals": 6},
        {"partie": True, "target": 100},
    ],
)
def test_refused_options(rules):
    with pytest.raises(ValueError, match="|".join(rules)):
        quatorze.new_game("piquet", seed=0, variant="rubicon", **rules)
