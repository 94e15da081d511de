"""The exact solvers against brute force, and the scoring helpers against the plain rules."""

import copy
import random
from collections import Counter
from itertools import islice

import pytest

import quatorze
from quatorze import InputError, le14, piquet
from quatorze.envs.piquet.state import TRICKS_WON
from tests.packs import holding, le14_deal, record
from tests.playing import positions
from tests.reference import le14 as plain14
from tests.reference import piquet as plain

PIQUET_RULES = [
    {},
    {"variant": "rubicon"},
    {"last_trick_extra": False, "capot_points": 0},
    {"capot_points": 40, "trio_points": 3},
]


def minimax(game, seat, seen):
    """The seat's final lead, by trying every card in the real game."""
    if game.over:
        seen["capot"] += 12 in game.view(0).tricks
        seen["pique"] += any(said.bonus_points == 30 for said in game.view(0).announcements)
        return game.scores[seat] - game.scores[1 - seat]
    return (max if game.to_move == seat else min)(after_each(game, seat, seen).values())


def after_each(game, seat, seen):
    leads = {}
    for move in game.legal_moves():
        after = game.copy()
        after.play(move)
        leads[move] = minimax(after, seat, seen)
    return leads


def endgame(rules, seed):
    """Four tricks from the end. Most are changed so that a pique and a capot hang on them."""
    game = next(islice(positions("piquet", rules, seed), 18 + seed % 2, None))
    if seed % 4:
        state, ahead = game._states[0], seed // 4 % 2
        state["points"][ahead], state["points"][1 - ahead] = 23 + seed % 7, 0
        state["said"][:2, TRICKS_WON] = [8 * (seat == ahead) for seat in (0, 1)]
        state["bonus_open"] = 1
    return game


@pytest.mark.parametrize("rules", PIQUET_RULES, ids=str)
def test_the_trick_solver_agrees_with_brute_force(rules):
    seen = Counter()
    for seed in range(16):
        game = endgame(rules, seed)
        seat = game.to_move
        so_far = game.scores[seat] - game.scores[1 - seat]
        values = {move: lead - so_far for move, lead in after_each(game, seat, seen).items()}
        solution = piquet.solve_tricks(game)
        assert solution.values == values
        assert solution.value == values[solution.move] == max(values.values())
    assert seen["capot"] and seen["pique"]


@pytest.mark.parametrize("rules", PIQUET_RULES, ids=str)
def test_a_whole_deal_played_by_the_solver_ends_at_its_value(rules):
    for seed in range(15):
        game = next(g for g in positions("piquet", rules, seed) if g.view().phase == "lead")
        seat = game.to_move
        promised = game.scores[seat] - game.scores[1 - seat] + piquet.solve_tricks(game).value
        while not game.over:
            game.play(piquet.solve_tricks(game).move)
        assert game.scores[seat] - game.scores[1 - seat] == promised


def test_the_trick_solver_counts_only_this_deal_and_makes_every_claim():
    moves = holding("AKQJT9S AKQJTH AD", "9876H 9876D 9876C")
    alone = piquet.solve_tricks(quatorze.from_record(record("piquet", moves)))
    assert alone == piquet.solve_tricks(quatorze.from_record(record("piquet", moves, deals=3)))
    assert alone.value == 11 + 12 + 2 + 60


def test_the_trick_solver_refuses_other_positions():
    with pytest.raises(InputError, match="a card is to be played"):
        piquet.solve_tricks(quatorze.new_game("piquet", 0))
    for wrong in (quatorze.new_game("le14", 0), quatorze.new_game("piquet", 0).view()):
        with pytest.raises(InputError, match="needs a Game of Piquet"):
            piquet.solve_tricks(wrong)


def plain_turn(hand, table, **rules):
    game = plain14.Le14(**rules)
    game.hands, game.packets, game.table = [list(hand), ["K"]], [[], []], list(table)
    game.to_move, game.phase = 0, "drawn"
    game._legal = game._moves()
    return game


def hands_kept(game):
    """By every order of melds, swaps and trades, in the plain statement of the rules."""
    kept, fewest, queue = set(), {}, [game]
    for game in queue:
        for move in game.legal_moves():
            after = plain_turn(game.hand, game.table, must_discard=game.must_discard)
            after.max_swaps, after.swaps = game.max_swaps, game.swaps
            after.play(move)
            position = plain14.group(after.hands[0]), tuple(sorted(after.table))
            if after.turns:
                kept.add(position[0])
            elif after.swaps < fewest.get(position, 1000):
                fewest[position] = after.swaps
                queue.append(after)
    return kept


