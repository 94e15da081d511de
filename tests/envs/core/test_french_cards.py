"""V, D and R, where D is also the suit of diamonds."""

import re

import pytest

import quatorze
from quatorze import le14, piquet
from tests.playing import RECORDS, positions

LE14 = quatorze.definition("le14")


def in_french(move):
    return move.translate(str.maketrans("JQK", "VDR"))


def in_diamonds(move, suit):
    return re.sub(r"\b[2-9TJQKA]\b", rf"\g<0>{suit}", move)


@pytest.mark.parametrize(
    ("cards", "total"),
    [
        ("9 D 5", 26),
        (["9", "d", "5"], 26),
        ("V D R", 36),
        ("D D", 24),
        ("RA", 14),
        ("9 D 5 H", 14),
        ("9D 5", 14),
        ("9 ♦ 5", 14),
        ("9 ♢ 5 D", 14),
        ("RD VD", 24),
        ("2♠ D♦", 14),
        ("2 DH", 14),
        ("2 D D H", 14),
    ],
)
def test_in_a_hand_a_spaced_d_is_a_queen_unless_a_suit_appears(cards, total):
    assert le14.total(cards) == total


def test_the_solver_reads_hands_in_the_same_way():
    assert le14.solve_turn("2 D").moves == ["meld Q 2"]


@pytest.mark.parametrize(
    ("typed", "move"),
    [
        ("meld 7 7 D", "meld 7 7"),
        ("meld 9 D 5 D", "meld 9 5"),
        ("meld 2 D", "meld Q 2"),
        ("meld a, a, d", "meld Q A A"),
        ("meld 2 D H", "meld Q 2"),
        ("discard D", "discard Q"),
        ("discard 5 D", "discard 5"),
        ("discard R D", "discard K"),
        ("swap A D for R in A R", "swap Q A for K in K A"),
    ],
)
def test_in_a_move_it_is_a_queen_only_if_it_cannot_be_a_suit(typed, move):
    assert LE14.to_move(LE14.to_actions(typed)) == move


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("meld 2 ♦", "makes 2"),
        ("meld 2D", "makes 2"),
        ("meld D2", "not a card"),
        ("discard ♦", "not a card"),
        ("meld 3 D", "'3 Q' makes 15"),
        ("meld 3 D 9 H", "makes 12"),
    ],
)
def test_a_symbol_or_a_joined_d_is_never_a_queen(typed, why):
    with pytest.raises(quatorze.IllegalMove, match=why):
        LE14.to_actions(typed)


def test_every_move_has_one_meaning_in_french_and_in_diamonds():
    games = positions("le14", {"max_turns": 80}, seed=0)
    moves = {move for game in games for move in game.legal_moves()}
    assert {"meld", "swap", "trade", "discard"} < {move.split()[0] for move in moves}
    for move in moves:
        spellings = [in_french(move), *(in_diamonds(move, suit) for suit in ("D", " D", " ♦"))]
        spellings.append(in_french(in_diamonds(move, " D")))
        assert {tuple(LE14.to_actions(text)) for text in spellings} == {(*LE14.to_actions(move),)}


@pytest.mark.parametrize("name", [name for name in RECORDS if RECORDS[name]["game"] == "le14"])
def test_a_record_in_french_is_the_same_game(name):
    record = RECORDS[name]
    for moves in (map(in_french, record["moves"]), (in_diamonds(m, " D") for m in record["moves"])):
        game = quatorze.from_record(record | {"moves": list(moves)}, seed=0)
        assert game.record() == quatorze.from_record(record, seed=0).record()


def test_an_agent_may_answer_in_french():
    class French:
        def choose(self, view):
            return in_french(quatorze.make_agent("greedy").choose(view))

    result = quatorze.match("le14", [French(), "greedy"], deals=1, workers=1)
    assert (result.forfeited, result.score) == (0, 0.5)


@pytest.mark.parametrize(
    ("cards", "advice"),
    [("7♦ R♥", "K for the roi"), ("7 D D S", "Q for the dame"), ("valet", "J for the valet")],
)
def test_piquet_refuses_french_names_by_name(cards, advice):
    with pytest.raises(quatorze.InputError, match=f"French .* {advice}"):
        piquet.ruff(cards)
    with pytest.raises(quatorze.IllegalMove, match=advice):
        quatorze.new_game("piquet", 0).play(f"exchange {cards}")
