"""What Le 14 provides for networks."""

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.le14.network.forward import Forward
from quatorze.agents.neural.networks.spec import NetworkSpec
from quatorze.envs.le14.encoding import OBSERVATION


def potential(observations: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The share of its packets that the seat has emptied. A meld alone is no progress."""
    return np.divide(3 - observations[:, OBSERVATION.start("packets_left")], 4, dtype=np.float32)


def essentials(observation: NDArray[np.uint8]) -> dict[str, object]:
    """The number of players in the game that this observation comes from."""
    return {"num_players": int(observation[OBSERVATION.start("players")])}


NETWORKS = NetworkSpec(f"{__package__}.modules", Forward, potential, essentials)
