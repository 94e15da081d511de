"""An agent with a deliberate weakness, for `quatorze exploit` to find.

    quatorze exploit piquet examples/flawed_agent.py:SpadeShy

It plays as `pretrained` does, but never takes a trick that is led in spades if it can help it.
`greedy` treats all suits alike, and so gains little from that; a trained response can do better.
"""

import numpy as np
from numpy.typing import NDArray

import quatorze

PIQUET = quatorze.definition("piquet")
SPADES = np.array([PIQUET.to_actions(f"play {rank}S")[0] for rank in "6789TJQKA"])


class SpadeShy:
    def __init__(self) -> None:
        self.sound = quatorze.make_agent("pretrained")

    def act(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        spade_led = PIQUET.observation.read(observations)["led"][:, 3].any(axis=1)
        lowest = SPADES[masks[:, SPADES].argmax(axis=1)]
        ducks = spade_led & masks[:, SPADES].any(axis=1)
        return np.where(ducks, lowest, self.sound.act(observations, masks))
