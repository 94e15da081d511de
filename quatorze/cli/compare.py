"""`quatorze match` and `quatorze tournament`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import quatorze
from quatorze.cli import options
from quatorze.cli.options import AGENT_HELP, Deals, GameName, Json, RuleTexts, Seed, Workers
from quatorze.cli.output import print_json, print_standings, progress_bar, with_interval

Agents = Annotated[list[str], Argument(metavar="AGENT...", help=AGENT_HELP)]


def match(
    game: GameName,
    agents: Agents,
    deals: Deals = 1000,
    seed: Seed = 0,
    workers: Workers = 1,
    rule: RuleTexts = None,
    as_json: Json = False,
) -> None:
    """Score the first agent against the others at one table."""
    with progress_bar("playing") as progress:
        rules = options.assignments(rule)
        result = quatorze.match(game, agents, deals, seed, workers, rules=rules, progress=progress)
    if as_json:
        print_json(result.to_dict())
        return
    print(f"{result.agents[0]} against {', '.join(result.agents[1:])} in {result.game}")
    print(f"games   {result.games:,} ({result.deals:,} deals from every seat)")
    print(f"score   {with_interval(result.score, result.interval)} (95% interval)")
    print(f"margin  {with_interval(result.margin, result.margin_interval, 2)}")
    print(
        f"won {result.wins:,}, lost {result.losses:,}, "
        f"drawn {result.draws:,}, cut short {result.cut_short:,}"
    )


def tournament(
    game: GameName,
    agents: Agents,
    out: Annotated[Path, Option(help="The folder for the results.")],
    deals: Deals = 1000,
    seed: Seed = 0,
    workers: Workers = 1,
    rule: RuleTexts = None,
    as_json: Json = False,
) -> None:
    """Play every agent against every other, on the same deals."""
    with progress_bar("playing") as progress:
        rules = options.assignments(rule)
        result = quatorze.tournament(
            game, agents, deals, seed, workers, out=out, rules=rules, progress=progress
        )
    if as_json:
        print_json(result.to_dict())
    else:
        print_standings(result)
        print(f"The results are in {out}")


COMMANDS = (match, tournament)
