"""The built-in agents of this game."""

from quatorze.agents.builtin import Recipe
from quatorze.agents.piquet.greedy import greedy
from quatorze.envs.piquet.definition import DEFINITION

ROSTER = {
    "random": Recipe(DEFINITION.loops.random_policy),
    "greedy": Recipe(greedy),
}
