"""A heuristic for Le 14: quatorze match le14 examples/le14_agent.py:Swapper greedy"""

from quatorze import le14
from quatorze.envs.le14.view import Le14View


class Swapper:
    """Goes out whenever the turn solver finds a way, and otherwise minimises its hand's sum."""

    def choose(self, view: Le14View) -> str:
        if view.phase == "draw":
            top = view.pile[-1:]
            useful = top and le14.solve_turn([*view.hand, *top], view.table, budget=500).empties
            return "draw discard" if useful else "draw stock"
        if (turn := le14.solve_turn(view, budget=500)).empties:
            return turn.moves[0]
        moves = [move for move in view.legal_moves() if move.startswith(("meld", "discard"))]
        return min(moves, key=lambda move: le14.total(view.preview(move).hand))
