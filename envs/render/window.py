"""What an environment's `render()` gives. Pillow and pygame are loaded only to draw."""

import os
from typing import Any, ClassVar
from weakref import WeakSet

import numpy as np

from quatorze.envs.core.game import Game
from quatorze.envs.io.errors import InputError, one_of
from quatorze.envs.render.replay import check_seat, scene_of

RENDER_MODES = ["ansi", "rgb_array", "human"]
SECONDS_PER_FRAME = 1.0  # as the environments' `render_fps` says


class Renderer:
    """Renders a game as `render_seat` sees it, or by default as the agent does."""

    def __init__(self, render_mode: str | None, render_seat: Any, seats: int) -> None:
        self.mode = (
            None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)
        )
        self._follows_agent = render_seat is None
        self._seat = None if render_seat is None else check_seat("render_seat", render_seat, seats)
        self.automatic = self.mode == "human"  # render after every reset and step
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_window": None}  # a copy opens its own

    def show(self, game: Game, agent_seat: int) -> Any:
        scene = scene_of(game, agent_seat if self._follows_agent else self._seat)
        if self.mode == "ansi":
            return str(scene)
        from quatorze.envs.render.image import draw_scene

        if self.mode == "rgb_array":
            return np.array(draw_scene(scene))
        self._window = self._window or Window(game.definition.title)
        self._window.show(draw_scene(scene))
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None


class Window:
    """One environment's window. If the user closes it, play goes on unseen."""

    _open: ClassVar[WeakSet["Window"]] = WeakSet()

    def __init__(self, title: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would not end the program
        import pygame

        from quatorze.envs.render.image import SIZE

        try:
            pygame.display.init()
            self._window: Any = pygame.Window(title, SIZE)
        except pygame.error as error:
            why = f'render_mode="human" cannot open a window ({error}); "rgb_array" needs none'
            raise InputError(why) from None
        self._shown = b""
        Window._open.add(self)

    def show(self, image: Any) -> None:
        import pygame

        # An unfinished move leaves the image as it was, so there is nothing to pause for.
        if not self._window or (pixels := image.tobytes()) == self._shown:
            return
        self._shown = pixels
        self._window.get_surface().blit(pygame.image.frombytes(pixels, image.size, "RGB"))
        self._window.flip()
        visible = pygame.display.get_driver() not in ("dummy", "offscreen")
        for _ in range(round(SECONDS_PER_FRAME * 50) if visible else 1):
            for event in pygame.event.get():
                if event.type == pygame.WINDOWCLOSE:
                    for window in Window._open:  # they share one queue of events
                        if window._window is event.window:
                            window.close()
            pygame.time.wait(20 * visible)

    def close(self) -> None:
        if self._window:
            self._window.destroy()
            self._window = None
