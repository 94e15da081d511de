"""A network for Le 14. It scores each legal action from the hand and table that it would leave."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.agents.le14.network_features import OFFERS, Afterstates, HandFeatures
from quatorze.agents.neural.networks import MASKED, NetworkSpec, constants, head, layers, scale_for
from quatorze.envs.le14.encoding import HIDDEN, OBSERVATION
from quatorze.envs.le14.state import ACTIONS, COMBINATIONS

_TABLE = OBSERVATION["table"]


def potential(observations: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The share of its packets that the seat has emptied. A meld alone is no progress."""
    return np.divide(3 - observations[:, OBSERVATION.start("packets_left")], 4, dtype=np.float32)


def essentials(observation: NDArray[np.uint8]) -> dict[str, object]:
    """The number of players in the game that this observation comes from."""
    return {"num_players": int(observation[OBSERVATION.start("players")])}


class Actor(nn.Module):
    scale: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        constants(self, scale=scale_for(OBSERVATION.high))
        self.summary_size = width
        self.afterstates, self.features = Afterstates(), HandFeatures()
        self.position = layers(
            HandFeatures.SIZE + OFFERS + OBSERVATION.size - COMBINATIONS, width, 1
        )
        self.asks = nn.Linear(width, width)
        self.hand_left = nn.Linear(HandFeatures.SIZE, width, bias=False)
        self.action = nn.Embedding(ACTIONS, width)
        nn.init.normal_(self.action.weight, std=0.1)
        self.score = nn.Sequential(layers(width, width, depth), head(width, 1))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        values = observations.float()
        rows, actions = masks.nonzero(as_tuple=True)  # only a few actions are legal
        hands, offers, tradable = self.afterstates(values, rows, actions)
        now, after = self.features(hands, offers, tradable).split([len(values), len(rows)])

        scaled = values * self.scale
        inputs = [now, offers[: len(values)], scaled[:, : _TABLE.start], scaled[:, _TABLE.stop :]]
        summary = self.position(torch.cat(inputs, dim=1))
        each = self.hand_left(after).add_(self.action(actions))
        scores = self.score(each.add_(self.asks(summary).index_select(0, rows)).relu_())
        logits = scores.new_full(masks.shape, MASKED).index_put_((rows, actions), scores[:, 0])
        return logits, summary


class PrivilegedEncoder(nn.Module):
    """Encodes the hidden cards for a critic."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary_size = width
        self.cards = layers(HIDDEN.size, width, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.cards(observations[:, OBSERVATION.size :] / 2)


NETWORKS = NetworkSpec(Actor, PrivilegedEncoder, potential, essentials)
