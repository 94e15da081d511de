"""Classic Piquet, rule by rule. Seat 0 is elder, and scores are written as the sum of the parts."""

import pytest

import quatorze
from tests.packs import cards, holding, interchanged, piquet_deal, plays, record, tricks

# No sequence or set in any of these. The best ruffs are 38, 30 and 38.
PLAIN, WEAK = "AK98S QJ7H T86D 76C", "QJ7S AK9H KJ7D Q98C"
QUIET = "AK98H KJ97D AQ98C"
DEAL = piquet_deal(PLAIN, WEAK, talon="6H 6S TS T8H AQ9D AKJTC")
EXCHANGED = [DEAL, "exchange 6C", "exchange 8C"]

BLANK, BLANKS = "AT97S AT86H 976D 7C", {f"blank {count}" for count in range(1, 9)}
ONE_BLANK = piquet_deal(BLANK, "KQ8S KQ7H KJ8D QJ6C", talon="JS JH QD")
TWO_BLANKS = piquet_deal(BLANK, "86S 97H AT8D AT986C", talon="JS JH QD")

TWENTY_NINE = "AKQJT9876S 7H 8D 6C"  # 10 for the ruff and 19 for the sequence
THIRTY = "AKQJT9876S QH TD 6C"

# Elder takes every trick, and has 27 (ruff 10, six leads, 11 tricks) until the last is won.
SWEEP = holding("KQT976S KQT976H", "8S 8H QT976D QT976C")
SWEEP_HIGH = SWEEP + tricks("KQT976S 976TQKH", "8S QT976D 8H 679TQC")
SWEEP_LOW = SWEEP + tricks("KQT976S KQT976H", "8S QT976D 8H 679TQC")

# Nobody scores before the play. Elder wins spades until he leads a heart, and younger the rest.
SPLIT = holding("KQT976S KQT976H", "AH KQT976D QT976C")
SIX_ALL = SPLIT + tricks("KQT976S 6H", "QT976C 6D AH") + tricks("KQT97D", "KQT97H")
SEVEN = SPLIT + tricks("KQT97S 6H", "QT976C AH") + tricks("KQT976D", "6S KQT97H")
ELEVEN = SPLIT + tricks("KS 6H", "6C AH") + tricks("KQT976D QT97C", "QT976S KQT97H")


def game(*moves, **rules):
    return quatorze.from_record(record("piquet", *moves, **rules))


def manual(*moves):
    return game(*moves, declarations="manual")


def scores(game):
    return tuple(game.scores)


def choice(game):
    return game.to_move, set(game.legal_moves())


def exchange(game):
    """Who is to exchange, and the fewest and the most cards that he may give."""
    assert all(move.startswith("exchange ") for move in game.legal_moves())
    counts = [len(move.split()) - 1 for move in game.legal_moves()]
    return game.to_move, min(counts), max(counts)


def knows(seat, game):
    return game.view(seat).information_state()


def cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


@pytest.mark.parametrize("elder", [0, 1])
def test_cards_are_dealt_in_twos_to_elder_first(elder):
    in_order = cards("6789TJQKAC 6789TJQKAD 6789TJQKAH 6789TJQKAS")
    dealt = game("deal " + " ".join(in_order), elder=elder)
    assert set(dealt.view(elder).hand) == set(cards("67TJAC 69TKAD 89H"))
    assert set(dealt.view(1 - elder).hand) == set(cards("89QKC 78JQD 67TJH"))
    assert exchange(dealt) == (elder, 1, 8)


def test_the_cut_makes_either_seat_elder():
    assert {quatorze.new_game("piquet", seed=seed).to_move for seed in range(40)} == {0, 1}


def test_each_draws_from_the_top_of_the_talon():
    exchanged = game(DEAL, "exchange 6C 7C; exchange 8C 9C QC")
    assert set(exchanged.view(0).hand) == set(cards("AK986S QJ76H T86D"))
    assert set(exchanged.view(1).hand) == set(cards("QJT7S AKT98H KJ7D"))


