"""What an SB3 model was fed in training: an array or a dict, perhaps through VecNormalize."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from quatorze.envs.core.history import EVENT_BYTES, MAX_HISTORY
from quatorze.envs.core.registry import GAMES, definition
from quatorze.envs.io.errors import InputError

OBSERVATION, MASK = "observation", "action_mask"


class _Normalise(nn.Module):
    """VecNormalize's arithmetic. Its numbers are buffers, so they are in the agent's hash."""

    mean: Tensor
    deviation: Tensor
    clip: Tensor

    def __init__(self, wrapper: VecNormalize, moments: Any) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(moments.mean))
        self.register_buffer("deviation", torch.tensor(np.sqrt(moments.var + wrapper.epsilon)))
        self.register_buffer("clip", torch.tensor(wrapper.clip_obs, dtype=torch.float64))

    def forward(self, values: Tensor) -> Tensor:
        return ((values.double() - self.mean) / self.deviation).clamp(-self.clip, self.clip).float()


class Inputs(nn.Module):
    """Turns observations and masks into what the policy takes."""

    def __init__(self, name: str, space: spaces.Space[Any], wrapper: VecNormalize | None) -> None:
        super().__init__()
        self.is_dict = isinstance(space, spaces.Dict)
        self.shapes = {key: part.shape for key, part in _by_key(space).items()}
        if self.shapes.keys() - {MASK} != {OBSERVATION}:
            raise InputError(
                f"{name} takes a dict of {', '.join(self.shapes)}; an agent is given only "
                f"{OBSERVATION} and {MASK}"
            )
        self.normalisers = nn.ModuleDict()
        if wrapper is not None and wrapper.norm_obs:
            for key, moments in _by_key(wrapper.obs_rms).items():
                if moments.mean.shape != self.shapes.get(key):
                    raise InputError(f"the VecNormalize statistics do not fit the inputs of {name}")
                self.normalisers[key] = _Normalise(wrapper, moments)

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor | dict[str, Tensor]:
        given = {OBSERVATION: observations, MASK: masks}
        given |= {key: normalise(given[key]) for key, normalise in self.normalisers.items()}
        return {key: given[key] for key in self.shapes} if self.is_dict else given[OBSERVATION]


def history_of(space: spaces.Space[Any]) -> int:
    """The `history` of the environment that has this space. Stacked frames have other limits."""
    high = np.ravel(getattr(_by_key(space)[OBSERVATION], "high", ()))
    for spec in map(definition, GAMES):
        events = (len(high) - spec.observation.size) // EVENT_BYTES
        if 0 < events <= MAX_HISTORY and np.array_equal(
            high, spec.with_history(events).observation.high
        ):
            return events
    return 0


def _by_key(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict | spaces.Dict) else {OBSERVATION: value}


def load_statistics(path: Path) -> VecNormalize:
    """A file that `VecNormalize.save` wrote. Loading it runs code, as loading the model does."""
    try:
        wrapper = pickle.loads(path.read_bytes())
    except Exception as error:  # unpickling can raise anything
        raise InputError(f"cannot load {path} as VecNormalize statistics: {error!r}") from None
    if not isinstance(wrapper, VecNormalize):
        raise InputError(f"{path} holds a {type(wrapper).__name__}, not VecNormalize statistics")
    return wrapper


def check_statistics(name: str, model: Mapping[str, Any], wrapper: VecNormalize | None) -> None:
    """Refuse to feed a model in another way than its last observations in training show."""
    seen, original = model.get("_last_obs"), model.get("_last_original_obs")
    if wrapper is not None and wrapper.norm_obs:
        if seen is not None and original is None:
            raise InputError(f"{name} was not trained under VecNormalize: it takes no statistics")
        return
    if seen is not None:
        # Our observations are counts and flags, so anything else has been rescaled.
        rescaled = any((part < 0).any() or (part % 1).any() for part in _by_key(seen).values())
    else:
        # Loading drops the last observation. Off-policy models keep `original` in any case.
        rescaled = wrapper is None and original is not None and "buffer_size" not in model
    if rescaled:
        raise InputError(
            f"{name} was trained on rescaled observations, as under VecNormalize. Give the file "
            "that VecNormalize.save wrote as its parameter vecnormalize=FILE, or "
            "vecnormalize=false to feed it raw observations all the same"
        )
