"""What Piquet provides for networks."""

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.neural.networks.spec import NetworkSpec
from quatorze.agents.piquet.network.features import HUNDREDS, UNITS
from quatorze.agents.piquet.network.forward import Forward
from quatorze.envs.piquet.encoding import OBSERVATION
from quatorze.envs.piquet.state import HAND


def potential(observations: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The lead in points, squashed to lie between -1 and 1."""
    totals = observations[:, HUNDREDS : HUNDREDS + 2] * np.float32(100)
    totals += observations[:, UNITS : UNITS + 2]
    return np.tanh((totals[:, 0] - totals[:, 1]) / 30)


def essentials(observation: NDArray[np.uint8]) -> dict[str, object]:
    """The variant that this observation comes from."""
    own = sum(observation[OBSERVATION[name]].sum() for name in ("hand", "discards", "my_played"))
    if 0 < own < HAND + observation[OBSERVATION.start("my_exchanged")]:
        return {"variant": "mini"}
    return {"variant": "rubicon" if observation[OBSERVATION.start("rubicon")] else "classic"}


NETWORKS = NetworkSpec(f"{__package__}.modules", Forward, potential, essentials)
