"""Le 14, rule by rule."""

from collections import Counter

import pytest

import quatorze
from tests.packs import le14_deal, record

DRAWS = {"draw stock", "draw discard"}

# Seat 0 lays out 8 6 and 6 5 3. Seat 1 has drawn, and holds K Q 8 5 3 2.
TABLE = [le14_deal("8 6 6 5 3", "K Q 8 5 3", stock="2 9"), "meld 8 6", "meld 6 5 3", "draw stock"]
TRADE = "trade 5 3 in 6 5 3 for 8 in 8 6"

# Seat 0 lays out a packet a turn, and is one meld from winning on the seventh turn.
RACE = [
    le14_deal("8 6 6 5 3 / 7 7 K A / 9 3 2 / Q 2", "", stock="9 9 9"),
    *("meld 8 6", "meld 6 5 3", "draw stock", "discard 9"),
    *("meld 7 7", "meld K A", "draw stock", "discard 9"),
    *("meld 9 3 2", "draw stock", "discard 9"),
]

# With the face-up ace, seat 0 can meld all six cards.
OUT = le14_deal("K Q 7 7 2 / J J T 9", "", discard="A")


def game(*moves, **rules):
    return quatorze.from_record(record("le14", *moves, **rules))


def legal(game, kind=""):
    return {move for move in game.legal_moves() if move.startswith(kind)}


def hand(game, seat):
    return " ".join(sorted(game.view(seat).hand, key="KQJT98765432A".index))


def tell_apart(one, other):
    """The seats that know the two games to be different."""
    return {
        seat
        for seat in (0, 1)
        if one.view(seat).information_state() != other.view(seat).information_state()
    }


@pytest.mark.parametrize("players", [2, 3, 4])
def test_each_picks_up_five_of_fourteen_cards(players):
    hands = ["K K Q 2 A", "J J T 4 3", "9 9 8 6 5", "T 9 8 7 2"][:players]
    dealt = game(le14_deal(*hands), num_players=players)
    assert [hand(dealt, seat) for seat in range(players)] == hands
    assert list(dealt.scores) == [14] * players
    assert (dealt.to_move, legal(dealt)) == (0, DRAWS)


@pytest.mark.parametrize(("source", "held"), [("discard", "K K Q J 9 4"), ("stock", "K K Q J 9 6")])
def test_a_draw_takes_the_top_card(source, held):
    drawn = game(le14_deal("K K Q J 9", "", discard="4", stock="6 7"), f"draw {source}")
    assert (hand(drawn, 0), list(drawn.scores)) == (held, [15, 14])
    assert legal(drawn) == {f"discard {card}" for card in held.split()}


def test_a_discard_covers_the_pile():
    deal = le14_deal("K K Q J 9", "T T T 8 8", discard="4", stock="6")
    assert hand(game(deal, "draw stock; discard Q; draw discard"), 1) == "Q T T T 8 8"


def test_play_goes_up_the_seats_from_first():
    played = game(le14_deal("", "", "", discard="7"), num_players=3, first=2)
    for seat in (2, 0, 1, 2):
        assert played.to_move == seat
        played.play("draw discard")
        played.play("discard 7")


def test_a_meld_adds_up_to_exactly_fourteen():
    drawn = game(le14_deal("K Q J 2 A", "", stock="A"), "draw stock")
    assert legal(drawn, "meld") == {"meld K A", "meld Q 2", "meld Q A A", "meld J 2 A"}


def test_a_meld_may_take_the_whole_hand():
    drawn = game(le14_deal("4 3 2 2 A", "", stock="2"), "draw stock")
    assert legal(drawn, "meld") == {"meld 4 3 2 2 2 A"}


def test_a_hand_that_splits_must_be_laid_out():
    deal = le14_deal("8 6 6 5 3 / K Q J 9", "")
    assert legal(game(deal)) == {"meld 8 6", "meld 6 5 3"}
    # The 8 could be swapped for the 5 and the 3, were this an ordinary turn.
    assert legal(game(deal, "meld 6 5 3")) == {"meld 8 6"}
    laid = game(deal, "meld 6 5 3; meld 8 6")
    assert (laid.to_move, hand(laid, 0), list(laid.scores)) == (1, "K Q J 9", [9, 14])