@pytest.mark.parametrize("must_discard", [False, True])
@pytest.mark.parametrize("max_swaps", [0, 1, 2, 16])
def test_the_turn_solver_agrees_with_brute_force(max_swaps, must_discard):
    rng, seen = random.Random(max_swaps), Counter()
    combinations = [meld for meld in plain14.melds(plain14.RANKS * 2) if len(meld) < 5]
    for _ in range(30):
        hand = plain14.group(rng.choices(plain14.RANKS, k=rng.randint(1, 4)))
        table = rng.choices(combinations, k=rng.randint(0, 3 if max_swaps < 3 else 2))
        rules = {"max_swaps": max_swaps, "must_discard": must_discard}
        game, turn = plain_turn(hand, table, **rules), le14.solve_turn(hand, table, **rules)
        expected = hands_kept(game)
        assert not turn.stopped
        assert turn.empties == (() in expected)
        assert turn.empties or turn.hands.keys() == expected
        seen[turn.empties] += 1
        for kept, moves in turn.hands.items():
            after = copy.deepcopy(game)
            for move in moves:
                after.play(move)
            assert after.turns == 1 and plain14.group(after.hands[0]) == kept
    assert seen[True] and seen[False]


def test_the_turn_solver_goes_out_by_a_swap_if_one_is_allowed():
    turn = le14.solve_turn("8 9", ["6 5 3"])
    assert turn.moves == ["swap 9 for 6 3 in 6 5 3", "meld 8 6", "discard 3"]
    assert le14.solve_turn("8 9", ["6 5 3"], max_swaps=0).limited


def test_the_turn_solver_says_when_it_stopped():
    crowded = ["4 4 3 3", "5 4 3 2", "6 3 3 2", "5 5 2 2", "7 3 2 2", "6 4 4", "8 3 3", "7 5 2"]
    turn = le14.solve_turn("9 8 7 6 6 5", crowded, budget=500)  # it needs a king, and has none
    assert turn.stopped and not turn.empties and turn.positions == 500
    assert len(turn.hands) > 10 and () not in turn.hands


def test_the_turn_solver_takes_its_rules_from_a_view():
    deal = le14_deal("9 5 8 4 A", "K K K K K", discard="A")
    for must_discard in (False, True):
        game = quatorze.from_record(record("le14", deal, "draw discard", must_discard=must_discard))
        assert le14.solve_turn(game).empties == le14.solve_turn(game.view()).empties != must_discard
    laying_out = record("le14", le14_deal("9 5 8 4 2", "K K K K K"), must_discard=True)
    assert le14.solve_turn(quatorze.from_record(laying_out)).moves == ["meld 9 5", "meld 8 4 2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("9 X",), "'X' is not a card"),
        (("",), "no cards"),
        ((14,), "by name"),
        (("9", ["9 4"]), "adds up to 13"),
        (("9", "9 5"), "list of combinations"),
        (("7", ["7 7"] * 4), "the pack has 8 of 7, not 9"),
        ((quatorze.new_game("piquet", 0),), "for Le 14"),
        ((quatorze.from_record(record("le14", le14_deal("K", "Q"))),), "has drawn"),
    ],
)
def test_the_turn_solver_refuses_bad_positions(arguments, message):
    with pytest.raises(InputError, match=message):
        le14.solve_turn(*arguments)


def test_the_scoring_helpers_agree_with_the_plain_rules():
    rng = random.Random(0)
    for _ in range(300):
        hand = rng.sample(plain.pack(), 12)
        assert piquet.ruff(hand) == max(map(plain.value, plain.suits(hand)))
        runs = [(len(run.cards), plain.height(run.cards[-1])) for run in piquet.sequences(hand)]
        assert runs == sorted(plain.sequences(hand), reverse=True)
        sets = [(len(cards), plain.height(cards[0])) for cards in piquet.sets(hand)]
        assert sets == sorted(plain.sets(hand), reverse=True)
        hand = plain14.group(rng.sample(plain14.PACK, rng.randint(1, 8)))
        assert le14.melds(hand) == plain14.melds(hand)
        assert le14.lays_out(hand) == plain14.splits(hand)
        assert le14.total(" ".join(hand).lower()) == plain14.total(hand)
    assert piquet.sequences("10♠ js, qs KS as") == [(("TS", "JS", "QS", "KS", "AS"), 15)]
