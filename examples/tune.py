"""Tune a built-in heuristic's parameters by matches, with a simple evolution strategy.

    python examples/tune.py piquet heuristic --rounds 60 --deals 10000

Each round plays variations of the parameters against `greedy` and against their own mean, all
on that round's deals. Seeds start at 1000, so published matches, with seed 0, use other deals.
"""

import argparse

import numpy as np

import quatorze

VARIATIONS, KEPT = 24, 8


def tune(game: str, name: str, rounds: int, deals: int, spread: float) -> dict[str, float]:
    defaults = quatorze.parameters_of(name, game)
    names = [key for key, value in defaults.items() if isinstance(value, float)]
    mean = np.array([defaults[key] for key in names])
    scale = spread * np.maximum(np.abs(mean), 0.3)
    random = np.random.default_rng(0)

    def agent(values: np.typing.NDArray[np.float64]) -> object:
        return quatorze.make_agent(name, **dict(zip(names, values.tolist(), strict=True)))

    def score(values: np.typing.NDArray[np.float64], rival: object, number: int) -> float:
        return quatorze.match(game, [agent(values), rival], deals, 1000 + number, workers=1).score

    for number in range(rounds):
        steps = random.normal(size=(VARIATIONS // 2, len(names)))
        tried = mean + np.concatenate([steps, -steps]) * scale * (1 - 0.7 * number / rounds)
        rivals = ["greedy", agent(mean)]
        scores = np.array([[score(row, rival, number) for rival in rivals] for row in tried])
        mean = tried[np.argsort(-scores.sum(axis=1))[:KEPT]].mean(axis=0)
        print(f"round {number + 1}: {scores[:, 0].mean():.3f} against greedy", flush=True)
    return dict(zip(names, mean.round(2).tolist(), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game")
    parser.add_argument("name")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--deals", type=int, default=5000)
    parser.add_argument("--spread", type=float, default=0.4)
    print(tune(**vars(parser.parse_args())))
