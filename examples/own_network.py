"""A network of your own, for `quatorze train --network examples/own_network.py:Net`."""

import torch


class Net(torch.nn.Module):
    def __init__(self, spec, width=128):
        super().__init__()
        self.register_buffer("scale", 1 / torch.tensor(spec.observation.high).clamp(1, 12))
        self.body = torch.nn.Sequential(
            torch.nn.Linear(spec.observation.size, width),
            torch.nn.LayerNorm(width),
            torch.nn.ReLU(),
            torch.nn.Linear(width, width),
            torch.nn.ReLU(),
        )
        self.policy = torch.nn.Linear(width, spec.num_actions)
        self.value = torch.nn.Linear(width, 1)

    def forward(self, observations, masks):
        features = self.body(observations * self.scale)
        return self.policy(features), self.value(features)[:, 0]
