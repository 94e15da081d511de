"""Le 14's network in torch. `network.py` has the same actor in kernels."""

from torch import Tensor, nn

from quatorze.agents.le14.network import features, input_sizes
from quatorze.agents.neural.forward import MASKED
from quatorze.agents.neural.layers import (
    Embedding,
    as_array,
    head,
    layers,
    on_device,
    take_rows,
)
from quatorze.envs.le14.encoding import HIDDEN
from quatorze.envs.le14.state import ACTIONS


class Actor(nn.Module):
    def __init__(self, width: int, depth: int, outs: bool = False) -> None:
        super().__init__()
        self._outs, (of_position, of_hand) = outs, input_sizes(outs)
        self.summary_size = width
        self.position = layers(of_position, width, 1)
        self.asks = nn.Linear(width, width)
        self.hand_left = nn.Linear(of_hand, width, bias=False)
        self.action = Embedding(ACTIONS, width, 0.1)
        self.score = nn.Sequential(layers(width, width, depth), head(width, 1))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        arrays = features(as_array(observations), as_array(masks), self._outs)
        positions, hands_left, legal = on_device(arrays, masks)  # only a few actions are legal
        summary = self.position(positions)
        each = self.hand_left(hands_left).add_(self.action(legal % ACTIONS))
        scores = self.score(each.add_(take_rows(self.asks(summary), legal // ACTIONS)).relu_())
        logits = scores.new_full((masks.numel(),), MASKED).index_copy_(0, legal, scores[:, 0])
        return logits.view(masks.shape), summary


class PrivilegedEncoder(nn.Module):
    """Encodes the hidden cards for a critic."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary_size = width
        self.cards = layers(HIDDEN.size, width, 1)

    def forward(self, observations: Tensor, hidden: Tensor) -> Tensor:
        return self.cards(hidden.float().mul_(0.5))
