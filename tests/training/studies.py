"""What the tests of sweeps and leagues share."""

import subprocess
import sys
import time

from tests.training_runs import TINY

SHORT = TINY | {"steps": 512, "evaluations": 1}
MINI = {"variant": "mini", "ranks": 3, "hand_size": 2}
NETWORK = """
import torch
class Net(torch.nn.Module):
    def __init__(self, spec, width=2):
        super().__init__()
        self.body = torch.nn.Linear(spec.observation.size, width)
        self.head = torch.nn.Linear(width, spec.num_actions + 1)
    def forward(self, observations, masks):
        out = self.head(self.body(observations.float()).tanh())
        return out[:, 1:], out[:, 0]
"""


def killed_when(ready, *words):
    """Run a command, and kill it outright as soon as `ready()`."""
    line, deadline = [sys.executable, "-m", "quatorze", *map(str, words)], time.monotonic() + 600
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not ready() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.005)
        process.kill()
        errors = process.communicate()[1]  # its workers hold the pipes until they have left too
    assert ready() and process.returncode != 0, errors.decode()
