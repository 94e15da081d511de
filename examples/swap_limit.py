"""Does `max_swaps=16` ever bind in Le 14? Ask the turn solver, on positions from real play.

    python examples/swap_limit.py --positions 100000

A position is the moment after a draw, in games of 2, 3 and 4 players among the built-in agents.
The limit binds if 100 swaps can empty a hand, or reach a hand, that 16 cannot.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice

import quatorze
from quatorze import le14

FIELD = ("heuristic", "shed", "greedy", "outs", "deny", "random")


def positions() -> Iterator[quatorze.View]:
    for seed in count():
        game = quatorze.new_game("le14", seed=seed, num_players=2 + seed % 3)
        agents = [quatorze.make_agent(FIELD[(seed // 3 + seat) % 6], seed) for seat in range(4)]
        while not game.over:
            view = game.view()
            game.play(move := agents[view.seat].choose(view))
            if move.startswith("draw"):
                yield game.view()


def verdict(view: quatorze.View, budget: int) -> str:
    turn = le14.solve_turn(view, max_swaps=16, budget=budget)
    if turn.empties:
        swaps = sum(move.startswith(("swap", "trade")) for move in turn.moves)
        return f"goes out, with {swaps:2} swaps"
    if turn.stopped:
        return "undecided within the budget"
    if not turn.limited:
        return "cannot go out; all that it can reach lies within 16 swaps"
    free = le14.solve_turn(view, max_swaps=100, budget=budget)
    if free.stopped:
        return "undecided within the budget"
    same = free.hands.keys() == turn.hands.keys()
    return "cannot go out; 100 swaps keep no other hand" if same else "THE LIMIT BINDS"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--positions", type=int, default=100_000)
    parser.add_argument("--budget", type=int, default=2_000_000)
    asked = parser.parse_args()
    found = Counter(verdict(view, asked.budget) for view in islice(positions(), asked.positions))
    for words, times in sorted(found.items()):
        print(f"{times:8,}  {words}")
