"""A game's scenes and commentary, move by move, for one seat or with all cards open."""

from collections.abc import Iterator

from quatorze.envs.core.game import Game
from quatorze.envs.core.scene import Scene
from quatorze.envs.io.errors import InputError, whole_number

MAX_MOVES = 25_000
_RECENT_EVENTS = 8


def check_seat(name: str, seat: object, seats: int) -> int | None:
    """A seat's number, or None for "all"."""
    if not isinstance(seat, str):
        return whole_number(name, seat, 0, seats - 1)
    if seat.strip().lower() != "all":
        raise InputError(f"{name} must be a seat's number, from 0 to {seats - 1}, or 'all'")
    return None


def moves_made(game: Game) -> int:
    return len(game._log.moves) - 1


def comment(game: Game, seat: int | None, number: int | None = None) -> list[str]:
    """Commentary on one move, by default the last. Move 0 is the opening deal."""
    number = moves_made(game) if number is None else number
    return game.definition.comment(game.definition, game._log.transition(number), seat)


def scene_of(game: Game, seat: int | None) -> Scene:
    """The current scene. For a seat it comes from that seat's view alone; None shows all."""
    draw = game.definition.draw
    if seat is None:
        scene = draw({seat: game.view(seat) for seat in range(game.num_players)}, game._state)
        return scene._replace(news=tuple(comment(game, None)))
    view = game.view(seat)
    news = (event.text for event in view._history[-_RECENT_EVENTS:])
    return draw({seat: view}, None)._replace(news=tuple(news))


def scenes_of(game: Game, seat: int | None = None, every_move: bool = False) -> Iterator[Scene]:
    """The scene at the deal and after each move; by default only those that the seat notices."""
    if (moves := moves_made(game)) > MAX_MOVES:
        raise InputError(f"a game of {moves:,} moves is past the limit of {MAX_MOVES:,} to draw")
    last = None
    for number, replayed in enumerate(game._replayed()):
        scene = scene_of(replayed, seat)._replace(news=tuple(comment(game, seat, number)))
        if every_move or scene.news or scene[:-1] != last:
            yield scene
        last = scene[:-1]
