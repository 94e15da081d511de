"""Piquet, as the shared code sees it."""

from quatorze.envs.definition import Definition
from quatorze.envs.piquet import kernels, notation, referee
from quatorze.envs.piquet.encoding import HIDDEN, OBSERVATION
from quatorze.envs.piquet.options import PiquetRules
from quatorze.envs.piquet.view import PiquetView

DEFINITION = Definition(
    "piquet", "Piquet", PiquetRules, kernels, notation, referee, PiquetView, OBSERVATION, HIDDEN
)
