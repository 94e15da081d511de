"""Le 14 under the names that the shared loops use."""

from quatorze.envs.le14.encoding import observe, reveal, write_mask
from quatorze.envs.le14.knowledge import forget
from quatorze.envs.le14.rules import apply, deal, margin, score, start
from quatorze.envs.le14.sampling import redeal
from quatorze.envs.le14.state import ACTIONS, STATE

MARGIN_UNIT = 14.0

__all__ = [
    "ACTIONS",
    "MARGIN_UNIT",
    "STATE",
    "apply",
    "deal",
    "forget",
    "margin",
    "observe",
    "redeal",
    "reveal",
    "score",
    "start",
    "write_mask",
]
