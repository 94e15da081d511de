"""An agent with a deliberate weakness, for `quatorze exploit` to find.

    quatorze exploit piquet examples/flawed_agent.py:Timid

It exchanges as `pretrained` does, but then always plays its lowest card.
"""

import numpy as np
from numpy.typing import NDArray

import quatorze

PIQUET = quatorze.definition("piquet")
LOW_TO_HIGH = np.array(
    [PIQUET.to_actions(f"play {rank}{suit}")[0] for rank in "6789TJQKA" for suit in "CDHS"]
)


class Timid:
    def __init__(self) -> None:
        self.sound = quatorze.make_agent("pretrained")

    def act(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        playable = masks[:, LOW_TO_HIGH]
        lowest = LOW_TO_HIGH[playable.argmax(axis=1)]
        return np.where(playable.any(axis=1), lowest, self.sound.act(observations, masks))
