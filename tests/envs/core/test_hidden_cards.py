"""Changing cards that a seat cannot know changes nothing that the seat is given."""

import gc
import random
from array import array
from collections import Counter, defaultdict
from itertools import islice

import numpy as np
import pytest

import quatorze
from quatorze import IllegalMove
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from tests.packs import interchanged, le14_deal, piquet_deal, record
from tests.playing import SETUPS, aec, every_setup, plain, positions, turns


def reachable(value):
    """All the data that can be reached from a value, private attributes included."""
    if isinstance(value, np.ndarray):
        yield value.tobytes()
        yield from reachable(value.base)
    elif isinstance(value, bytes | bytearray | memoryview | array):
        yield bytes(value)
    elif isinstance(value, int | str | GameSpec | Rules | type | None):
        yield value
    else:
        for part in gc.get_referents(value):
            yield from reachable(part)


def given(env, record, seat):
    """All that an environment and a view give the seat at the end of the record."""
    env.reset(options={"record": record})  # unseeded, so the chance to come differs too
    agent, view = f"player_{seat}", env.unwrapped.game.view(seat)
    held = list(reachable(view))  # before anything has been narrated
    shown = env.observe(agent), env.infos[agent], env.render()
    return held, plain(shown), view, view.information_state(), view.legal_moves(), str(view)


def heard(played, seat):
    """The public facts of Piquet that depend on the other's cards."""
    view = played.view(seat)
    facts = view.announcements, view.verdicts, view.shown, view.talon_taken, view.scores
    return facts, view.phase, played.to_move


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("declarations", ["auto", "manual"])
@pytest.mark.parametrize("variant", ["classic", "rubicon"])
def test_piquet(variant, declarations, seat):
    rules = {"variant": variant, "declarations": declarations, "elder": 0}
    env, rng = aec("piquet", render_mode="ansi", render_seat=seat), random.Random(0)
    compared, phases = Counter(), set()
    for played in (each for seed in range(2) for each in positions("piquet", rules, seed)):
        record, view = played.record(), played.view(seat)
        told = set(view.information_state().split())
        unknown = [card for card in record["moves"][0].split()[1:] if card not in told]
        theirs = played.view(1 - seat).hand
        phase = played.view().phase if not played.over else "over"
        phases.add(phase)
        for _ in range(3 if len(unknown) > 1 else 0):
            pair = rng.sample(unknown, 2)
            other = {**record, "moves": interchanged(record["moves"], *pair)}
            try:
                twin = quatorze.from_record(other)
            except IllegalMove:  # the other could have followed suit, or is asked something else
                continue
            # A change to his hand is one that the seat cannot know only if he announces the same.
            if set(pair) & set(theirs) and heard(twin, seat) != heard(played, seat):
                continue
            assert given(env, other, seat) == given(env, record, seat)
            compared[phase] += 1
            compared["his hand"] += bool(set(pair) & set(theirs))
    assert set(compared) > phases >= {"exchange", "lead", "follow"} and compared["his hand"] > 10


@pytest.mark.parametrize("declarations", ["auto", "manual"])
def test_a_view_holds_no_trace_of_the_cards_that_the_other_chose_to_discard(declarations):
    held = defaultdict(list)
    for seed in range(3):
        start = quatorze.new_game("piquet", seed, declarations=declarations)
        for card in start.view().hand if start.view().phase == "exchange" else ():
            played = start.copy()
            played.play(f"exchange {card}")
            held[seed].append(list(reachable(played.view())))
    assert held and all(each == views[0] for views in held.values() for each in views)


def test_a_view_holds_no_trace_of_the_others_passes():
    """Younger passes on a sequence and a set, or has neither and is not asked."""
    held, lengths = [], []
    for hand in ("AKQS A9H A9D 9C J76H 7D", "AK9S K9H A9D TC J76H 7D"):
        deal = piquet_deal("876S QT8H KJT8D KQC", hand, "6C 7C")
        moves = [deal, "exchange 8H", "exchange 6H"]
        played = quatorze.from_record(record("piquet", moves, declarations="manual"))
        while played.view().phase != "lead":
            played.play("pass")
        lengths.append(len(played.record()["moves"]))
        held.append(list(reachable(played.view())))
    assert lengths[0] > lengths[1] and held[0] == held[1]


def unseen_places(played, seat):
    """Places in the pack of cards that the seat has not seen, and is not owed by a later move."""
    view, players = played.view(seat), played.num_players
    places = list(range(104 - view.stock_size, 104))
    for holder in range(players):
        places += range(
            14 * (holder + 1) - (0, 2, 5, 9)[view.packets_left[holder]], 14 * (holder + 1)
        )
    return places


@pytest.mark.parametrize("rules", [rules for game, rules in SETUPS if game == "le14"], ids=str)
def test_le14(rules):
    rng, compared = random.Random(0), Counter()
    players = rules.get("num_players", 2)
    envs = [aec("le14", render_mode="ansi", render_seat=seat, **rules) for seat in range(players)]
    for played in (each for seed in range(8) for each in islice(positions("le14", rules, seed), 8)):
        record = played.record()
        for seat, env in enumerate(envs):
            pack, places = record["moves"][0].split()[1:], unseen_places(played, seat)
            places.append(14 * ((seat + 1) % players) + rng.randrange(5))  # from another's hand
            for place, card in zip(
                places, rng.sample([pack[at] for at in places], len(places)), strict=True
            ):
                pack[place] = card
            other = {**record, "moves": ["deal " + " ".join(pack), *record["moves"][1:]]}
            try:
                twin = quatorze.from_record(other)
            except IllegalMove:  # he has since played that card
                continue
            assert given(env, other, seat) == given(env, record, seat)
            changed = twin.view((seat + 1) % players).hand != played.view((seat + 1) % players).hand
            compared[played.view(seat).phase] += changed
    assert all(compared[phase] for phase in ("draw", "play", None))


def test_a_lay_out_that_is_due_does_not_show():
    env = aec("le14", render_mode="ansi", render_seat=1)
    splitting = le14_deal("K A 7 4 3", "9 9 9 9 9", discard="2", stock="K")
    ordinary = le14_deal("K K 7 4 3", "9 9 9 9 9", discard="2", stock="A")
    records = [{"game": "le14", "moves": [deal]} for deal in (splitting, ordinary)]
    assert [quatorze.from_record(each).view().phase for each in records] == ["lay_out", "draw"]
    assert given(env, records[0], 1) == given(env, records[1], 1)


@every_setup
def test_nobody_else_sees_a_move_being_built(game, rules):
    env = aec(game, **rules)
    env.reset(seed=0)
    before, halves = None, 0
    for selected, (_, _, terminated, truncated, _) in turns(env):
        others = [plain(env.observe(agent)) for agent in env.possible_agents if agent != selected]
        moves = len(env.unwrapped.game.record()["moves"])
        if before and before[0] == moves and not (terminated or truncated):
            assert others == before[1]
            halves += 1
        before = moves, others
    assert halves