@pytest.mark.parametrize(("taken", "most"), [(1, 8), (4, 8), (5, 7), (8, 4)])
def test_younger_takes_up_to_eight_of_what_is_left(taken, most):
    assert exchange(game(DEAL, "exchange " + " ".join(cards(PLAIN)[:taken]))) == (1, 1, most)


ILLEGAL = {
    "no cards": ([DEAL], "exchange"),
    "nine cards": ([DEAL], "exchange 6C 7C 6D 8D TD 7H JH QH 8S"),
    "the other's card": ([DEAL], "exchange 8C"),
    "one card twice": ([DEAL], "exchange 6C 6C"),
    "a lead before the exchange": ([DEAL], "play AS"),
    "a false blank": ([DEAL], "blank 3"),
    "a hidden blank": ([ONE_BLANK], "exchange 7C"),
    "a pass when all is declared": ([ONE_BLANK], "pass"),
    "fewer than announced": ([ONE_BLANK, "blank 2", "exchange 6C"], "exchange 7C"),
    "a discarded card": (EXCHANGED, "play 6C"),
    "a revoke": ([*EXCHANGED, "play AS"], "play AH"),
    "a move after the end": (SIX_ALL, "play 7D"),
}


@cases(("moves", "move"), ILLEGAL)
def test_an_illegal_move_changes_nothing(moves, move):
    played = game(moves)
    before = played.record(), choice(played), scores(played)
    with pytest.raises(quatorze.IllegalMove):
        played.play(move)
    assert (played.record(), choice(played), scores(played)) == before


@pytest.mark.parametrize(("count", "most"), [(1, 8), (4, 8), (5, 7), (8, 4)])
def test_a_blank_scores_ten_and_younger_exchanges_first(count, most):
    assert choice(game(ONE_BLANK)) == (0, BLANKS)
    blank = game(ONE_BLANK, f"blank {count}")
    assert (scores(blank), exchange(blank)) == ((10, 0), (1, 1, most))
    blank.play("exchange 6C")
    assert "JS" in blank.view(1).hand
    assert exchange(blank) == (0, count, count)


def test_two_blanks_cancel_and_elder_keeps_his_number():
    both = game(TWO_BLANKS, "blank 2")
    assert (scores(both), exchange(both)) == ((0, 0), (0, 2, 2))
    both.play("exchange 7C 6D")
    assert {"JS", "JH"} <= set(both.view(0).hand)
    assert exchange(both) == (1, 1, 8)


def test_youngers_blank_alone_is_neither_scored_nor_shown():
    moves = [piquet_deal("KQ8S KQ7H KJ8D QJ6C", BLANK, talon="JS"), "exchange 6C"]
    assert (scores(game(moves)), exchange(game(moves))) == ((0, 0), (1, 1, 8))
    assert knows(0, game(moves)) == knows(0, game(interchanged(moves, "7C", "KC")))


def test_a_declared_blank_is_shown():
    other = interchanged([ONE_BLANK], "7C", "8C")
    assert knows(1, game(ONE_BLANK)) == knows(1, game(other))
    assert knows(1, game(ONE_BLANK, "blank 1")) != knows(1, game(other, "blank 1"))
    # Elder could work out the answering blank anyway: it is every other card but the courts.
    assert knows(0, game(TWO_BLANKS, "blank 1")) != knows(0, game(ONE_BLANK, "blank 1"))


def test_a_blank_counts_toward_the_repique():
    deal = piquet_deal("AT9876S 876H 76D 7C", "KQS AQ9H KJ9D AJ96C", talon="TH 8C")
    assert scores(game(deal, "blank 1; exchange 6C; exchange 7C")) == (10 + 9 + 15 + 3 + 60, 0)


