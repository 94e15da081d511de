"""What a player knows at a node, as OpenSpiel's strings and tensors."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.envs.adapters.openspiel.node import Node
from quatorze.envs.core.history import EVENT, EVENT_BYTES
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import MAX_SEATS


class Observer:
    """The position as the environments encode it, or as a table in text."""

    def __init__(self, spec: GameSpec, history: int = 0) -> None:
        self._spec, size = spec, spec.observation.size
        self.tensor = np.zeros(size + 8 * EVENT_BYTES * history, np.float32)
        self.dict: dict[str, NDArray[np.float32]] = {"observation": self.tensor[:size]}
        if history:
            self.dict["history"] = self.tensor[size:].reshape(history, -1)

    def set_from(self, state: Any, player: int) -> None:
        node, seat = state.node, state.seat_of(player)
        self.dict["observation"][:] = self._spec.look(node.states, seat)[0] if node.steps else 0

    def string_from(self, state: Any, player: int) -> str:
        node, seat = state.node, state.seat_of(player)
        table = str(node.view(seat)) if node.steps else "the cards are being dealt"
        return "\n".join([table, *_move_lines(node, seat)])


class RecallingObserver(Observer):
    """The information state. Its tensor is scaled to lie in [0, 1], and has the events as bits."""

    def set_from(self, state: Any, player: int) -> None:
        super().set_from(state, player)
        self.dict["observation"] /= self._spec.observation.high
        if (rows := self.dict.get("history")) is not None:
            events = _events(state, player)[::-1][: len(rows)].copy()
            rows[: len(events)] = np.unpackbits(events[:, None].view(np.uint8), axis=1)
            rows[len(events) :] = 0

    def string_from(self, state: Any, player: int) -> str:
        node, seat, spec = state.node, state.seat_of(player), self._spec
        lines = [f"{spec.title}, as player {player}"]
        if position := node.joined(seat):  # its events may leave out even its own cards
            lines.append(f"joined at: {position.hex()}")
        lines += [_line(spec, event) for event in _events(state, player).tolist()]
        lines += [
            f"after event {order.events}: {_names(spec, order.actions)}"
            for order in node.orders
            if order.seat == seat
        ]
        return "\n".join(lines + _move_lines(node, seat))


def _events(state: Any, player: int) -> NDArray[np.uint16]:
    """The player's events, oldest first."""
    seat = state.seat_of(player)
    events = np.frombuffer(state.node.events[seat], EVENT)
    if seat == player:
        return events
    deals = (events & 0xFF) // MAX_SEATS == state.node.spec.events.number("deal")
    return np.where(deals, events & 0xFF | player << 8, events)  # a deal names the observer


@cache
def _line(spec: GameSpec, event: int) -> str:
    return spec.events.text(event & 0xFF, event >> 8)


def _names(spec: GameSpec, actions: tuple[int, ...]) -> str:
    return ", ".join(spec.notation.ACTION_NAMES[action] for action in actions)


def _move_lines(node: Node, seat: int) -> list[str]:
    """The seat's own half-built move, and its actions: in Rubicon these can tell it something."""
    lines = []
    if node.move and node.mover == seat:
        lines.append(f"so far: {_names(node.spec, node.move)}")
    if node.to_move == seat:
        lines.append(f"legal actions: {' '.join(map(str, node.actions()))}")
    return lines
