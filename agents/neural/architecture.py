"""What a policy's network is, apart from its weights. Torch is loaded only to build one."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.neural.forward import Forward, Weights, input_high, of_game
from quatorze.agents.user_code import UserCode
from quatorze.envs.core.events import check_history
from quatorze.envs.core.spec import GameSpec
from quatorze.support.errors import InputError, one_of, unknown, whole_number

CARDS, MLP, HISTORY, GRU, OUTS = KINDS = ("cards", "mlp", "history", "gru", "outs")
_OWN = CARDS, OUTS  # These are made for a game, which also has them in kernels.


@dataclass(frozen=True)
class Architecture:
    """A network's kind, size and inputs.

    Attributes:
        kind: One of KINDS, or the name of a user's class.
        width, depth: The size of a built-in network.
        options: The keywords of a user's class.
        history: The number of events at the end of each observation.
        hide: The fields that are set to 0 before the network reads them.
        code: The user's class.
        skip_forced: A memory is stepped only where the seat has a choice.
    """

    kind: str
    width: int
    depth: int
    options: Mapping[str, Any] = field(default_factory=dict)
    history: int = 0
    hide: tuple[str, ...] = ()
    code: UserCode | None = None
    skip_forced: bool = True

    def __post_init__(self) -> None:
        whole_number("width", self.width, 1, 4096)
        whole_number("depth", self.depth, 1, 32)
        check_history(self.history)
        if not self.code:
            one_of("network", self.kind, KINDS)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Architecture":
        code = UserCode(**stored["code"]) if stored.get("code") else None
        return cls(**{**stored, "hide": tuple(stored.get("hide", ())), "code": code})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"code": self.code and self.code.to_dict()}

    def settings(self) -> dict[str, Any]:
        """The training settings that ask for this network."""
        sizes = {"width": self.width, "depth": self.depth}
        inputs = {"history": self.history, "hide": list(self.hide)}
        return {"network": self.kind, "network_options": dict(self.options)} | sizes | inputs

    def actor(self, game: GameSpec) -> Any:
        """A new torch module. For a user's class, this runs the user's code."""
        from quatorze.agents.neural import actors

        spec = game.with_history(self.history)
        if self.code:
            return actors.UsersActor(self.kind, self._users_class(), spec, self.options)
        if self.kind == MLP:
            return actors.PlainActor(spec, self.width, self.depth)
        own = importlib.import_module(of_game(game).modules).Actor
        if self.kind in (HISTORY, GRU):
            around = actors.HistoryActor if self.kind == HISTORY else actors.GruActor
            return around(spec, own(self.width, self.depth))
        return own(self.width, self.depth, **_keywords(game, self.kind))

    @property
    def has_kernels(self) -> bool:
        return self.kind in _OWN

    def compiled(self, game: GameSpec, weights: Weights) -> Forward:
        return of_game(game).compiled(weights, self.width, self.depth, **_keywords(game, self.kind))

    def _users_class(self) -> Any:
        assert self.code
        # It runs as it is stored, so a network that needs other files fails before it trains.
        return replace(self.code, path="").load()

    def is_recurrent(self) -> bool:
        """For a user's class, this runs the user's code."""
        return hasattr(self._users_class(), "initial_memory") if self.code else self.kind == GRU

    def critic(self, game: GameSpec, actor: Any, sees_hidden: bool) -> Any:
        from quatorze.agents.neural import actors, layers

        if self.code:
            return actors.UsersCritic(actor, sees_hidden)
        encoder = None
        if sees_hidden and self.kind == MLP:
            encoder = layers.Mlp(input_high(game.with_history(self.history), True), self.width, 1)
        elif sees_hidden:
            modules = importlib.import_module(of_game(game).modules)
            encoder = modules.PrivilegedEncoder(max(1, self.width // 2))
        return actors.Critic(game, actor.summary_size, encoder)


def _keywords(game: GameSpec, kind: str) -> Mapping[str, Any]:
    kinds = {CARDS: {}, **of_game(game).variants}
    if kind not in kinds:
        raise InputError(f"{game.name} has no network {kind}")
    return kinds[kind]


def check_inputs(game: GameSpec, kind: str, history: int, options: Mapping[str, Any]) -> None:
    """Refuse a built-in network that the game lacks, and settings that one would ignore."""
    if kind in _OWN:
        _keywords(game, kind)
    if kind in _OWN and history:
        raise InputError(f"the network {kind} reads no history: give network={HISTORY} too")
    if kind == HISTORY and not history:
        raise InputError(f"the network {HISTORY} needs a history, such as history=64")
    if kind in KINDS and options:
        raise InputError(f"the network {kind} takes width and depth, and no network_options")


def kept_inputs(game: GameSpec, history: int, hide: Sequence[str]) -> NDArray[np.uint8] | None:
    """The factors that blank these fields of an observation, if there are any."""
    layout = game.with_history(history).observation
    factors = np.ones(layout.size, np.uint8)
    for name in hide:
        if name not in layout:
            raise unknown("field to hide", name, layout)
        factors[layout[name]] = 0
    return factors if hide else None
