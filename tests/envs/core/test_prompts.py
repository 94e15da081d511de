"""The rules and positions as text, and the example that plays from them."""

import re
import runpy
from pathlib import Path

import pytest

import quatorze
from quatorze import IllegalMove, InputError
from tests.playing import every_game, every_setup, positions

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "language_agent.py"))
LanguageAgent, find_move = EXAMPLE["LanguageAgent"], EXAMPLE["find_move"]
# For each game: options, words that they bring, and words that they take away
WORDING = {
    "piquet": [
        ({"variant": "rubicon"}, "are 32", "1 to 8"),
        ({"variant": "rubicon"}, ": 3 for three cards and", "ruff"),
        ({"variant": "rubicon"}, "(capot) scores 40", "blank 5"),
        ({"variant": "rubicon", "partie": True}, "100 plus their sum", "is one deal"),
        ({"elder": 0}, "Player 0 is elder", "A cut"),
        ({"declarations": "manual"}, "A pass counts as", "made for you"),
        ({"deals": 3}, "3 deals", "is one deal"),
        ({"target": 150}, "reach 150", "is one deal"),
        ({"ruff_scores": "suit"}, "value of that ruff", "whole hand"),
        ({"trio_points": 0}, ": 0 for three", "13"),
        ({"capot_points": 45}, "scores 45", "scores 60"),
        ({"last_trick_extra": False}, "in place of", "on top of"),
        ({"variant": "mini", "suits": 3, "max_exchange": 2}, "suits C D H,", "1 to 8"),
        ({"variant": "mini", "ranks": 6, "hand_size": 5}, "are 9 T J Q K A,", "12 tricks"),
    ],
    "le14": [
        ({"num_players": 3}, "3 players", "2 players"),
        ({"first": 1}, "Player 1 begins", "Player 0"),
        ({"must_discard": True}, "must leave at least one", "may empty"),
        ({"max_swaps": 1}, "at most 1 swap,", "16"),
        ({"max_swaps": 0}, "no swaps", "swap 8"),
        ({"max_turns": 70}, "70 turns", "1000"),
    ],
}


@every_game
def test_every_option_changes_the_rules_text(game):
    usual = quatorze.rules_text(game)
    for rules, brought, removed in WORDING[game]:
        text = quatorze.rules_text(game, **rules)
        assert brought in text and brought not in usual, rules
        assert removed in usual and removed not in text, rules
    tried = {name for rules, _, _ in WORDING[game] for name in rules}
    assert tried == set(quatorze.definition(game).rules.names())


@every_setup
def test_the_examples_in_the_rules_text_are_spelt_as_moves(game, rules):
    spec = quatorze.definition(game)
    lines = quatorze.rules_text(game, **rules).split("Examples:\n")[1].splitlines()
    moves = [line.partition(" (")[0] for line in lines]
    assert moves == [spec.to_move(spec.to_actions(move)) for move in moves]


def test_rules_text_refuses_what_a_game_would():
    with pytest.raises(InputError, match="unknown game"):
        quatorze.rules_text("whist")
    with pytest.raises(InputError, match="belongs to the classic"):
        quatorze.rules_text("piquet", variant="rubicon", trio_points=3)


@pytest.mark.parametrize(
    ("game", "rules", "seeds"),
    [
        ("piquet", {}, 10),
        ("piquet", {"declarations": "manual", "target": 300}, 2),
        ("piquet", {"variant": "rubicon", "declarations": "manual", "partie": True}, 2),
        ("le14", {}, 3),
        ("le14", {"num_players": 4, "max_swaps": 100, "must_discard": True}, 2),
    ],
    ids=str,
)
def test_a_prompt_is_short_and_offers_every_legal_move(game, rules, seeds):
    for seed in range(seeds):
        for played in positions(game, rules, seed):
            view = played.view(played.to_move or 0)
            prompt, legal = view.prompt(), view.legal_moves()
            assert len(prompt) < 3000 and " ".join(view.hand) in prompt
            offered = 0
            for line in prompt.partition("Your legal moves:\n")[2].splitlines()[:-1]:
                many = re.search(r"\(([\d,]+) such moves, for example: (.*)\)", line)
                moves = [many[2]] if many else line.split(", ")
                assert set(moves) <= set(legal)
                offered += int(many[1].replace(",", "")) if many else len(moves)
            assert offered == len(legal)


@every_setup
def test_a_prompt_depends_on_no_hidden_card_and_asks_for_a_move_only_on_turn(game, rules):
    for number, played in enumerate(positions(game, rules, 1)):
        for seat in range(played.num_players if number % 5 == 0 or played.over else 0):
            view = played.view(seat)
            prompt = view.prompt()
            assert prompt == view.sample(number).view(seat).prompt()
            assert ("It is your turn" in prompt) == view.on_turn != ("No move is due" in prompt)
            assert ("The game is over" in prompt) == played.over


def test_a_prompt_tells_all_of_this_deal_and_none_of_the_last():
    for played in positions("piquet", {"deals": 2, "variant": "rubicon"}, 3):
        view = played.view(0)
        this_deal = view.information_state().split(f"\ndeal {view.deal}: ")[1].splitlines()
        told = view.prompt().split(f"\ndeal {view.deal}: ")[1].split("\n\n")[0].splitlines()
        assert told == [line for line in this_deal if not line.startswith("points in")]
        assert view.prompt().count("dealt:") == 1


@pytest.mark.parametrize(
    ("game", "reply", "move"),
    [
        ("piquet", "Hmm.\n\n**exchange 6c td**.", "exchange 6c td"),
        ("piquet", "I exchange 6C, 7D as they are low. I cannot pass", "exchange 6C, 7D"),
        ("piquet", "Not exchange AS.\nMove: `exchange 10♠ 9X`\nGood luck!", "exchange 10♠ 9X"),
        ("piquet", "Then I play AS I think", "play AS"),
        ("piquet", "", ""),
        ("le14", "To discard K later, I draw discard now.", "draw discard"),
        ("le14", "So: swap 8 for 5 3 in 6 5 3 for now", "swap 8 for 5 3 in 6 5 3"),
    ],
)
def test_the_example_finds_the_move_among_chatter(game, reply, move):
    assert find_move(reply, quatorze.new_game(game, 0).view()) == move


def test_the_example_retries_with_the_referees_reason_and_then_falls_back():
    view = quatorze.new_game("piquet", 0, variant="rubicon").view()
    too_many, good = (f"exchange {' '.join(view.hand[:number])}" for number in (6, 2))
    replies, asked = iter([too_many, f"Sorry! I will {good}, then.", "no", "no", "no"]), []
    agent = LanguageAgent(lambda text: asked.append(text) or next(replies))
    assert agent.choose(view) == good
    assert quatorze.rules_text("piquet", variant="rubicon") in asked[0]
    with pytest.raises(IllegalMove) as refusal:
        view.preview(too_many)
    assert str(refusal.value) in asked[1].removeprefix(asked[0])
    assert agent.choose(view) in view.legal_moves()
    assert (agent.answers, agent.illegal, agent.fallbacks) == (5, 4, 1)


@every_setup
def test_the_example_plays_a_match_from_the_text_alone(game, rules):
    def reader(text):
        if "was refused" not in text:
            return "Let me think about it."
        line = text.partition("Your legal moves:\n")[2].splitlines()[0]
        return f"My move is {line.rpartition('example: ')[2].split(', ')[0].rstrip(')')}!"

    agent = LanguageAgent(reader)
    result = quatorze.match(game, [agent, "greedy"], 1, rules=rules)
    assert result.forfeits == agent.fallbacks == 0 < agent.illegal == agent.answers / 2
