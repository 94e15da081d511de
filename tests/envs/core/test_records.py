"""Records, the notation, and both as people save and type them."""

import json
import random
import re

import pytest

import quatorze
from quatorze import IllegalMove, InputError, from_record, read_records
from quatorze.envs.core.records import MAX_FILE_BYTES, MAX_NESTING, check_result
from tests.playing import RECORD_FILES, RECORDS, every_game, every_setup, positions

TWO = [RECORDS["piquet-1"], RECORDS["greedy-10"]]


@pytest.mark.parametrize("name", RECORDS)
def test_stored_records_replay_and_are_written_back_alike(name):
    stored = RECORDS[name]
    played = from_record(stored)
    check_result(stored, played)
    assert played.over and played.record()["moves"] == stored["moves"]
    assert {key: getattr(played, key) for key in stored["result"]} == stored["result"]


@pytest.mark.parametrize("name", [name for name in RECORDS if name.startswith("greedy")])
def test_greedy_plays_its_stored_games(name):
    stored, agent = RECORDS[name], quatorze.make_agent("greedy")
    played = from_record({**stored, "moves": stored["moves"][:1]})
    for move in stored["moves"][1:]:
        if move.startswith("shuffle"):
            played.stack(move)
        else:
            assert agent.choose(played.view()) == move
            played.play(move)


@every_setup
def test_every_position_survives_json(game, rules):
    for number, played in enumerate(positions(game, rules, seed=0)):
        if number % 7 == 0 or played.over:
            again = from_record(json.loads(json.dumps(played.record())))
            assert again.record() == played.record()
            assert again.view(0).information_state() == played.view(0).information_state()


def test_a_record_that_stops_where_a_deal_is_due_gets_one():
    stored = {"game": "piquet", "rules": {"deals": 2}, "moves": RECORDS["greedy-1"]["moves"]}
    deals = [from_record(stored, seed).record()["moves"][-1] for seed in (0, 0, 1)]
    assert deals[0] == deals[1] != deals[2] and deals[0].startswith("deal")
    assert from_record({"game": "piquet", "moves": []}).to_move == 0


def test_shuffles_are_written_and_must_stand_in_their_place():
    played = quatorze.new_game("le14", seed=0, num_players=4)
    while played.shuffles < 2:
        legal = played.legal_moves()
        played.play("draw stock" if "draw stock" in legal else legal[-1])
    *before, shuffle, draw = played.record()["moves"]
    assert from_record(played.record()).view() == played.view()
    for ending, message in [
        ([draw], "a shuffle must stand before"),
        ([shuffle, "draw discard"], "must be followed by the draw"),
        ([shuffle[:-2], draw], "this lacks"),
        ([shuffle, draw, shuffle], "only before a draw from an empty stock"),
    ]:
        with pytest.raises(IllegalMove, match=message):
            from_record({**played.record(), "moves": before + ending})


def as_typed(move, rng):
    """Another letter case, spacing, order of cards, and names for them."""
    words = []
    for part in re.split(r"\b([a-z]+)\b", move):
        cards = rng.sample(part.split(), len(part.split()))
        if not part.islower() and rng.random() < 0.5:
            cards = ["1" if card == "A" else card.replace("T", "10") for card in cards]
            cards = [card.translate(str.maketrans("CDHS", "♣♦♥♠")) for card in cards]
        words.append(rng.choice([" ", ", ", ",", " \t"]).join(cards))
    return rng.choice([str.upper, str.lower, str.title])("  ".join(words)) + rng.choice(["", "\n"])


@every_setup
def test_legal_moves_round_trip_however_they_are_typed(game, rules):
    rng, definition = random.Random(0), quatorze.definition(game)
    for played in positions(game, rules, seed=3):
        legal = played.legal_moves()
        for move in rng.sample(legal, min(len(legal), 8)):
            for text in (move, as_typed(move, rng)):
                assert definition.to_move(definition.to_actions(text)) == move


@pytest.mark.parametrize(
    ("game", "typed", "move"),
    [
        ("piquet", "Play 10 ♠️", "play TS"),
        ("piquet", "exchange as7d\u00a06c", "exchange 6C 7D AS"),
        ("piquet", "blank5", "blank 5"),
        ("le14", "meld KA", "meld K A"),
        ("le14", "meld 4♠ 10 ♥", "meld T 4"),
        ("le14", "meld 13 1", "meld K A"),
        ("le14", "swap 8for35in356", "swap 8 for 5 3 in 6 5 3"),
        ("le14", "trade 8 in 68 for 35 in 653", "trade 5 3 in 6 5 3 for 8 in 8 6"),
    ],
)
def test_typed_forms(game, typed, move):
    definition = quatorze.definition(game)
    assert definition.to_move(definition.to_actions(typed)) == move


