"""Piquet and Le 14 as environments for reinforcement learning.

Each public name is imported when it is first used, so that `import quatorze` loads neither Numba
nor torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from quatorze.registration import register_on_import

if TYPE_CHECKING:
    from quatorze.agents.builtin import parameters_of
    from quatorze.agents.protocol import Agent, BatchAgent
    from quatorze.comparing import match, open_results, tournament
    from quatorze.datasets import read_dataset, write_dataset
    from quatorze.envs.errors import IllegalMove, InputError
    from quatorze.envs.game import Game, new_game
    from quatorze.envs.games import GAMES, definition
    from quatorze.envs.records import from_record, read_records
    from quatorze.envs.view import View
    from quatorze.factories import make_batch, make_vec_env
    from quatorze.learning import exploit, train, train_seeds
    from quatorze.names import make_agent

__version__ = "0.1.0"
__all__ = [
    "GAMES",
    "Agent",
    "BatchAgent",
    "Game",
    "IllegalMove",
    "InputError",
    "View",
    "definition",
    "exploit",
    "from_record",
    "make_agent",
    "make_batch",
    "make_vec_env",
    "match",
    "new_game",
    "open_results",
    "parameters_of",
    "read_dataset",
    "read_records",
    "tournament",
    "train",
    "train_seeds",
    "write_dataset",
]

_HOMES = {
    "agents.builtin": ("parameters_of",),
    "agents.protocol": ("Agent", "BatchAgent"),
    "comparing": ("match", "open_results", "tournament"),
    "datasets": ("read_dataset", "write_dataset"),
    "envs.errors": ("IllegalMove", "InputError"),
    "envs.game": ("Game", "new_game"),
    "envs.games": ("GAMES", "definition"),
    "envs.records": ("from_record", "read_records"),
    "envs.view": ("View",),
    "factories": ("make_batch", "make_vec_env"),
    "learning": ("exploit", "train", "train_seeds"),
    "names": ("make_agent",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"quatorze.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'quatorze' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register_on_import()