def test_the_player_chooses_the_split():
    six_cards = game(
        le14_deal("9 8 6 3 2", "9 7 5 5 K", stock="2 K"),
        "meld 9 3 2; meld 8 6",
        "draw stock; swap 5 for 3 2 in 9 3 2; discard K",
        "draw stock; discard K",
    )
    assert hand(six_cards, 1) == "9 7 5 3 2 2"
    assert legal(six_cards) == {"meld 9 5", "meld 7 3 2 2", "meld 9 3 2", "meld 7 5 2"}


@pytest.mark.parametrize("held", ["K Q J 5 A", "7 7 8 6 K"], ids=["sum of 42", "one card over"])
def test_a_hand_that_does_not_split_draws(held):
    assert legal(game(le14_deal(held, ""))) == DRAWS


def test_each_meld_of_a_lay_out_leaves_a_hand_that_splits():
    six_cards = game(
        le14_deal("9 8 6 3 2", "K Q J 5 A", stock="T T"),
        "meld 9 3 2; meld 8 6",
        "draw stock; swap 5 for 3 2 in 9 3 2; discard T",
        "draw stock; discard T",
    )
    assert hand(six_cards, 1) == "K Q J 3 2 A"
    assert legal(six_cards) == {"meld K A", "meld Q 2", "meld J 3"}  # but not J 2 A


def test_anyone_may_swap_with_any_combination():
    assert legal(game(TABLE)) == {
        "meld Q 2",
        "swap 8 for 5 3 in 6 5 3",
        "swap 5 3 for 8 in 8 6",
        "swap 3 2 for 5 in 6 5 3",
        TRADE,
        *(f"discard {card}" for card in "KQ8532"),
    }


def test_one_for_two():
    swapped = game(TABLE, "swap 8 for 5 3 in 6 5 3")
    assert (hand(swapped, 1), list(swapped.scores)) == ("K Q 5 5 3 3 2", [9, 16])
    assert legal(swapped, ("swap", "trade")) == {"swap 5 3 for 8 in 8 6", "swap 3 3 for 6 in 8 6"}


def test_two_for_one():
    swapped = game(TABLE, "swap 3 2 for 5 in 6 5 3")
    assert (hand(swapped, 1), list(swapped.scores)) == ("K Q 8 5 5", [9, 14])
    assert legal(swapped, "swap") == {"swap 8 for 6 2 in 6 3 3 2", "swap 5 for 3 2 in 6 3 3 2"}


def test_a_trade_may_leave_the_table_as_it_was():
    traded = game(TABLE, TRADE)
    assert (traded.to_move, legal(traded)) == (1, legal(game(TABLE)))


def test_a_trade_between_alike_combinations_needs_both():
    one = [le14_deal("7 7 4 4 3", "K Q 9 8 6", stock="3 J"), "draw stock", "meld 7 4 3"]
    assert legal(game(one), "trade") == set()
    both = [*one, "meld 7 4 3", "draw stock"]
    assert legal(game(both), "trade") == {"trade 4 3 in 7 4 3 for 7 in 7 4 3"}
    traded = game(both, "trade 4 3 in 7 4 3 for 7 in 7 4 3")
    assert hand(traded, 1) == "K Q J 9 8 6"
    assert legal(traded, ("swap", "trade")) == {
        "swap 8 for 4 4 in 4 4 3 3",
        "swap 6 for 3 3 in 4 4 3 3",
        "trade 4 3 in 4 4 3 3 for 7 in 7 7",
    }


def test_melds_and_swaps_come_in_any_order():
    played = game(TABLE, "swap 5 3 for 8 in 8 6; meld Q 2; swap 8 for 5 3 in 6 5 3")
    assert (played.to_move, hand(played, 1)) == (1, "K 8 5 3")


