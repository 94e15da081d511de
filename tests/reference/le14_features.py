"""The computed inputs of Le 14's network as matrix products, with no kernel or bit set."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.envs.le14 import state
from quatorze.envs.le14.combinations import (
    HEAP,
    MERGED,
    ONE,
    PAIR_HEAP,
    PAIR_SUM,
    PAIRS_IN,
    SPLIT,
    SUMS_IN,
)
from quatorze.envs.le14.encoding import OBSERVATION

OFFERS = state.PAIRS + 13  # the pairs and the ranks that a table holds
_HAND, _TABLE, _PAIR = OBSERVATION["hand"], OBSERVATION["table"], OBSERVATION["pair"]
_TOP = slice(OBSERVATION.start("top_discards"), OBSERVATION.start("top_discards") + 13)
_PHASE = OBSERVATION.start("phase")
_STEPS = 3  # copies of a rank that the network tells apart


def constants(module, **tensors):
    vars(module).update(tensors)


def _counts(heaps: NDArray[np.int64]) -> NDArray[np.float32]:
    return (heaps[:, None] >> np.arange(0, 52, 4) & 15).astype(np.float32)


def _changes() -> NDArray[np.float32]:
    """Each action's change to the hand. A swap's first action counts as the whole swap."""
    change = np.zeros((state.ACTIONS, 13), np.float32)
    taken = _counts(PAIR_HEAP) - _counts(ONE[PAIR_SUM])
    change[: state.COMBINATIONS] = -_counts(HEAP)
    change[state.TAKE_PAIR : state.TAKE_PAIR + state.PAIRS] = taken
    change[state.GIVE_PAIR : state.GIVE_PAIR + state.PAIRS] = -taken
    change[state.DISCARD + 1 : state.DISCARD + 14] = -np.eye(13)
    return change


def _flags(words: NDArray[np.int64]) -> NDArray[np.int64]:
    return words[:, None] >> np.arange(state.PAIRS) & 1


class Afterstates(nn.Module):
    """The hand and the table's offers: first as they are, then after each legal action."""

    changes: Tensor
    offers: Tensor
    gains: Tensor
    pairs: Tensor
    pair_sum: Tensor
    becomes: Tensor

    def __init__(self) -> None:
        super().__init__()
        pairs, sums = _flags(PAIRS_IN), _flags(SUMS_IN)
        gains = pairs[MERGED] * pairs[..., None] | pairs[SPLIT] * sums[..., None]
        constants(
            self,
            changes=torch.tensor(_changes()),
            offers=torch.tensor(np.hstack([pairs, _counts(HEAP) > 0]), dtype=torch.float32),
            # For each combination and pair traded: the pairs that the result holds
            gains=torch.tensor(gains, dtype=torch.float32).flatten(1),
            pairs=torch.tensor(_counts(PAIR_HEAP)),
            pair_sum=torch.tensor(PAIR_SUM.astype(np.int64) + state.PAIRS - 1),
            becomes=torch.tensor(np.stack([MERGED, SPLIT]).astype(np.int64)),
        )

    def forward(self, values: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, ...]:
        """Returns the hands, the offers, and the pairs that one more trade could offer."""
        hand, table, phase = values[:, _HAND], values[:, _TABLE], values[:, _PHASE:]
        offered = table @ self.offers
        tables, laid = table.nonzero(as_tuple=True)
        starts = torch.searchsorted(tables, torch.arange(len(table), device=table.device))
        gains = nn.functional.embedding_bag(laid, self.gains, starts, mode="sum")
        gains = gains.view(-1, state.PAIRS, state.PAIRS)
        trades = offered[:, : state.PAIRS] * offered[:, self.pair_sum]
        tradable = (trades[:, :, None] * gains).sum(dim=1).clamp_(max=1)

        # A pick completes the swap under way, so that swap's change to the hand applies.
        pair = (2 * values[:, _PAIR] @ self.pairs.T - self.pairs.square().sum(dim=1)).argmax(dim=1)
        taken = (phase[:, state.TAKING] - phase[:, state.GIVING])[:, None]
        left = (hand + taken * self.changes[state.TAKE_PAIR + pair])[rows] + self.changes[actions]
        left += values[:, _TOP][rows] * (actions == state.DRAW_DISCARD)[:, None]

        picks = (actions >= state.PICK) & (actions < state.DRAW_DISCARD)
        splitting = (phase[:, state.GIVING] + phase[:, state.TRADING_TO]).long()
        old = (actions - state.PICK) * picks
        new = self.becomes[splitting[rows], old, pair[rows]] * picks
        after = offered[rows] - self.offers[old] + self.offers[new]
        traded = gains[rows, (actions - state.TRADE).clamp(min=0)]
        after[:, : state.PAIRS] += traded * (actions >= state.TRADE)[:, None]
        offers = torch.cat([offered, after]).clamp_(0, 1)
        return torch.cat([hand, left]), offers, torch.cat([tradable, tradable[rows]])


def _steps(heaps: NDArray[np.int64]) -> Tensor:
    """A column for each heap: the thermometer code that a hand must cover to hold it."""
    counts = _counts(heaps)
    return torch.tensor(np.hstack([counts > step for step in range(_STEPS)]).T, dtype=torch.float32)


class HandFeatures(nn.Module):
    """Features of a hand, given what the table offers.

    Melds and swaps keep a hand's sum modulo 14, which is therefore the rank of its final discard.
    The features say which ranks the hand holds, and which it could get by swaps or after a trade.
    """

    SIZE = _STEPS * 13 + 8 + 4 + 14 + 6 * 13 + 7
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
            # Thermometer codes of each rank's count, the number of cards and their sum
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

    def forward(self, hand: Tensor, offered: Tensor, tradable: Tensor) -> Tensor:
        pairs, singles = offered[:, : state.PAIRS], offered[:, state.PAIRS :]
        steps = (hand @ self.weights).sub_(self.at).clamp_(0, 1)
        held = steps[:, :13]
        groups = torch.addmm(self.sizes, steps[:, : _STEPS * 13], self.groups).relu_()
        melded = (groups[:, state.PAIRS :] @ self.in_meld).clamp_(max=1)
        by_giving = (groups[:, : state.PAIRS] @ self.pair_sum).mul_(singles).clamp_(max=1)
        takes = held @ self.pair_sum.T
        by_taking = (takes * pairs @ self.in_pair).clamp_(max=1)
        by_trading = (takes.mul_(tradable) @ self.in_pair).clamp_(max=1)
        near = (by_giving + by_taking).clamp_(max=1)
        then_taking = ((near @ self.pair_sum.T).mul_(pairs) @ self.in_pair).clamp_(max=1)
        paired = ((near + held).clamp_(max=1) @ self.in_pair.T).sub_(1).relu_()
        then_giving = (paired @ self.pair_sum).mul_(singles).clamp_(max=1)
        planes = [held, melded, by_giving, by_taking, by_trading, then_giving, then_taking]
        by_rank = torch.stack(planes, dim=1)
        last = (hand @ self.ranks).long()[:, None] % 14
        flags = hand.new_zeros(len(hand), 14).scatter_(1, last, 1.0)
        of_last = (by_rank * flags[:, None, 1:]).sum(dim=2)
        return torch.cat([steps, flags, by_rank[:, 1:].flatten(1), of_last], dim=1)
