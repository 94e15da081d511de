"""`quatorze solve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import quatorze
from quatorze.cli.options import GameName, Json, RuleTexts, assignments
from quatorze.cli.output import print_json, progress_bar


def solve(
    game: GameName,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save the equilibrium, which loads as an agent.")
    ] = None,
    iterations: Annotated[
        int | None, Option(help="Run so many iterations, unless --tolerance is met first.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(help="Stop below this exploitability. Without --iterations it is 0.0001."),
    ] = None,
    reward: Annotated[str, Option(help="win or margin.")] = "win",
    rule: RuleTexts = None,
    as_json: Json = False,
) -> None:
    """Find an equilibrium of a small game, such as piquet with --rule variant=mini."""
    with progress_bar("solving") as update:
        found = quatorze.solve(
            game,
            out,
            iterations=iterations,
            tolerance=tolerance,
            reward=reward,
            rules=assignments(rule),
            progress=update,
        )
    if as_json:
        print_json(found.to_dict())
        return
    first, (low, high) = quatorze.definition(game).figures.positions[0], found.value_bounds
    print(f"{found.iterations:,} iterations on {found.information_states:,} information states.")
    print(f"value for {first}: {found.value:.6f} (the true value is from {low:.6f} to {high:.6f})")
    print(f"exploitability: {found.exploitability:.6f}")
    print(f"The unit is {found.unit}.")
    if found.path:
        print(f"The equilibrium is {found.path}; that path loads it as an agent.")


COMMANDS = (solve,)
