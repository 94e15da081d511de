"""The parameters of Le 14's built-in agents. Stored results depend on their order."""

from quatorze.agents.builtin import Parameter, slots_of, weight

MAX_POSITIONS, MAX_GUESSES, MAX_FINALISTS = 2048, 256, 64


WEIGHTS = {
    "positions": Parameter(64, 1, MAX_POSITIONS, "positions that the turn solver may visit"),
    "guesses": Parameter(16, 1, MAX_GUESSES, "hands sampled for the next player"),
    "tries": Parameter(3, 1, 1000, "proposals for each sampled hand, weighted by likelihood"),
    "finalists": Parameter(4, 1, MAX_FINALISTS, "candidate endings of a turn to evaluate in full"),
    "shed": weight(0.0, "for each card fewer; above 0, it melds whenever it can"),
    "outs": weight(1.0, "for the chance that the next draw empties the hand kept"),
    "high": weight(0.3, "for outs among the high cards, which are the likeliest discards"),
    "later": weight(0.8, "for the chance of going out a turn after that, with one more draw"),
    "cards": weight(0.08, "for each card kept, since more cards combine in more ways"),
    "total": weight(-0.1, "for each 14 in the sum of the cards kept"),
    "deny": weight(0.8, "against the chance that the next player empties his hand"),
    "pairs": weight(-0.006, "for each pair that the table is left offering"),
}
SEARCH = {"worlds": Parameter(64, 1, 100_000, "worlds sampled in the first round of a search")}
SLOT = slots_of(WEIGHTS | SEARCH)