def changed(name, number, move):
    moves = list(RECORDS[name]["moves"])
    moves[number - 1] = move(moves[number - 1]) if callable(move) else move
    return {**RECORDS[name], "moves": moves}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (
            changed("greedy-1", 2, "exchange AS KS"),
            "piquet move 2, 'exchange AS KS': .* not hold KS AS",
        ),
        (changed("greedy-1", 2, "exchnage 8C"), "move 2, .*Did you mean 'exchange'"),
        (changed("greedy-1", 4, "play 5H"), "move 4, .*'5H' is not a card"),
        (changed("greedy-1", 1, lambda deal: deal[:-3]), "move 1, .*this lacks 9D"),
        (changed("greedy-1", 1, lambda deal: deal[:-2] + "KH"), "KH is named more than once"),
        (changed("greedy-1", 1, "exchange 8C"), "a deal is due here"),
        (changed("greedy-1", 3, 7), "move 3, 7: a move must be text"),
        (changed("greedy-10", 1, lambda deal: deal + " K"), "le14 move 1, .*has in excess 'K'"),
        (changed("greedy-10", 2, "discard 6"), "move 2, .*the turn begins with a draw"),
        (changed("greedy-10", 3, "meld 9 6"), "adds up to 14, and '9 6' makes 15"),
        (changed("greedy-10", 3, "meld " + "A " * 5000), "at most 2,000 characters"),
        ({"game": "piqet", "moves": []}, "Did you mean 'piquet'"),
        ({"game": "piquet", "move": []}, "Did you mean 'moves'"),
        ({"game": "piquet"}, "has no 'moves'"),
        ({"game": "piquet", "moves": "pass"}, "must be a list"),
        ({"game": "le14", "moves": [], "rules": {"players": 3}}, "Did you mean 'num_players'"),
        ({"game": "le14", "moves": [], "version": 2}, "reads up to 1"),
        ("games.json", "must be an object"),
    ],
)
def test_a_bad_record_names_the_game_the_move_and_the_rule(record, message):
    with pytest.raises(InputError, match=message):
        from_record(record)


def test_rules_as_spreadsheets_write_them():
    rules = {"num_players": 3.0, "first": " 2", "must_discard": "TRUE"}
    read = from_record({"game": "Le 14", "rules": rules, "moves": []}).record()["rules"]
    assert read == {"num_players": 3, "first": 2, "must_discard": True}


def test_a_wrong_result_is_found():
    stored = RECORDS["greedy-1"]
    for result in ({"scores": [0, 0]}, {"winner": None}):
        with pytest.raises(InputError, match="but play gives"):
            check_result({**stored, "result": result}, from_record(stored))
    with pytest.raises(InputError, match="stop before the game is over"):
        check_result(stored, from_record({**stored, "moves": stored["moves"][:5]}))


