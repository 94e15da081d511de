"""Imported by the server that forks agents' processes, so that each starts with Numba ready."""

from importlib import import_module

from quatorze.envs.chance import shuffle
from quatorze.envs.games import GAMES, definition

import_module("quatorze.benchmarks.players")
for game in GAMES:
    definition(game)
_ = shuffle.native
