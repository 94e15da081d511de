"""What an environment's `render()` gives."""

from typing import Any

from quatorze.envs.errors import one_of, whole_number
from quatorze.envs.game import Game

RENDER_MODES = ["ansi"]


class Screen:
    """Shows the table as `render_seat` sees it; by default as the agent does."""

    def __init__(self, render_mode: str | None, render_seat: Any, seats: int) -> None:
        self.mode = (
            None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)
        )
        if render_seat is not None:
            render_seat = whole_number("render_seat", render_seat, 0, seats - 1)
        self.seat: int | None = render_seat
        self.follows_play = self.mode == "human"  # it is drawn after each reset and step, unasked

    def show(self, game: Game, agents_seat: int) -> Any:
        return str(game.view(agents_seat if self.seat is None else self.seat))

    def close(self) -> None:
        pass
