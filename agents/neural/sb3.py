"""A user's own Stable-Baselines3 model as an agent. Loading one runs code from its file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.save_util import load_from_zip_file
from torch import Tensor, nn

from quatorze.agents.global_state import preserved_generators
from quatorze.agents.neural.saved import NetworkAgent, switches
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError


class _Logits(nn.Module):
    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor]:
        return (self.policy.get_distribution(observations).distribution.logits,)


class Sb3Agent(NetworkAgent):
    """An actor-critic model (MaskablePPO, PPO, A2C) trained on a one-seat environment."""

    def __init__(self, path: Path, seed: int | None, given: Mapping[str, Any]) -> None:
        (deterministic,) = switches(given, deterministic=True)
        self.path = path if path.is_file() else path.with_name(f"{path.name}.zip")
        if not self.path.is_file():
            raise InputError(f"there is no file {str(path)!r} to load an SB3 model from")
        try:
            with preserved_generators():
                loaded: Any = load_from_zip_file(self.path, device="cpu")
                data, weights, _ = loaded
                self.spaces = data["observation_space"], data["action_space"]
                policy = data["policy_class"](*self.spaces, lambda _: 0.0, **data["policy_kwargs"])
                policy.load_state_dict(weights["policy"])
        except Exception as error:  # unpickling can raise anything
            raise InputError(f"cannot load {self.path} as an SB3 model: {error!r}") from None
        if not hasattr(policy, "get_distribution"):
            raise InputError(f"{self.path} is not an actor-critic model such as MaskablePPO")
        super().__init__(_Logits(policy).eval(), deterministic, seed)

    def check(self, definition: GameSpec, rules: Rules) -> None:
        needed = (definition.observation.size,), definition.num_actions
        found = self.spaces[0].shape, getattr(self.spaces[1], "n", None)
        if found != needed:
            raise InputError(
                f"{self.path} takes observations of shape {found[0]} and has {found[1]} actions; "
                f"{definition.name} needs {needed[0]} and {needed[1]}"
            )