DECLARATIONS = {
    "ruff scores the whole hand": (PLAIN, WEAK, (10, 0)),
    "younger's ruff": (WEAK, PLAIN, (0, 10)),
    "114 rounds down": ("AK98S QJ9H AT9D 98C", "QJ7S AK8H KJ7D Q76C", (11, 0)),
    "115 rounds up": ("AK98S QJ9H AT9D T8C", "QJ7S AK8H KJ7D Q76C", (12, 0)),
    "ruff by value, not length": ("9876S QJ7H T86D 76C", "AKJS AK9H QJ7D Q98C", (4, 12)),
    "equal ruffs": (PLAIN, QUIET, (0, 0)),
    "run of three": ("AKQ9S QJ7H T86D 76C", QUIET, (10 + 3, 0)),
    "run of four": ("AKQJS QJ7H T86D 76C", QUIET, (11 + 4, 0)),
    "run of five": ("AKQJTS QJ7H 86D 76C", QUIET, (11 + 15, 0)),
    "run of six counts once": ("AKQJT9S Q7H 86D 76C", QUIET, (10 + 16, 0)),
    "run of nine": (TWENTY_NINE, QUIET, (10 + 19, 0)),
    "all his runs": ("AKQ9876S QJTH 6D 6C", QUIET, (10 + 3 + 4 + 3, 0)),
    "no run around the ace": ("AJT76S Q76H A8D 76C", QUIET, (10, 0)),
    "the longer run wins": ("AKQ9S QJTH T86D 76C", "876S 9876H KJ7D A9C", (11, 4 + 3)),
    "equal lengths": ("AKQ9S QJTH T86D 76C", "876S AK9H KJ7D A98C", (11, 0)),
    "three of a kind": ("AKT9S QT7H T86D 76C", QUIET, (10 + 13, 0)),
    "four of a kind": ("AKT9S QT7H T86D T6C", QUIET, (11 + 14, 0)),
    "no set below the ten": ("AKJ96S Q96H 96D 96C", "QT8S AK8H KJ8D AQ8C", (10, 0)),
    "younger's higher set": ("AKT9S QT7H T86D 76C", "76S AK98H KJ7D KQ8C", (10, 13)),
    "elder's higher set": ("AQT9S Q76H Q86D 76C", "87S AJ98H KJ7D KJ8C", (10 + 13, 0)),
    "four beat three, all score": ("KQT9S QT7H QT6D T6C", "76S AKJ9H AJ7D A98C", (14 + 13, 11)),
    "repique at thirty": (THIRTY, QUIET, (11 + 19 + 60, 0)),
    "younger's repique": (QUIET, THIRTY, (0, 11 + 19 + 60)),
    "repique by the sets": ("AKQJTS QT7H T6D 76C", QUIET, (11 + 15 + 13 + 60, 0)),
    "repique outlasts a later set": (THIRTY, "AK98H KJ97D KQ98C", (11 + 19 + 60, 13)),
    "a ruff saves the repique": ("QJTS QJTH QJTD 876C", "AK98S A97H K97D Q9C", (12 + 39, 11)),
}


@cases(("elder", "younger", "expected"), DECLARATIONS)
def test_declarations(elder, younger, expected):
    assert scores(game(holding(elder, younger))) == expected


def test_second_player_must_follow_suit_but_need_not_win():
    assert choice(game(EXCHANGED, "play 7H")) == (1, set(plays("AK9H")))
    assert choice(game(EXCHANGED, "play 8D")) == (1, set(plays("KJ7D")))
    assert choice(game(SPLIT, "play 6S")) == (1, set(plays("AH KQT976D QT976C")))


TRICKS = {
    "a ten scores as it is led": ("TS", 1, (1, 0)),
    "a nine does not": ("9S", 1, (0, 0)),
    "another suit never wins": ("6S AH", 0, (1, 0)),
    "the winner leads next": ("KH AH", 1, (1, 1)),
    "younger's lead scores too": ("6H AH KD", 0, (0, 2)),
}


@cases(("played", "to_move", "expected"), TRICKS)
def test_tricks(played, to_move, expected):
    after = game(SPLIT, plays(played))
    assert (after.to_move, scores(after)) == (to_move, expected)