def test_swap_meld_discard_and_pick_up():
    played = game(
        le14_deal("K 8 7 7 A / J J T T", "K K 6 5 3", stock="Q K 9"),
        "draw stock; meld 7 7; meld K A; discard Q",
        "draw stock; meld 6 5 3; discard K",
        "draw stock",
    )
    assert hand(played, 0) == "9 8"
    for move in ("swap 8 for 5 3 in 6 5 3", "meld 9 5", "discard 3"):
        played.play(move)
    assert (played.to_move, hand(played, 0), list(played.scores)) == (1, "J J T T", [9, 11])


def test_melding_everything_ends_the_turn_with_no_discard():
    out = game(OUT, "draw discard; meld K A; meld Q 2; meld 7 7")
    assert (out.to_move, hand(out, 0)) == (1, "J J T 9")
    assert legal(out) == {"draw stock"}  # the pile is empty


def test_must_discard_forbids_the_last_meld_after_a_draw():
    kept = game(OUT, "draw discard; meld K A; meld Q 2", must_discard=True)
    assert legal(kept) == {"discard 7"}


def test_must_discard_leaves_a_lay_out_alone():
    assert game(RACE, "meld Q 2", must_discard=True).winner == 0


def test_emptying_the_last_packet_wins_at_once():
    assert (game(RACE).over, hand(game(RACE), 0)) == (False, "Q 2")
    won = game(RACE, "meld Q 2")
    assert (won.over, won.truncated, won.winner, won.to_move) == (True, False, 0, None)
    assert (list(won.scores), legal(won)) == ([0, 14], set())


def test_a_discard_can_win():
    deal = le14_deal("8 6 6 5 3 / 7 7 K A / 9 3 2 / Q J", "", stock="9 9 9 2")
    assert game(deal, RACE[1:], "draw stock; meld Q 2; discard J").winner == 0


ILLEGAL = {
    "a second draw": (TABLE, "draw stock"),
    "a discard before the draw": (TABLE[:-1], "discard K"),
    "a swap before the draw": (TABLE[:-1], "swap 8 for 5 3 in 6 5 3"),
    "a meld before the draw": ([OUT], "meld 7 7"),
    "a draw in place of a lay-out": (TABLE[:1], "draw stock"),
    "a meld of 13": (TABLE, "meld 8 5"),
    "a meld of 15": (TABLE, "meld K 2"),
    "a meld of cards not held": (TABLE, "meld 7 7"),
    "a discard not held": (TABLE, "discard 4"),
    "unequal sums": (TABLE, "swap Q for 6 5 in 6 5 3"),
    "one for one": (TABLE, "swap 8 for 8 in 8 6"),
    "two for two": (TABLE, "swap 5 3 for 5 3 in 6 5 3"),
    "a combination not on the table": (TABLE, "swap 5 2 for 7 in 7 7"),
    "a move after the end": ([*RACE, "meld Q 2"], "draw stock"),
}


@pytest.mark.parametrize(("moves", "move"), ILLEGAL.values(), ids=ILLEGAL)
def test_an_illegal_move_changes_nothing(moves, move):
    played = game(moves)
    before = played.record(), played.to_move, legal(played), list(played.scores)
    with pytest.raises(quatorze.IllegalMove):
        played.play(move)
    assert (played.record(), played.to_move, legal(played), list(played.scores)) == before


def empty_stock():
    """Four players throw every card of the stock as they draw it. Also returns the pile."""
    deal = le14_deal("", "", "", "K K K K K")
    pile = deal.split()[1 + 4 * 14 :]
    return [deal, *(move for card in pile[1:] for move in ("draw stock", f"discard {card}"))], pile


def test_an_empty_stock_is_refilled_from_all_but_the_top_discard():
    moves, pile = empty_stock()
    played = game(moves, num_players=4)
    assert (played.to_move, legal(played)) == (3, DRAWS)
    played.play("draw stock")
    shuffle, draw = played.record()["moves"][len(moves) :]
    word, *stock = shuffle.split()
    assert (word, Counter(stock), draw) == ("shuffle", Counter(pile[:-1]), "draw stock")
    assert Counter(played.view(3).hand) == Counter(["K"] * 5 + stock[:1])


