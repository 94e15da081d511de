"""The parameters of Piquet's built-in agents. Stored results depend on their order."""

from quatorze.agents.builtin import Parameter, slots_of, weight

# What a card is worth in the exchange
FOR_RUFF = {
    "length": weight(0.18, "for each card in its suit"),
    "best_suit": weight(1.65, "for being in the most valuable suit, or one close to it"),
    "sequence": weight(0.46, "for its part in a sequence"),
    "near_sequence": weight(0.04, "for its part in a sequence that lacks one card"),
}
FOR_SETS = {
    # The first four are indexed by the size of the set, so they stay in this order.
    "single": weight(1.93, "for a ten or higher that is alone in its rank"),
    "pair": weight(2.8, "for one of two"),
    "trio": weight(4.89, "for one of three"),
    "quatorze": weight(11.53, "for one of four"),
    "high_set": weight(0.74, "the fraction by which a set's value grows per rank above the ten"),
    "cheap_sets": weight(0.4, "the factor on a set's value when a trio scores under 8"),
}
FOR_TRICKS = {
    "rank": weight(0.5, "for each rank above the six"),
    "ace": weight(1.14, "for an ace"),
    "winner": weight(1.65, "for a card that nothing outside the hand beats"),
    "guard": weight(0.2, "for the only guard of a king"),
}
DRAWING = {
    "elder_draw": weight(12.01, "elder discards the cards worth less than this"),
    "younger_draw": weight(8.97, "younger discards the cards worth less than this"),
    "depth": weight(-0.05, "added to those thresholds for each card discarded"),
}
PLAYING = {
    "cash": weight(0.15, "leading a suit whose top card must win"),
    "cash_last": weight(-0.16, "leading the last winner of a suit that the opponent may hold"),
    "long_suit": weight(0.24, "leading a suit, for each card held in it"),
    "their_suit": weight(-0.92, "leading a suit, for each of its cards unseen"),
    "beaten": weight(-0.14, "leading a suit, for each unseen card above its top"),
    "touching": weight(1.03, "leading from the top two cards in a row"),
    "keep_winner": weight(1.13, "not throwing a sure winner"),
    "keep_guard": weight(4.52, "not throwing a card that a higher one needs as its guard"),
    "keep_long": weight(0.54, "not throwing from a suit, for each card held in it"),
    "keep_high": weight(0.51, "not throwing a card, for each rank above the six"),
}
WEIGHTS = FOR_RUFF | FOR_SETS | FOR_TRICKS | DRAWING | PLAYING
SEARCH = {
    "worlds": Parameter(80, 1, 100_000, "deals sampled for each card; the exchange scales with it"),
    "trust": Parameter(0.5, 0, 100, "how strongly the opponent is assumed to exchange well"),
}
SLOT = slots_of(WEIGHTS | SEARCH)