PIQUES = {
    "by the lead": (TWENTY_NINE, QUIET, "AS", (30 + 30, 0)),
    "not at 29": (TWENTY_NINE, QUIET, "6S", (29, 0)),
    "by the trick": (TWENTY_NINE, QUIET, "6S 7D", (30 + 30, 0)),
    "only once": (TWENTY_NINE, QUIET, "AS 7D KS", (32 + 30, 0)),
    "saved by a trick": (TWENTY_NINE, QUIET, "6C 8C 7D 8D", (30, 1)),
    "by younger": (QUIET, TWENTY_NINE, "7D 8D", (0, 30 + 30)),
    "saved by a lead": (QUIET, TWENTY_NINE, "KD 8D", (2, 29)),
    "not after a repique": (THIRTY, QUIET, "AS 7D", (32 + 60, 0)),
}


@cases(("elder", "younger", "played", "expected"), PIQUES)
def test_pique(elder, younger, played, expected):
    assert scores(game(holding(elder, younger), plays(played))) == expected


# Elder ends on 84 (29, pique, five leads, ten tricks, the cards), and leads 7H to the last trick.
LAST = holding(TWENTY_NINE, QUIET) + tricks("AKQJT9876S", "K9H KJ9D AQ9C AH") + plays("6C 8C 7D 8D")
LAST_LOW = LAST + plays("7H 8H")
LAST_HIGH = LAST[:3] + interchanged(LAST_LOW[3:], "AH", "8H")

GAMES = {
    "six tricks each": (SIX_ALL, {}, (3 + 6, 3 + 6 + 1), 1),
    "seven tricks": (SEVEN, {}, (3 + 5, 3 + 7 + 1 + 10), 1),
    "eleven tricks": (ELEVEN, {}, (1 + 1, 5 + 11 + 1 + 10), 1),
    "last won by a low reply": (LAST_LOW, {}, (84, 2 + 1), 0),
    "last won by a high reply": (LAST_HIGH, {}, (84, 2 + 2), 0),
    "the last trick makes a pique": (SWEEP_HIGH, {}, (27 + 1 + 2 + 30 + 60, 0), 0),
    "the capot makes no pique": (SWEEP_LOW, {}, (27 + 1 + 1 + 60, 0), 0),
    "high last trick replaced": (SWEEP_HIGH, {"last_trick_extra": False}, (27 + 2 + 60, 0), 0),
    "low last trick replaced": (SWEEP_LOW, {"last_trick_extra": False}, (27 + 1 + 60, 0), 0),
    "capot of 40": (SWEEP_LOW, {"capot_points": 40}, (29 + 40, 0), 0),
    "capot of 0 is not ten": (SWEEP_LOW, {"capot_points": 0}, (29, 0), 0),
    "a drawn deal": (SIX_ALL, {"last_trick_extra": False}, (9, 9), None),
    "seat 1 as elder": (SWEEP_LOW, {"elder": 1}, (0, 89), 1),
    "a pique is by this deal alone": (SWEEP_LOW + SWEEP_HIGH, {"deals": 2}, (89, 120), 1),
    "seats alternate": (SIX_ALL + SEVEN + ELEVEN, {"deals": 3}, (9 + 21 + 2, 10 + 8 + 27), 1),
    "equal totals": (SWEEP_LOW * 2, {"deals": 2}, (89, 89), None),
    "target met exactly": (SWEEP_LOW, {"target": 89}, (89, 0), 0),
    "target missed by one": (SWEEP_LOW + SWEEP_HIGH, {"target": 90}, (89, 120), 1),
    "a deal is played past the target": (SEVEN, {"target": 5}, (8, 21), 1),
    "a draw beyond the target": (SIX_ALL * 2, {"target": 11}, (19, 19), None),
}


@cases(("moves", "rules", "expected", "winner"), GAMES)
def test_whole_games(moves, rules, expected, winner):
    ended = game(moves, **rules)
    assert (ended.over, ended.truncated, choice(ended)) == (True, False, (None, set()))
    assert (scores(ended), ended.winner) == (expected, winner)
    assert tuple(ended.margins) == (expected[0] - expected[1], expected[1] - expected[0])


