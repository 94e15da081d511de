"""What agents share with the whole process: random generators and torch's threads."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextlib.contextmanager
def preserved_generators() -> Iterator[None]:
    """Put the global generators back afterwards: agents, torch and SB3 all reseed them."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(devices=list(gpus)))
        yield


def made_reproducibly(factory: Callable[[], Any]) -> Any:
    """What an agent draws from the global generators as it is made is then always the same."""
    with preserved_generators():
        seed_global_generators(0)
        return factory()


@contextlib.contextmanager
def torch_threads(number: int) -> Iterator[None]:
    """It does nothing unless torch is loaded."""
    with contextlib.ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(number)
        yield
