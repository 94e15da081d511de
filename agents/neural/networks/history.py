"""The built-in network that reads `history`, for any game."""

from typing import Any

import torch
from torch import Tensor, nn

from quatorze.agents.neural.networks.layers import Embedding, head, layers, masked
from quatorze.envs.core.spec import GameSpec


class HistoryActor(nn.Module):
    """The game's own actor, with a correction to its logits from a memory of the events.

    The memory is the sum of the events' embeddings, in which each channel weighs an event by its
    age. The weights start as decays on many time scales, and are learned.
    """

    def __init__(self, spec: GameSpec, cards: Any) -> None:
        super().__init__()
        width, channels = cards.summary_size, max(1, cards.summary_size // 4)
        self._start = spec.observation.start("history")
        firsts, self._values = (int(high) + 1 for high in spec.observation.high[-2:])
        self.cards, self.summary_size = cards, width
        self.events = Embedding(firsts * self._values, channels, 0.1)
        spans = torch.logspace(0, 1, channels, base=spec.history)
        self.by_age = nn.Parameter((-torch.arange(spec.history)[:, None] / spans).exp())
        self.mix = layers(width + channels, width, 1)
        self.correction = head(width, spec.num_actions)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        logits, summary = self.cards(observations, masks)
        events = observations[:, self._start :].long()
        embedded = self.events(events[:, ::2] * self._values + events[:, 1::2])
        mixed = self.mix(torch.cat([summary, (embedded * self.by_age).sum(dim=1)], dim=1))
        return masked(logits + self.correction(mixed), masks), summary + mixed
