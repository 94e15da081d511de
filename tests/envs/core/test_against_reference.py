"""The engine and the plain statement of the rules must agree at every move of many games."""

import random
from collections import Counter

import pytest

import quatorze
from tests.packs import piquet_deal, record
from tests.playing import RECORDS
from tests.reference import le14, piquet
from tests.reference.greedy import greedy_move

REFERENCES = {"piquet": piquet.Piquet, "le14": le14.Le14}

PIQUET_RULES = [
    {},
    {"declarations": "manual"},
    {"ruff_scores": "suit", "trio_points": 3, "capot_points": 40, "last_trick_extra": False},
    {"declarations": "manual", "trio_points": 30, "deals": 3},
    {"trio_points": 0, "target": 60},
    {"variant": "rubicon"},
    {"variant": "rubicon", "declarations": "manual", "deals": 2},
    {"variant": "rubicon", "target": 60},
    {"variant": "rubicon", "partie": True},
    {"variant": "mini", "declarations": "manual", "target": 60},
    {"variant": "mini", "ranks": 3, "hand_size": 2, "last_trick_extra": False},
    {"variant": "mini", "suits": 3, "ranks": 3, "max_exchange": 2, "trio_points": 30},
    {"variant": "mini", "suits": 3, "ranks": 9, "hand_size": 9, "max_exchange": 8, "deals": 2},
]
LE14_RULES = [
    {},
    {"num_players": 3, "first": 2, "must_discard": True},
    {"num_players": 4, "first": 1, "max_swaps": 2},
    {"max_swaps": 0, "max_turns": 40},
]


def kind(move):
    return move.split()[0]


def assert_agree(game, reference):
    assert (game.to_move, game.over) == (reference.to_move, reference.over)
    assert sorted(game.legal_moves()) == sorted(reference.legal_moves())
    assert (list(game.scores), game.winner) == (reference.scores, reference.winner)
    seats = range(len(reference.hands))
    for seat in seats:
        assert sorted(game.view(seat).hand) == sorted(reference.hands[seat])
    if isinstance(reference, piquet.Piquet):
        assert sorted(reference.cards()) == sorted(reference.pack)
    else:
        assert sorted(reference.cards()) == sorted(le14.PACK)
        assert game.truncated == reference.truncated
    assert list(game.margins) == pytest.approx([reference.margin(seat) for seat in seats])


def mirror(game):
    """Yields the reference in each position of the game, which the caller moves on in between."""
    start = game.record()
    reference = REFERENCES[start["game"]](**start["rules"])
    mirrored = 0
    while not reference.over:
        moves = game.record()["moves"]
        for move in moves[mirrored:]:
            reference.play(move)
        mirrored = len(moves)
        yield reference


def random_move(reference, rng):
    """The kind of move is drawn first, or trades would crowd out everything else."""
    moves = sorted(reference.legal_moves())
    chosen = rng.choice(sorted({kind(move) for move in moves}))
    return rng.choice([move for move in moves if kind(move) == chosen])


def thrifty_move(reference, rng):
    """Greedy exchanges and play keep a strong hand strong; the declarations are left to chance."""
    if "declare" in reference.legal_moves():
        return "declare" if rng.random() < 0.7 else "pass"
    return greedy_move(reference)


def play_and_compare(game, choose, rng):
    for reference in mirror(game):
        assert_agree(game, reference)
        if not reference.over:
            game.play(choose(reference, rng))
    return reference


def blank_deal(rng, variant, blanks):
    """A random deal with a blank for each of the seats in `blanks`, where 0 is elder."""
    pack = piquet.pack(variant)
    rng.shuffle(pack)
    hands = {}
    for seat in sorted((0, 1), key=lambda seat: seat not in blanks):
        hands[seat] = [card for card in pack if seat not in blanks or card[0] not in "JQK"][:12]
        pack = [card for card in pack if card not in hands[seat]]
    rng.shuffle(pack)
    return piquet_deal(*map(" ".join, (hands[0], hands[1], pack)), variant)


def lopsided_deal(rng, variant, strong):
    """A random deal in which one seat (0 is elder) has most of the high cards."""
    # A small spread makes repiques and capots; a larger one leaves room for a pique.
    spread = rng.choice([2, 4, 5])
    pack = sorted(piquet.pack(variant), key=lambda card: rng.gauss(-piquet.height(card), spread))
    hands = [pack[:12], pack[-12:]]
    return piquet_deal(*map(" ".join, (hands[strong], hands[1 - strong], pack[12:-12])), variant)