def shouted(record):
    return json.loads(
        json.dumps({**record, "note": "é"}, ensure_ascii=False).upper().replace(" ", "  ")
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("layout", ["lines", "list", "joined"])
def test_files_as_people_save_them(tmp_path, encoding, newline, layout):
    def dump(value, indent=None):
        return json.dumps(value, ensure_ascii=False, indent=indent).replace("\n", newline)

    records = [shouted(record) for record in TWO]
    parts = {
        "lines": [newline + (2 * newline).join(map(dump, records)) + f" {newline}{newline}"],
        "list": [dump(records, "\t")],
        "joined": [dump(record, 2) + newline for record in records],
    }[layout]
    path = tmp_path / "mes données" / "partie n°1.JSON"
    path.parent.mkdir()
    path.write_bytes(b"".join(part.encode(encoding) for part in parts))
    read = [from_record(record).record() for record in read_records(path)]
    assert read == [from_record(record).record() for record in TWO]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "holds no record"),
        ('{"game": "le14"}\n\n{"game" "le14"}', "line 3, column 9: not JSON"),
        ('{"game": "le14", "game": "piquet"}', "'game' is given twice"),
        ("[" * (MAX_NESTING + 1) + "]" * (MAX_NESTING + 1), "deeper than the limit of 100"),
        ("[" * 10**6, "deeper than the limit of 100"),
        ("9" * 10**6, "1,000,000 digits"),
    ],
    ids=range(6),
)
def test_a_bad_file_names_the_place(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        list(read_records(tmp_path / "bad.json"))


def test_files_that_cannot_be_read(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for path, message in [
        (tmp_path / "huge", "limit of 256 MiB"),
        (tmp_path / "absent", "No such file"),
        (tmp_path, "cannot read"),
        (TWO[0], "must be the path of a file"),
    ]:
        with pytest.raises(InputError, match=message):
            list(read_records(path))


SCRAPS = [
    *"0123456789TJQKACDHS ,;♠\0\n\x1bß²٣\ud800",
    "10",
    " for ",
    " in ",
    "deal",
    "shuffle",
    "stock",
]


def garbled(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at]
            + rng.choice(["", rng.choice(SCRAPS), text[-at:]])
            + text[at + rng.randrange(4) :]
        )
    return text


@every_game
def test_a_garbled_move_is_played_or_refused_and_then_changes_nothing(game):
    rng, refused = random.Random(0), 0
    for played in positions(game, {"le14": {"max_turns": 25}}.get(game, {}), seed=0):
        names = [
            *played.legal_moves()[:20],
            *rng.sample(played.definition.notation.ACTION_NAMES, 20),
        ]
        names += rng.sample(played.record()["moves"], 1)
        for move in names + [garbled(name, rng) for name in names * 2]:
            twin = played.copy()
            try:
                twin.play(move)
            except IllegalMove as error:
                refused += 1
                assert str(error).isprintable() and twin._states is played._states
            else:
                assert twin.record()["moves"][len(played.record()["moves"])] in played.legal_moves()
    assert refused > 1000


def test_a_garbled_record_is_read_or_refused():
    rng, outcomes, deep = random.Random(0), set(), []
    for _ in range(5000):
        deep = [deep]
    values = [
        None,
        True,
        -1,
        3,
        1e999,
        10**5000,
        "",
        "manual",
        [],
        [[]],
        {},
        {1: 2},
        deep,
        [10**5000],
    ]
    for _ in range(1500):
        record = json.loads(json.dumps(rng.choice(list(RECORDS.values()))))
        del record["moves"][rng.choice([3, 12, 1000]) :]
        holder = rng.choice([record, record["rules"], record["result"], *[record["moves"]] * 3])
        if isinstance(holder, dict):
            rules = quatorze.definition(record["game"]).rules.names()
            holder[rng.choice([*holder, *rules])] = rng.choice(values)
        else:
            at = rng.randrange(len(holder))
            holder[at] = rng.choice(
                [garbled(holder[at], rng), rng.choice(holder), rng.choice(values)]
            )
        try:
            check_result(record, from_record(record, seed=0))
            outcomes.add("read")
        except InputError as error:
            outcomes.add("refused")
            assert len(str(error)) < 400
    assert outcomes == {"read", "refused"}


def test_a_garbled_file_is_read_or_refused(tmp_path):
    rng, refused = random.Random(0), 0
    for _ in range(300):
        data = bytearray(rng.choice(RECORD_FILES).read_bytes().split(b"\n")[0])
        for _ in range(rng.randint(1, 4)):
            at = rng.choice([0, rng.randrange(len(data))])
            data[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        (tmp_path / "garbled").write_bytes(data)
        try:
            assert all(from_record(record) for record in read_records(tmp_path / "garbled"))
        except InputError:
            refused += 1
    assert 100 < refused < 300


@pytest.mark.parametrize("written", [str, float, " {}.0 ".format])
def test_numbers_in_a_result_and_a_version_may_be_text(written):
    game = quatorze.from_record(RECORDS["piquet-1"])
    result = {"scores": list(map(written, game.scores)), "winner": written(game.winner)}
    record = game.record() | {"version": written(1), "result": result}
    check_result(record, quatorze.from_record(record))
    with pytest.raises(quatorze.InputError, match="gives winner"):
        check_result(record | {"result": {"winner": written(1 - game.winner)}}, game)
    with pytest.raises(quatorze.InputError, match="has version 2"):
        quatorze.from_record(record | {"version": written(2)})
