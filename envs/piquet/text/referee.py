"""Piquet's whole moves: which are legal, and why another is not."""

from collections.abc import Sequence
from itertools import combinations

from quatorze.envs.core.state import legal_actions
from quatorze.envs.jit.arrays import Record, Records
from quatorze.envs.piquet.state import ASK_EXCHANGE, ASK_LEAD, DISCARD, DONE, QUESTIONS
from quatorze.envs.piquet.text.notation import ACTION_NAMES, by_suit, names_of, set_of

SUIT_WORDS = ("clubs", "diamonds", "hearts", "spades")
_DUE = {
    "blank": "elder holds a blank and must first say how many cards he will exchange",
    "answer": "younger must first declare his own blank, or pass",
    "exchange": "an exchange is due",
    "ruff": "the ruff must be declared or passed",
    "sequence": "the sequence must be declared or passed",
    "set": "the set must be declared or passed",
    "claim": "the pique or repique must be declared or passed",
    "lead": "a card must be led",
    "follow": "a card must be played to the trick",
}
_plays_of = by_suit(ACTION_NAMES)


def legal_moves(states: Records) -> list[str]:
    question = states["question"].item()
    if question >= ASK_LEAD:
        return [*_plays_of(states["legal"].item(0))]
    state = states[0]
    if question != ASK_EXCHANGE:
        return [ACTION_NAMES[action] for action in legal_actions(state)]
    hand, moves = names_of(state["hand"][state["to_move"]]), []
    for number in range(state["least"], state["most"] + 1):
        moves += ["exchange " + cards for cards in map(" ".join, combinations(hand, number))]
    return moves


def refusal(state: Record, actions: Sequence[int]) -> str:
    question = QUESTIONS[state["question"]]
    exchanging = actions[-1] == DONE and question == "exchange"
    playing = actions[-1] < DISCARD and question in ("lead", "follow")
    if not (exchanging or playing):
        return _DUE[question]
    cards = set_of(action % DISCARD for action in actions if action != DONE)
    if missing := cards & ~int(state["hand"][state["to_move"]]):
        return f"player {state['to_move']} does not hold {' '.join(names_of(missing))}"
    if playing:
        return f"{SUIT_WORDS[state['led'] // 9]} were led, and the player must follow suit"
    least, most = state["least"], state["most"]
    allowed = f"exactly {most}" if least == most else f"from {least} to {most}"
    return f"the number of cards to exchange is {allowed}, not {len(actions) - 1}"
