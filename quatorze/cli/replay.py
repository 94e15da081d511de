"""`quatorze replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from quatorze.cli.options import Json
from quatorze.cli.output import print_json
from quatorze.envs.errors import InputError


def replay(
    file: Annotated[Path, Argument(help="One record, a list of them, or one a line.")],
    as_json: Json = False,
) -> None:
    """Play through records, check the results that they give, and print how each game stands."""
    from quatorze.envs.records import check_result, from_record, read_records

    for number, record in enumerate(read_records(file), 1):
        try:
            game = from_record(record, seed=0)
            check_result(record, game)
        except InputError as error:
            raise InputError(f"{file}, game {number}: {error}") from None
        if as_json:
            fields = ("over", "winner", "scores", "truncated", "to_move")
            print_json({"game": game.name, **{name: getattr(game, name) for name in fields}})
            continue
        if not game.over:
            status = f"player {game.to_move} is to move"
        elif game.winner is None:
            status = "cut short" if game.truncated else "a draw"
        else:
            status = f"player {game.winner} wins"
        print(f"game {number}, {game.name}: {status}; scores {' '.join(map(str, game.scores))}")


COMMANDS = (replay,)