def test_a_recorded_shuffle_gives_the_new_stock():
    moves, pile = empty_stock()
    played = game(moves, "shuffle " + " ".join(pile[-2::-1]), "draw stock", num_players=4)
    assert hand(played, 3) == "K K K K K A"
    with pytest.raises(ValueError, match="shuffle"):
        game(moves, "shuffle " + " ".join(pile), "draw stock", num_players=4)


def test_nothing_is_shuffled_for_a_draw_from_the_pile():
    moves, _ = empty_stock()
    played = game(moves, num_players=4)
    played.play("draw discard")
    assert played.record()["moves"] == [*moves, "draw discard"]


@pytest.mark.parametrize(("rules", "allowed"), [({}, 16), ({"max_swaps": 3}, 3)])
def test_swaps_and_trades_share_a_limit(rules, allowed):
    played = game(TABLE, [TRADE] * (allowed - 1), **rules)
    played.play("swap 5 3 for 8 in 8 6")
    assert legal(played) == {"meld Q 2", "discard K", "discard Q", "discard 8", "discard 2"}


def test_the_swap_limit_starts_afresh_each_turn():
    assert TRADE in legal(game(TABLE, TRADE, "discard K; draw stock", max_swaps=1))


def test_no_swaps_at_all():
    assert legal(game(TABLE, max_swaps=0), ("swap", "trade")) == set()


@pytest.mark.parametrize(("rules", "turns"), [({}, 1000), ({"max_turns": 5}, 5)])
def test_a_stalled_game_is_cut_short(rules, turns):
    deal = le14_deal("", "", discard="7")
    stalled = game(deal, ["draw discard", "discard 7"] * (turns - 1), **rules)
    stalled.play("draw discard")
    assert not stalled.over
    stalled.play("discard 7")
    assert (stalled.over, stalled.truncated, stalled.winner) == (True, True, None)
    assert (stalled.to_move, legal(stalled)) == (None, set())


def test_a_lay_out_is_one_turn():
    assert not game(TABLE[:2], max_turns=1).over
    assert game(TABLE[:3], max_turns=1).truncated


def test_a_win_on_the_last_turn_stands():
    won = game(RACE, "meld Q 2", max_turns=7)
    assert (won.winner, won.truncated) == (0, False)
    assert game(RACE, max_turns=6).truncated


def test_nobody_sees_a_packet_before_it_is_picked_up():
    one, other = le14_deal("8 6 6 5 3 / 7 4 4 2", ""), le14_deal("8 6 6 5 3 / 9 4 4 2", "")
    # The cards that fill the other places are kings, queens and jacks in both deals.
    assert tell_apart(game(one), game(other)) == set()
    laid = "meld 8 6; meld 6 5 3"
    assert tell_apart(game(one, laid), game(other, laid)) == {0}


def test_only_a_card_from_the_stock_is_drawn_unseen():
    one, other = le14_deal("", "", stock="2"), le14_deal("", "", stock="3")
    assert tell_apart(game(one), game(other)) == set()
    assert tell_apart(game(one, "draw stock"), game(other, "draw stock")) == {0}
    one, other = le14_deal("", "", discard="2"), le14_deal("", "", discard="3")
    assert tell_apart(game(one, "draw discard"), game(other, "draw discard")) == {0, 1}


def test_the_whole_pile_is_public():
    one, other = le14_deal("", "", stock="2 5"), le14_deal("", "", stock="3 5")
    covered = "draw stock; discard 5"
    one = game(one, "draw stock; discard 2", covered)
    assert tell_apart(one, game(other, "draw stock; discard 3", covered)) == {0, 1}


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("num_players", 2, 4), ("first", 0, 1), ("max_swaps", 0, 100), ("max_turns", 1, 100_000)],
)
def test_limits(name, least, most):
    for allowed, refused in [(least, least - 1), (most, most + 1)]:
        assert not quatorze.new_game("le14", seed=0, **{name: allowed}).over
        with pytest.raises(ValueError, match=name):
            quatorze.new_game("le14", seed=0, **{name: refused})
