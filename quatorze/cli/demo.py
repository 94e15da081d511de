"""`quatorze demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

import quatorze
from quatorze.cli.compare import print_standings
from quatorze.cli.output import progress_bar, training_bar
from quatorze.envs.games import GAMES

FIELD = ("random", "greedy")
# A small network, short rollouts and a fixed opponent learn the most in under a minute.
QUICK = {
    "opponent": "greedy",
    "lanes": 512,
    "minibatch": 512,
    "evaluations": 5,
    "evaluation_deals": 200,
}


def demo(
    out: Annotated[Path, Option(help="The folder for the policies and results.")] = Path(
        "runs/demo"
    ),
    steps: Annotated[int, Option(help="Training steps for each game.")] = 500_000,
    deals: Annotated[int, Option(help="Deals for each pairing.")] = 1000,
) -> None:
    """Train an agent for each game, and play it in a tournament with the built-in agents."""
    # An earlier demo is kept: this one goes beside it.
    for folder in (out if number == 1 else out / str(number) for number in count(1)):
        if not any((folder / game).exists() for game in GAMES):
            break
    for game in GAMES:
        with training_bar(f"{game}: training") as show:
            run = quatorze.train(
                game, folder / game / "training", config=QUICK, steps=steps, progress=show
            )
        with progress_bar(f"{game}: tournament") as progress:
            agents = [("trained", run.best), *FIELD]
            result = quatorze.tournament(game, agents, deals, out=folder / game, progress=progress)
        print_standings(result)
    print(f"The policies and results are in {folder}")


COMMANDS = (demo,)
