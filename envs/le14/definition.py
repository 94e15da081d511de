"""Le 14, as the shared code sees it."""

from quatorze.envs.definition import Definition
from quatorze.envs.le14 import kernels, notation, referee
from quatorze.envs.le14.encoding import HIDDEN, OBSERVATION
from quatorze.envs.le14.options import Le14Rules
from quatorze.envs.le14.view import Le14View

DEFINITION = Definition(
    "le14", "Le 14", Le14Rules, kernels, notation, referee, Le14View, OBSERVATION, HIDDEN
)
