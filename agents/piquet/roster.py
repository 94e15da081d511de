"""The built-in agents of this game."""

from quatorze.agents.builtin import Parameter, Recipe
from quatorze.agents.ismcts import ismcts_for
from quatorze.agents.piquet.greedy import greedy
from quatorze.agents.piquet.heuristics import heuristic
from quatorze.agents.piquet.search import search
from quatorze.agents.piquet.weights import FOR_RUFF, FOR_SETS, FOR_TRICKS, WEIGHTS
from quatorze.envs.piquet.definition import DEFINITION

_BALANCED = Recipe(heuristic, WEIGHTS)
_SEARCH = {
    "worlds": Parameter(60, 1, 100_000, "deals solved for each card; the exchange scales with it"),
    "trust": Parameter(
        0.5, 0, 100, "how far the other is taken to exchange well; 0 for not at all"
    ),
}

ROSTER = {
    "random": Recipe(DEFINITION.loops.random_policy),
    "greedy": Recipe(greedy),
    "ruff": _BALANCED.varied(FOR_SETS | FOR_TRICKS, elder_draw=3.0, younger_draw=3.0),
    "sets": _BALANCED.varied(FOR_RUFF | FOR_TRICKS, elder_draw=1.0, younger_draw=1.0),
    "tricks": _BALANCED.varied(FOR_RUFF | FOR_SETS, elder_draw=1.5, younger_draw=1.5),
    "heuristic": _BALANCED,
    "ismcts": ismcts_for(DEFINITION, _BALANCED, iterations=10_000),
    "search": Recipe(search, WEIGHTS | _SEARCH, slow=True, fixed=frozenset(WEIGHTS)),
}
