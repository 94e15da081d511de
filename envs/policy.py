"""What the compiled loops need of a player: a policy kernel, and a mind for it to think in."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from quatorze.envs.arrays import Of, Record, Records
from quatorze.envs.compiler import Kernel, inline_kernel
from quatorze.envs.primitives import below, mix

MIND = np.dtype(
    [
        ("policy", "i8"),  # the kernel's address; 0 for a player that Python must ask
        ("skips_forced", "i8"),  # such a player is not asked when only one action is legal
        ("luck", "i8"),  # the key of the player's own randomness, unrelated to the cards'
        ("rolls", "i8"),
        ("planned_for", "i8"),  # a policy may keep a plan, with a hash of the position it suits
        ("plan_at", "i8"),
        ("parameters", "f8", (32,)),
        ("plan", "i2", (96,)),
    ],
    align=True,
)
Mind = Annotated[Record, Of(MIND)]
Minds = Annotated[Records, Of(MIND, 1)]
MindRows = Annotated[Records, Of(MIND, 2)]


@dataclass(frozen=True)
class Policy:
    """`kernel(state, mind)` returns a legal action, and reads only what the seat to move knows."""

    kernel: Kernel[[Record, Record], int]
    parameters: tuple[float, ...] = ()
    slow: bool = False  # it searches, so give it few games at a time

    def mind(self) -> Record:
        mind = np.zeros(1, MIND)[0]
        mind["policy"] = self.kernel.address
        mind["parameters"][: len(self.parameters)] = self.parameters
        return mind


@inline_kernel
def random_word(mind: Mind) -> int:
    mind["rolls"] += 1
    return mix(mind["luck"], mind["rolls"])


@inline_kernel
def roll(mind: Mind, sides: int) -> int:
    return below(random_word(mind), sides)


@inline_kernel
def refresh(mind: Mind, luck: int) -> None:
    """Start the mind afresh for a new game."""
    mind["luck"] = luck
    mind["rolls"] = mind["planned_for"] = 0
