"""Piquet under the names that the shared loops use."""

from quatorze.envs.piquet.encoding import observe, reveal, write_mask
from quatorze.envs.piquet.knowledge import forget
from quatorze.envs.piquet.rules import apply, deal, margin, score, start
from quatorze.envs.piquet.sampling import redeal
from quatorze.envs.piquet.state import ACTIONS, STATE

MARGIN_UNIT = 100.0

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
