"""The parameters of Piquet's heuristics, and their places in a mind."""

from quatorze.agents.builtin import Parameter


def _weight(default: float, meaning: str) -> Parameter:
    return Parameter(default, -100, 100, meaning)


FOR_RUFF = {
    "length": _weight(0.18, "for each card in its suit"),
    "best_suit": _weight(1.65, "for being in the most valuable suit, or one close to it"),
    "sequence": _weight(0.46, "for its part in a sequence"),
    "near_sequence": _weight(0.04, "for its part in a sequence that lacks one card"),
}
FOR_SETS = {
    "single": _weight(1.93, "for a ten or higher that is alone in its rank"),
    "pair": _weight(2.8, "for one of two"),
    "trio": _weight(4.89, "for one of three"),
    "quatorze": _weight(11.53, "for one of four"),
    "high_set": _weight(0.74, "the share that those four gain with each rank above the ten"),
    "cheap_sets": _weight(0.4, "what they are multiplied by where a trio scores under 8"),
}
FOR_TRICKS = {
    "rank": _weight(0.5, "for each rank above the six"),
    "ace": _weight(1.14, "for an ace"),
    "winner": _weight(1.65, "for a card that nothing outside the hand beats"),
    "guard": _weight(0.2, "for the only guard of a king"),
}
DRAWING = {
    "elder_draw": _weight(12.01, "elder throws the cards worth less than this"),
    "younger_draw": _weight(8.97, "and younger those worth less than this"),
    "depth": _weight(-0.05, "added to both with each card thrown"),
}
PLAYING = {
    "cash": _weight(0.15, "leading a suit whose top card must win"),
    "cash_last": _weight(-0.16, "leading the last winner of a suit that the other may go on with"),
    "long_suit": _weight(0.24, "leading a suit, for each card held in it"),
    "their_suit": _weight(-0.92, "leading a suit, for each of its cards unseen"),
    "beaten": _weight(-0.14, "leading a suit, for each unseen card above its top"),
    "touching": _weight(1.03, "leading from the top two cards in a row"),
    "keep_winner": _weight(1.13, "not throwing a sure winner"),
    "keep_guard": _weight(4.52, "not throwing a card that a higher one needs as its guard"),
    "keep_long": _weight(0.54, "not throwing from a suit, for each card held in it"),
    "keep_high": _weight(0.51, "not throwing a card, for each rank above the six"),
}
WEIGHTS = FOR_RUFF | FOR_SETS | FOR_TRICKS | DRAWING | PLAYING

LENGTH, BEST_SUIT, SEQUENCE, NEAR_SEQUENCE = range(4)
SINGLE, HIGH_SET, CHEAP_SETS = 4, 8, 9
RANK, ACE, WINNER, GUARD, ELDER_DRAW, YOUNGER_DRAW, DEPTH = range(10, 17)
CASH, CASH_LAST, LONG_SUIT, THEIR_SUIT, BEATEN, TOUCHING = range(17, 23)
KEEP_WINNER, KEEP_GUARD, KEEP_LONG, KEEP_HIGH = range(23, 27)
WORLDS, TRUST = range(27, 29)  # of `search`, after those
