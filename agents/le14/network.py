"""A network for Le 14. It scores each legal action from the hand that the action would leave."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.agents.networks import MASKED, constants, head, layers, scale_for
from quatorze.envs.le14 import state
from quatorze.envs.le14.combinations import HEAP, ONE, PAIR_HEAP, PAIR_SUM, PAIRS_IN
from quatorze.envs.le14.encoding import HIDDEN, OBSERVATION
from quatorze.envs.le14.rules import IN_PACKETS

_HAND, _TABLE = OBSERVATION["hand"], OBSERVATION["table"]
_TOP = slice(OBSERVATION.start("top_discards"), OBSERVATION.start("top_discards") + 13)
_HAND_FEATURES = 3 * 13 + 8 + 14 + 1


def _counts(heaps: NDArray[np.int64]) -> NDArray[np.float32]:
    return (heaps[:, None] >> np.arange(0, 52, 4) & 15).astype(np.float32)


def _changes() -> NDArray[np.float32]:
    """What each action does to the hand. A swap's first action stands for the whole swap."""
    change = np.zeros((state.ACTIONS, 13), np.float32)
    taken = _counts(PAIR_HEAP) - _counts(ONE[PAIR_SUM])
    change[: state.COMBINATIONS] = -_counts(HEAP)
    change[state.TAKE_PAIR : state.TAKE_PAIR + state.PAIRS] = taken
    change[state.GIVE_PAIR : state.GIVE_PAIR + state.PAIRS] = -taken
    change[state.DISCARD + 1 : state.DISCARD + 14] = -np.eye(13)
    return change


def potential(observations: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The share of its cards that the seat has shed."""
    packets = IN_PACKETS[observations[:, OBSERVATION.start("packets_left")]]
    held = observations[:, OBSERVATION.start("hand_sizes")].astype(np.float32) + packets
    return 1 - held / state.DEALT


def essentials(observation: NDArray[np.uint8]) -> dict[str, object]:
    """As `Rules.essentials`."""
    return {"num_players": int(observation[OBSERVATION.start("players")])}


def _hand_readings() -> tuple[Tensor, Tensor]:
    """Steps in each rank's count and in the hand's size, as clamp(hand @ weights - at, 0, 1)."""
    weights = torch.cat([*[torch.eye(13)] * 3, torch.ones(13, 8)], dim=1)
    return weights, torch.cat([torch.arange(3.0).repeat_interleave(13), torch.arange(1.0, 9)])


class Actor(nn.Module):
    changes: Tensor
    offers: Tensor
    scale: Tensor
    weights: Tensor
    at: Tensor
    ranks: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        pairs = PAIRS_IN[:, None] >> np.arange(state.PAIRS) & 1
        weights, at = _hand_readings()
        constants(
            self,
            changes=torch.tensor(_changes()),
            offers=torch.tensor(np.hstack([pairs, _counts(HEAP) > 0]), dtype=torch.float32),
            scale=scale_for(OBSERVATION.high),
            weights=weights,
            at=at,
            ranks=torch.arange(1.0, 14),
        )
        inputs = _HAND_FEATURES + state.PAIRS + 13 + OBSERVATION.size - state.COMBINATIONS
        self.summary_size = width
        self.position = layers(inputs, width, 1)
        self.asks = nn.Linear(width, width)
        self.hand_left = nn.Linear(_HAND_FEATURES, width, bias=False)
        self.action = nn.Embedding(state.ACTIONS, width)
        nn.init.normal_(self.action.weight, std=0.1)
        self.score = nn.Sequential(layers(width, width, depth), head(width, 1))

    def _read(self, hand: Tensor) -> Tensor:
        """Melds and swaps keep the sum modulo 14, so that names the card to go out with."""
        remainder = (hand @ self.ranks).long()[:, None] % 14
        flags = hand.new_zeros(len(hand), 14).scatter_(1, remainder, 1.0)
        held = hand.gather(1, (remainder - 1).clamp_(min=0)).clamp_(max=1) * (remainder > 0)
        return torch.cat([(hand @ self.weights - self.at).clamp_(0, 1), flags, held], dim=1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        values = observations.float()
        hand, scaled = values[:, _HAND], values * self.scale
        offered = (values[:, _TABLE] @ self.offers).clamp_(max=2)
        inputs = [self._read(hand), offered, scaled[:, : _TABLE.start], scaled[:, _TABLE.stop :]]
        summary = self.position(torch.cat(inputs, dim=1))

        rows, actions = masks.nonzero(as_tuple=True)  # a handful of the 395
        left = hand.index_select(0, rows) + self.changes.index_select(0, actions)
        left += values[:, _TOP].index_select(0, rows) * (actions == state.DRAW_DISCARD)[:, None]
        each = self.hand_left(self._read(left)).add_(self.action(actions))
        scores = self.score(each.add_(self.asks(summary).index_select(0, rows)).relu_())
        return scores.new_full(masks.shape, MASKED).index_put_(
            (rows, actions), scores[:, 0]
        ), summary


class Secrets(nn.Module):
    """The hidden cards, for a critic."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary_size = width
        self.cards = layers(HIDDEN.size, width, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.cards(observations[:, OBSERVATION.size :] / 2)