def test_ruff_and_trio_options():
    assert scores(game(holding(PLAIN, WEAK), ruff_scores="suit")) == (4, 0)
    assert scores(game(holding("AJT76S Q76H A8D 76C", QUIET), ruff_scores="suit")) == (4, 0)
    four_and_three = holding("KQT9S QT7H QT6D T6C", QUIET)
    assert scores(game(four_and_three, trio_points=3)) == (11 + 14 + 3, 0)


def test_a_blank_by_choice():
    assert choice(manual(ONE_BLANK)) == (0, BLANKS | {"pass"})
    assert choice(manual(TWO_BLANKS, "blank 2")) == (1, {"declare", "pass"})
    for deal, moves, expected in [
        (ONE_BLANK, "blank 2", ((10, 0), (1, 1, 8))),
        (TWO_BLANKS, "pass", ((0, 0), (0, 1, 8))),
        (TWO_BLANKS, "blank 2; declare", ((0, 0), (0, 2, 2))),
        (TWO_BLANKS, "blank 2; pass", ((10, 0), (1, 1, 8))),
    ]:
        assert (scores(manual(deal, moves)), exchange(manual(deal, moves))) == expected


RUNS = holding("AKQ9S QJTH T86D 76C", "876S AK9H KJ7D A98C")
LONGER_RUN = holding("876S 9876H KJ7D A9C", "AKQ9S QJTH T86D 76C")
SETS = holding("AQT9S Q76H Q86D 76C", "87S AJ98H KJ7D KJ8C")
FOUR = holding("KQT9S QT7H QT6D T6C", "76S AK98H AJ7D A98C")

# Each answer is the seat that must be asked and + to declare or - to pass, up to elder's lead.
CHOICES = {
    "a lower ruff is not asked": (EXCHANGED, "0+", (10, 0)),
    "a pass lets a lower ruff win": (EXCHANGED, "0- 1+", (0, 11)),
    "both pass": (EXCHANGED, "0- 1-", (0, 0)),
    "an equal ruff declared": (holding(PLAIN, QUIET), "0+ 1+", (0, 0)),
    "an equal ruff passed": (holding(PLAIN, QUIET), "0+ 1-", (10, 0)),
    "an equal run declared": (RUNS, "0+ 0+ 1+", (11, 0)),
    "an equal run passed": (RUNS, "0+ 0+ 1-", (11 + 6, 0)),
    "a shorter run is not asked": (LONGER_RUN, "0+ 1+ 0+", (7, 11)),
    "a pass lets a shorter run win": (LONGER_RUN, "0+ 1+ 0- 1+", (0, 11 + 6)),
    "an equal size is asked, though lower": (SETS, "0+ 0+ 1+", (10 + 13, 0)),
    "a smaller set is not asked": (FOUR, "0- 1+ 0+", (27, 11)),
    "a repique claimed": (holding(THIRTY, QUIET), "0+ 0+ 0+", (90, 0)),
    "a repique before the sets": (holding(THIRTY, "AK98H KJ97D KQ98C"), "0+ 0+ 0+ 1+", (90, 13)),
    "younger's claim": (holding(QUIET, THIRTY), "0+ 1+ 1+ 1+", (0, 90)),
    "a repique is offered once": (holding("AKQJT9876S TH TD 6C", QUIET), "0+ 0+ 0- 0+", (43, 0)),
}


@cases(("moves", "answers", "expected"), CHOICES)
def test_declaring_by_choice(moves, answers, expected):
    asked = manual(moves)
    for seat, answer in answers.split():
        assert choice(asked) == (int(seat), {"declare", "pass"})
        asked.play("declare" if answer == "+" else "pass")
    assert choice(asked) == (0, {f"play {card}" for card in asked.view(0).hand})
    assert scores(asked) == expected


