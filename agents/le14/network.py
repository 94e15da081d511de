"""A network for Le 14. It scores each legal action from the hand that the action would leave."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.agents.networks import MASKED, constants, head, layers, scale_for
from quatorze.envs.le14 import state
from quatorze.envs.le14.combinations import HEAP, ONE, PAIR_HEAP, PAIR_SUM, PAIRS_IN
from quatorze.envs.le14.encoding import HIDDEN, OBSERVATION

_HAND, _TABLE = OBSERVATION["hand"], OBSERVATION["table"]
_TOP = slice(OBSERVATION.start("top_discards"), OBSERVATION.start("top_discards") + 13)
_STEPS = 3  # copies of a rank that the network tells apart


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
    """The share of its packets that the seat has emptied. A meld alone is no progress."""
    return np.divide(3 - observations[:, OBSERVATION.start("packets_left")], 4, dtype=np.float32)


def essentials(observation: NDArray[np.uint8]) -> dict[str, object]:
    """As `Rules.essentials`."""
    return {"num_players": int(observation[OBSERVATION.start("players")])}


def _steps(heaps: NDArray[np.int64]) -> Tensor:
    """A column for each heap, flagging the steps that a hand must reach to hold it."""
    counts = _counts(heaps)
    return torch.tensor(np.hstack([counts > step for step in range(_STEPS)]).T, dtype=torch.float32)


class Reading(nn.Module):
    """Fixed features of a hand beside what the table offers.

    Melds and swaps keep a hand's sum modulo 14, so that names the one card with which it can go
    out. What matters is then which ranks it holds, or could have by a swap or two.
    """

    SIZE = _STEPS * 13 + 8 + 4 + 14 + 5 * 13 + 6
    weights: Tensor
    at: Tensor
    ranks: Tensor
    groups: Tensor
    sizes: Tensor
    in_meld: Tensor
    in_pair: Tensor
    pair_sum: Tensor

    def __init__(self) -> None:
        super().__init__()
        ranks = torch.arange(1.0, 14)
        melds = HEAP[_counts(HEAP).max(axis=1) <= _STEPS]
        melds = melds[_counts(melds).sum(axis=1) <= 4]
        groups = _steps(np.concatenate([PAIR_HEAP, melds]))
        constants(
            self,
            # Steps in each rank's count, in the number of cards and in their sum
            weights=torch.cat(
                [*[torch.eye(13)] * _STEPS, torch.ones(13, 8), ranks[:, None].expand(13, 4)], dim=1
            ),
            at=torch.cat(
                [torch.arange(float(_STEPS)).repeat_interleave(13), ranks[:8], 14 * ranks[:4] - 1]
            ),
            ranks=ranks,
            groups=groups,
            sizes=1 - groups.sum(dim=0),
            in_meld=torch.tensor(_counts(melds)).clamp(max=1),
            in_pair=torch.tensor(_counts(PAIR_HEAP)).clamp(max=1),
            pair_sum=torch.tensor(_counts(ONE[PAIR_SUM])),
        )

    def forward(self, hand: Tensor, offered: Tensor) -> Tensor:
        pairs, singles = offered[:, : state.PAIRS], offered[:, state.PAIRS :]
        steps = (hand @ self.weights).sub_(self.at).clamp_(0, 1)
        held = steps[:, :13]
        groups = torch.addmm(self.sizes, steps[:, : _STEPS * 13], self.groups).relu_()
        melded = (groups[:, state.PAIRS :] @ self.in_meld).clamp_(max=1)
        by_giving = (groups[:, : state.PAIRS] @ self.pair_sum).mul_(singles).clamp_(max=1)
        by_taking = ((held @ self.pair_sum.T).mul_(pairs) @ self.in_pair).clamp_(max=1)
        near = (by_giving + by_taking).clamp_(max=1)
        then_taking = ((near @ self.pair_sum.T).mul_(pairs) @ self.in_pair).clamp_(max=1)
        paired = ((near + held).clamp_(max=1) @ self.in_pair.T).sub_(1).relu_()
        then_giving = (paired @ self.pair_sum).mul_(singles).clamp_(max=1)
        by_rank = torch.stack([held, melded, by_giving, by_taking, then_giving, then_taking], dim=1)
        last = (hand @ self.ranks).long()[:, None] % 14
        flags = hand.new_zeros(len(hand), 14).scatter_(1, last, 1.0)
        of_last = (by_rank * flags[:, None, 1:]).sum(dim=2)
        return torch.cat([steps, flags, by_rank[:, 1:].flatten(1), of_last], dim=1)


class Actor(nn.Module):
    changes: Tensor
    offers: Tensor
    scale: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        pairs = PAIRS_IN[:, None] >> np.arange(state.PAIRS) & 1
        constants(
            self,
            changes=torch.tensor(_changes()),
            offers=torch.tensor(np.hstack([pairs, _counts(HEAP) > 0]), dtype=torch.float32),
            scale=scale_for(OBSERVATION.high),
        )
        inputs = Reading.SIZE + state.PAIRS + 13 + OBSERVATION.size - state.COMBINATIONS
        self.summary_size = width
        self.read = Reading()
        self.position = layers(inputs, width, 1)
        self.asks = nn.Linear(width, width)
        self.hand_left = nn.Linear(Reading.SIZE, width, bias=False)
        self.action = nn.Embedding(state.ACTIONS, width)
        nn.init.normal_(self.action.weight, std=0.1)
        self.score = nn.Sequential(layers(width, width, depth), head(width, 1))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        values = observations.float()
        hand, scaled = values[:, _HAND], values * self.scale
        offered = (values[:, _TABLE] @ self.offers).clamp_(max=1)
        rows, actions = masks.nonzero(as_tuple=True)  # a handful of the 395
        left = hand.index_select(0, rows) + self.changes.index_select(0, actions)
        left += values[:, _TOP].index_select(0, rows) * (actions == state.DRAW_DISCARD)[:, None]
        read = self.read(
            torch.cat([hand, left]), torch.cat([offered, offered.index_select(0, rows)])
        )
        now, after = read.split([len(hand), len(left)])

        inputs = [now, offered, scaled[:, : _TABLE.start], scaled[:, _TABLE.stop :]]
        summary = self.position(torch.cat(inputs, dim=1))
        each = self.hand_left(after).add_(self.action(actions))
        scores = self.score(each.add_(self.asks(summary).index_select(0, rows)).relu_())
        logits = scores.new_full(masks.shape, MASKED).index_put_((rows, actions), scores[:, 0])
        return logits, summary


class Secrets(nn.Module):
    """The hidden cards, for a critic."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary_size = width
        self.cards = layers(HIDDEN.size, width, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.cards(observations[:, OBSERVATION.size :] / 2)
