"""Agents that play a network, either in memory or from a saved policy."""

import copy
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from quatorze.agents.base import BaseAgent, hooks_of
from quatorze.agents.global_state import network_threads, preserved_generators
from quatorze.agents.moves import check_view, choose_by_acting
from quatorze.agents.neural.networks import Architecture, ValueHead
from quatorze.agents.neural.tensors import load_tensors, save_tensors
from quatorze.envs.core.game import View
from quatorze.envs.core.registry import definition as definition_of
from quatorze.envs.core.rng import check_seed
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError, unknown, yes_or_no

VERSION = 2
VALUE = "value/"  # begins the names of the value head's tensors
BEST, LATEST = "best.safetensors", "latest.safetensors"


def switches(given: Mapping[str, Any], **defaults: bool) -> list[bool]:
    """The values of an agent's true-or-false parameters, in the order of their defaults."""
    for name in given:
        if name not in defaults:
            raise unknown("parameter", name, defaults)
    return [yes_or_no(name, given.get(name, default)) for name, default in defaults.items()]


class NetworkAgent(BaseAgent):
    """Plays the actor's most probable action or, if not `deterministic`, samples one."""

    value_head: ValueHead | None = None

    def __init__(self, actor: nn.Module, deterministic: bool = True, seed: int | None = None):
        self.actor, self.deterministic = actor, deterministic
        self.new_game(seed)

    @network_threads()
    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def new_game(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(check_seed(seed))

    @network_threads()
    def act(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> NDArray[np.int64]:
        legal = np.asarray(masks, np.bool_)
        logits = self._forward(observations, legal)[0].cpu().numpy()
        scores = np.full(legal.shape, -np.inf, np.float32)
        # The argmax of logits plus Gumbel noise is a sample from their softmax.
        noise = 0 if self.deterministic else self._rng.gumbel(size=np.count_nonzero(legal))
        scores[legal] = logits[legal] + noise
        return scores.argmax(axis=1)

    @network_threads()
    def action_probabilities(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        logits = self._forward(observations, masks)[0].cpu().double()
        illegal = torch.tensor(np.logical_not(masks))
        return logits.masked_fill(illegal, -torch.inf).softmax(dim=1).numpy()

    @network_threads()
    def state_values(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        if self.value_head is None:
            return None
        return self.value_head(self._forward(observations, masks)[1].cpu()).numpy()

    def _forward(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        """The actor's logits, then its summary if it gives one."""
        device = next(self.actor.parameters()).device
        arrays = observations, np.asarray(masks, np.bool_)
        with torch.inference_mode():
            return self.actor(*(torch.tensor(array, device=device) for array in arrays))

    def choose(self, view: View) -> str:
        check_view(view)
        self.check(view.definition, view.rules)
        return choose_by_acting(self, view, hooks_of(self))

    def policy_for(self, definition: GameSpec, rules: Rules) -> "NetworkAgent":
        """The agent that plays this game. Only `pretrained` has more than one."""
        return self


class SavedPolicy(NetworkAgent):
    """A policy file, or a run's best. `about` holds its game, rules, network and training."""

    @network_threads()
    def __init__(self, path: Path, deterministic: bool, any_rules: bool, seed: int | None) -> None:
        if path.is_dir():
            if not (path / BEST).is_file():
                raise InputError(f"the folder {path} holds no {BEST}: it is not a training run")
            path = path / BEST
        if path.suffix.lower() == ".zip":
            raise InputError(
                f"an SB3 model runs code as it loads. If you trust it, write sb3:{path}"
            )
        self.path, self.label, self.any_rules = path, str(path), any_rules
        weights, self.about = load_tensors(path, "policy", VERSION)
        try:
            self.definition = definition_of(self.about["game"])
            self.rules = self.definition.rules.parse(self.about["rules"])
            if self.about["encoding"] != self.definition.encoding_version:
                raise InputError(f"it needs encoding v{self.about['encoding']}, which is unknown")
            with preserved_generators():
                actor: Any = Architecture(**self.about["network"]).actor(self.definition)
                if of_head := value_weights(weights):
                    reward = self.about["training"]["reward"]
                    self.value_head = ValueHead(actor.summary_size, reward, self.rules.seats)
                    self.value_head.requires_grad_(False).load_state_dict(of_head)
            actor.load_state_dict({k: v for k, v in weights.items() if not k.startswith(VALUE)})
        except (InputError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot use the policy {path}: {error}") from None
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError(f"cannot use the policy {path}: some weights are not finite numbers")
        super().__init__(actor.requires_grad_(False), deterministic, seed)

    @classmethod
    def load(cls, path: Path, seed: int | None = None, given: Mapping[str, Any] = {}) -> Self:
        deterministic, any_rules = switches(given, deterministic=True, any_rules=False)
        return cls(path, deterministic, any_rules, seed)

    def check(self, definition: GameSpec, rules: Rules) -> None:
        if definition is not self.definition:
            raise InputError(f"{self.path} plays {self.definition.name}, not {definition.name}")
        if not self.any_rules and rules.essentials() != self.rules.essentials():
            raise InputError(
                f"{self.path} was trained with {self.rules.essentials()}, and this game has "
                f"{rules.essentials()}. Add :any_rules=true to play it all the same"
            )


def value_weights(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The value head's part of a policy or a checkpoint. It is empty in version 1."""
    return {name[len(VALUE) :]: tensors[name] for name in tensors if name.startswith(VALUE)}


def save_policy(
    path: Path,
    actor: nn.Module,
    architecture: Architecture,
    definition: GameSpec,
    rules: Rules,
    training: Mapping[str, Any],
    value_head: ValueHead | None = None,
) -> None:
    """Write an actor and any value head, with all that `SavedPolicy` needs to rebuild them."""
    about = {
        "game": definition.name,
        "rules": rules.changed(),
        "encoding": definition.encoding_version,
        "network": dataclasses.asdict(architecture),
        "training": dict(training),
    }
    of_head = value_head.state_dict(prefix=VALUE) if value_head else {}
    save_tensors(path, "policy", VERSION, actor.state_dict() | of_head, about)