def test_no_pique_replaces_a_lost_repique():
    lost = manual(holding(THIRTY, QUIET), "declare; declare; pass", plays("AS 7D KS"))
    assert (lost.to_move, scores(lost)) == (1, (33, 0))


@pytest.mark.parametrize(("answer", "bonus"), [("declare", 30), ("pass", 0)])
def test_a_pique_is_claimed_the_moment_it_is_earned(answer, bonus):
    led = manual(holding(TWENTY_NINE, QUIET), "declare; declare; play AS")
    assert (choice(led), scores(led)) == ((0, {"declare", "pass"}), (30, 0))
    for move in (answer, *plays("7D KS")):
        led.play(move)
    assert (led.to_move, scores(led)) == (1, (32 + bonus, 0))

    last = manual(SWEEP, "declare", SWEEP_HIGH[3:])
    assert (last.over, choice(last), scores(last)) == (False, (0, {"declare", "pass"}), (30, 0))
    last.play(answer)
    assert (last.over, scores(last)) == (True, (30 + bonus + 60, 0))


def test_a_pass_looks_like_holding_nothing():
    no_blank = interchanged([ONE_BLANK], "7C", "KC")
    passed = manual(ONE_BLANK, "pass; exchange 6D")
    assert knows(1, passed) == knows(1, manual(no_blank, "exchange 6D"))
    assert knows(0, manual(TWO_BLANKS, "blank 2; pass")) == knows(0, manual(ONE_BLANK, "blank 2"))
    elders_run = manual(interchanged(EXCHANGED, "JH", "8H"), "declare; pass")
    assert knows(1, elders_run) == knows(1, manual(EXCHANGED, "declare"))
    youngers_run = manual(interchanged(EXCHANGED, "7S", "TS"), "declare; pass")
    assert knows(0, youngers_run) == knows(0, manual(EXCHANGED, "declare"))


# Two changes to one deal, and the seats that can tell them apart at elder's lead.
KNOWLEDGE = {
    "the talon": (("", ""), ("AC", "KC"), set()),
    "elder's discard": (("", ""), ("6C", "AC"), {0}),
    "younger's discard": (("", ""), ("8C", "AC"), {1}),
    "a card drawn": (("", ""), ("6H", "8H"), {0}),
    "elder's ruff": (("", ""), ("8S", "TS"), {0, 1}),
    "younger's lower ruff": (("", ""), ("6S", "9D"), {1}),
    "the top of a run": (("6D", "9D"), ("7H", "TH"), {0}),
    "the rank of a lone set": (("7C 6D", "AC AD"), ("7C JH", "TC TH"), {0}),
    "the rank of a losing set": (("7C 6D KD", "AC AD QD"), ("7C 6D QC", "AC AD KC"), {0, 1}),
}


@cases(("one", "other", "seats"), KNOWLEDGE)
def test_what_is_public(one, other, seats):
    one, other = game(interchanged(EXCHANGED, *one)), game(interchanged(EXCHANGED, *other))
    assert scores(one) == scores(other) == tuple(one.view(0).scores) == tuple(one.view(1).scores)
    assert {seat for seat in (0, 1) if knows(seat, one) != knows(seat, other)} == seats


def test_exchange_counts_are_public():
    assert knows(1, game(DEAL, "exchange 6C")) != knows(1, game(DEAL, "exchange 6C 7C"))


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("deals", 1, 100), ("target", 1, 10_000), ("trio_points", 0, 30), ("capot_points", 0, 200)],
)
def test_limits(name, least, most):
    for allowed, refused in [(least, least - 1), (most, most + 1)]:
        assert not game(DEAL, **{name: allowed}).over
        with pytest.raises(ValueError, match=name):
            game(DEAL, **{name: refused})


@pytest.mark.parametrize("rules", [{"deals": 2, "target": 100}, {"partie": True}, {"elder": 2}])
def test_refused_options(rules):
    with pytest.raises(ValueError, match="|".join(rules)):
        quatorze.new_game("piquet", seed=0, **rules)
