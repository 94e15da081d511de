"""`quatorze dataset`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quatorze.cli.options import AGENT_HELP, GameName, Json, RuleTexts, Seed, assignments
from quatorze.cli.output import print_json, progress_bar


def dataset(
    game: GameName,
    agents: Annotated[list[str], Argument(metavar="AGENT...", help=AGENT_HELP)],
    out: Annotated[Path, Option(help="The folder for the arrays.")],
    games: Annotated[int, Option(help="Games, each on a fresh deal.")] = 1000,
    seed: Seed = 0,
    reward: Annotated[str, Option(help="What the returns measure: win or margin.")] = "win",
    history: Annotated[int, Option(help="Events at the end of each observation.")] = 0,
    rule: RuleTexts = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a dataset there.")] = False,
    as_json: Json = False,
) -> None:
    """Write the agents' games as NumPy arrays, for imitation and offline learning."""
    from quatorze.api.datasets import write_dataset

    with progress_bar("playing") as progress:
        manifest = write_dataset(
            game,
            agents,
            out,
            games,
            seed,
            reward=reward,
            history=history,
            overwrite=overwrite,
            rules=assignments(rule),
            progress=progress,
        )
    if as_json:
        print_json(manifest)
    else:
        print(f"{manifest['rows']:,} rows from {games:,} games of {manifest['game']} are in {out}")


COMMANDS = (dataset,)
