"""The combinations of Le 14 and its exact solver, for users' own agents."""

from quatorze.agents.le14.solver.turns import TurnSolution, solve_turn
from quatorze.envs.le14.hands import lays_out, melds, total
from quatorze.envs.le14.state import RANKS

__all__ = ["RANKS", "TurnSolution", "lays_out", "melds", "solve_turn", "total"]
