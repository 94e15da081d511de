"""The parameters of the heuristics of Le 14, and their places in a policy_state."""

from quatorze.agents.builtin import Parameter, weight

MOST_POSITIONS, MOST_GUESSES, MOST_FINALISTS = 2048, 256, 64


WEIGHTS = {
    "positions": Parameter(64, 1, MOST_POSITIONS, "positions that the turn solver may visit"),
    "guesses": Parameter(16, 1, MOST_GUESSES, "hands guessed for the next player"),
    "tries": Parameter(3, 1, 1000, "hands tried for each guess, to find one that fits his play"),
    "finalists": Parameter(4, 1, MOST_FINALISTS, "endings that get a closer look"),
    "shed": weight(0.0, "for each card fewer; above 0, it melds whenever it can"),
    "outs": weight(1.0, "for the chance that the next draw empties the hand kept"),
    "high": weight(0.3, "for outs among the high cards, which are the likeliest discards"),
    "later": weight(0.8, "for the chance of going out a turn after that, with one more draw"),
    "cards": weight(0.08, "for each card kept, since more cards combine in more ways"),
    "total": weight(-0.1, "for each 14 in the sum of the cards kept"),
    "deny": weight(0.8, "against the chance that the next player empties his hand"),
    "pairs": weight(-0.006, "for each pair that the table is left offering"),
}
POSITIONS, GUESSES, TRIES, FINALISTS, SHED, OUTS, HIGH, LATER = range(8)
CARDS_KEPT, TOTAL, DENY, PAIRS_LEFT = range(8, 12)
WORLDS = 12  # of `search`, after those