@pytest.mark.parametrize("name", RECORDS)
def test_the_reference_replays_the_records(name):
    stored = RECORDS[name]
    reference = REFERENCES[stored["game"]](**stored["rules"])
    for move in stored["moves"]:
        if name.startswith("greedy") and kind(move) not in ("deal", "shuffle"):
            assert greedy_move(reference) == move
        reference.play(move)
    assert reference.over
    assert {key: getattr(reference, key) for key in stored["result"]} == stored["result"]


@pytest.mark.parametrize("rules", PIQUET_RULES, ids=str)
def test_random_piquet(rules):
    rng = random.Random(str(rules))
    for seed in range(3 if rules.get("partie") else 8):
        play_and_compare(quatorze.new_game("piquet", seed=seed, **rules), random_move, rng)


@pytest.mark.parametrize(
    ("variant", "declarations", "blanks", "expected"),
    [
        ("classic", "auto", [(0,), (1,), (0, 1)], {"blank", "two blanks"}),
        ("classic", "manual", [(0,), (1,), (0, 1), (0, 1)], {"blank", "two blanks"}),
        ("rubicon", "auto", [(0,), (1,)], {"blank"}),
        ("rubicon", "manual", [(0,), (1,)], {"blank"}),
    ],
)
def test_blanks(variant, declarations, blanks, expected):
    rng, events = random.Random(1), Counter()
    for seats in blanks * 8:
        rules = {"variant": variant, "declarations": declarations, "elder": rng.randrange(2)}
        game = quatorze.from_record(record("piquet", blank_deal(rng, variant, seats), **rules))
        events += play_and_compare(game, random_move, rng).events
    assert expected <= set(events)


@pytest.mark.parametrize("variant", ["classic", "rubicon"])
@pytest.mark.parametrize("declarations", ["auto", "manual"])
def test_strong_hands(variant, declarations):
    wanted = {"repique", "pique", "capot"}
    if declarations == "manual":
        wanted |= {"repique passed", "pique passed"}
    rng, events = random.Random(2), Counter()
    for number in range(200):
        rules = {"variant": variant, "declarations": declarations, "elder": rng.randrange(2)}
        if variant == "classic" and number % 2:
            rules["trio_points"] = 3  # at 13, most hands that could pique make a repique first
        deal = lopsided_deal(rng, variant, strong=int(number % 3 == 0))
        game = quatorze.from_record(record("piquet", deal, **rules))
        events += play_and_compare(game, thrifty_move, rng).events
        if number >= 40 and wanted <= set(events):
            break
    assert wanted <= set(events)


@pytest.mark.parametrize("rules", LE14_RULES, ids=str)
def test_random_le14(rules):
    rng, kinds = random.Random(str(rules)), set()
    for seed in range(3):
        game = quatorze.new_game("le14", seed=seed, **{"max_turns": 120} | rules)
        play_and_compare(game, random_move, rng)
        kinds |= {kind(move) for move in game.record()["moves"]}
    assert "meld" in kinds
    assert ({"swap", "trade"} <= kinds) == (rules.get("max_swaps") != 0)


def test_le14_through_several_shuffles():
    def from_the_stock(reference, rng):
        legal = sorted(reference.legal_moves())
        hoarding = [move for move in legal if move == "draw stock" or kind(move) == "discard"]
        return rng.choice(hoarding or legal)

    game = quatorze.new_game("le14", seed=0, num_players=4, max_turns=200)
    play_and_compare(game, from_the_stock, random.Random(3))
    assert Counter(map(kind, game.record()["moves"]))["shuffle"] >= 2


def compare_greedy(game, rng):
    agent = quatorze.make_agent("greedy")
    for reference in mirror(game):
        if not reference.over:
            move = greedy_move(reference)
            assert agent.choose(game.view()) == move
            game.play(move if rng.random() < 0.3 else random_move(reference, rng))


@pytest.mark.parametrize("variant", ["classic", "rubicon"])
@pytest.mark.parametrize("declarations", ["auto", "manual"])
def test_greedy_in_piquet(variant, declarations):
    rng, rules = random.Random(4), {"variant": variant, "declarations": declarations}
    # Blanks hold it to a number of cards, and strong hands leave it no low card to give.
    blanks = [(), (0,), (1,)] + ([(0, 1)] if variant == "classic" else [])
    deals = [blank_deal(rng, variant, seats) for seats in blanks * 5]
    deals += [lopsided_deal(rng, variant, strong) for strong in (0, 1) * 5]
    for deal in deals:
        compare_greedy(quatorze.from_record(record("piquet", deal, **rules)), rng)


@pytest.mark.parametrize("rules", LE14_RULES, ids=str)
def test_greedy_in_le14(rules):
    rng = random.Random(str(rules))
    for seed in range(4):
        compare_greedy(quatorze.new_game("le14", seed=seed, **{"max_turns": 60} | rules), rng)
