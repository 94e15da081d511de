"""A network for Piquet. With no trumps the suits are alike, so all four share their weights."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.agents.neural.networks import MASKED, NetworkSpec, constants, head, scale_for
from quatorze.envs.piquet.encoding import OBSERVATION
from quatorze.envs.piquet.state import ACTIONS, CARDS, DONE, HAND, TEN

_PLANES = OBSERVATION.start("my_blank") // CARDS
_VOIDS = np.r_[OBSERVATION["my_voids"], OBSERVATION["their_voids"]]
_NUMBERS = slice(_PLANES * CARDS, OBSERVATION.size)
_SETS = 3 * 5
_HUNDREDS, _UNITS = OBSERVATION.start("total_hundreds"), OBSERVATION.start("total_units")
_LEAD = np.zeros(OBSERVATION.size, np.float32)
_LEAD[[_HUNDREDS, _HUNDREDS + 1, _UNITS, _UNITS + 1]] = 100, -100, 1, -1


def potential(observations: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The lead in points, squashed to lie between -1 and 1."""
    totals = slice(_HUNDREDS, _UNITS + 2)
    return np.tanh(observations[:, totals] @ _LEAD[totals] / 30)


def essentials(observation: NDArray[np.uint8]) -> dict[str, object]:
    """The variant that this observation comes from."""
    own = sum(observation[OBSERVATION[name]].sum() for name in ("hand", "discards", "my_played"))
    if 0 < own < HAND + observation[OBSERVATION.start("my_exchanged")]:
        return {"variant": "mini"}
    return {"variant": "rubicon" if observation[OBSERVATION.start("rubicon")] else "classic"}


def _merged_planes() -> Tensor:
    """A matrix that merges the nine card planes into six, plus one of all cards accounted for."""
    planes = list(OBSERVATION)[:_PLANES]
    groups = (
        ("hand",),
        ("discards", "talon_seen"),
        ("my_played",),
        ("their_played",),
        ("led",),
        ("their_shown", "talon_taken"),
        ("hand", "discards", "talon_seen", "my_played", "their_played"),
    )
    return torch.tensor([[float(plane in group) for plane in planes] for group in groups])


class HandEncoder(nn.Module):
    """Encodes what a hand scores: an embedding of each suit's holding, and flags for its sets."""

    places: Tensor
    sizes: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        constants(self, places=2.0 ** torch.arange(9), sizes=torch.tensor([[1.0], [2.0], [3.0]]))
        self.holdings = nn.Embedding(512, width)
        nn.init.normal_(self.holdings.weight, std=0.02)

    def forward(self, hand: Tensor) -> tuple[Tensor, Tensor]:
        sets = (hand.sum(dim=1, keepdim=True)[:, :, TEN:] - self.sizes).clamp_(0, 1)
        return self.holdings((hand @ self.places).long()), sets.flatten(1)


class Actor(nn.Module):
    """Keeps a vector for each suit. Each layer sees that vector and the mean of all four.

    This makes it equivariant to the order of the suits: see Zaheer et al., "Deep Sets" (2017).
    """

    merge: Tensor
    scale: Tensor
    lead: Tensor
    above: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        scale = scale_for(OBSERVATION.high)
        scale[_VOIDS] = 0  # voids are inputs of their own suits
        constants(
            self,
            merge=_merged_planes(),
            scale=scale[_NUMBERS],
            lead=torch.tensor(_LEAD[_NUMBERS, None] / np.array([4, 12, 40], np.float32)),
            above=torch.ones(9, 9).tril(-1),
        )
        self.summary_size = width
        self.hand = HandEncoder(width)
        self.cards = nn.Linear(7 * 9 + 2, width)
        self.context = nn.Linear(len(self.scale) + 3 + _SETS, width, bias=False)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.shared = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.by_card = head(width, 2 * 9)
        self.by_word = head(width, ACTIONS - DONE)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        values = observations.float()
        planes = self.merge @ values[:, : _PLANES * CARDS].view(-1, _PLANES, CARDS)
        hand, *others, accounted = planes.view(-1, 7, 4, 9).unbind(1)
        winners = hand * ((1 - accounted) @ self.above == 0)
        voids = [values[:, OBSERVATION[name], None] for name in ("my_voids", "their_voids")]
        holdings, sets = self.hand(hand)
        numbers = values[:, _NUMBERS]
        overall = torch.cat([numbers * self.scale, (numbers @ self.lead).tanh_(), sets], dim=1)
        suits = self.cards(torch.cat([hand, *others, winners, *voids], dim=2))
        suits = suits.add_(holdings).add_(self.context(overall)[:, None]).relu_()
        for own, shared in zip(self.own, self.shared, strict=True):
            suits = suits + own(suits).add_(shared(suits.mean(dim=1))[:, None]).relu_()
        summary = suits.mean(dim=1)
        play, pick = self.by_card(suits).view(-1, 4, 2, 9).unbind(2)
        logits = torch.cat([play.flatten(1), pick.flatten(1), self.by_word(summary)], dim=1)
        return logits.masked_fill_(~masks, MASKED), summary


class PrivilegedEncoder(nn.Module):
    """Encodes for a critic the opponent's hand and the top of the talon, with the seat's hand."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary_size = width + 2 * _SETS
        self.hand = HandEncoder(width)
        self.cards = nn.Linear(3 * 9, width)

    def forward(self, observations: Tensor) -> Tensor:
        mine = observations[:, :CARDS].reshape(-1, 4, 9).float()
        theirs, _, talon = (
            observations[:, OBSERVATION.size :].reshape(-1, 3, 4, 9).float().unbind(1)
        )
        coming = (talon > 0) * (1 - talon / 10).clamp(min=0)
        holdings, sets = self.hand(theirs)
        suits = self.cards(torch.cat([mine, theirs, coming], dim=2)).add_(holdings).relu_()
        ranks = [cards.sum(dim=1)[:, TEN:] / 2 for cards in (mine, theirs, coming)]
        return torch.cat([suits.mean(dim=1), sets, *ranks], dim=1)


NETWORKS = NetworkSpec(Actor, PrivilegedEncoder, potential, essentials)
