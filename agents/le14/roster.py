"""The built-in agents of this game."""

from quatorze.agents.builtin import Recipe
from quatorze.agents.le14.greedy import greedy
from quatorze.envs.le14.definition import DEFINITION

ROSTER = {
    "random": Recipe(DEFINITION.loops.random_policy),
    "greedy": Recipe(greedy),
}
