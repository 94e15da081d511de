"""A position of Le 14 as a prompt."""

from quatorze.envs.core.prompts import compose_prompt
from quatorze.envs.le14.view import Le14View

_EVENTS_PER_SEAT = 12  # a few turns each; the position holds the cards that older ones showed
_FORMS = {
    "meld": "meld CARDS, naming cards of your hand that add up to 14",
    "swap": "swap GIVEN for TAKEN in COMBINATION, one card for two or two for one",
    "trade": "trade TWO_CARDS in COMBINATION for ONE_CARD in COMBINATION",
}


def prompt(view: Le14View) -> str:
    notes = ["Combinations are in brackets. A card named in another's hand was taken openly."]
    if view.restocked:
        cards = " ".join(view.restocked)
        notes.append(f"The stock was reshuffled from these cards, less your draws since: {cards}")
    if view.phase == "play":
        notes.append(f"Swaps and trades left in this turn: {view.swaps_left}.")
    events = view._history[-_EVENTS_PER_SEAT * view.rules.seats :]
    return compose_prompt(view, notes, events, _FORMS)
