"""A user's own Stable-Baselines3 model as an agent. Loading one runs code from its file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn

from quatorze.agents.global_state import network_threads, preserved_generators
from quatorze.agents.neural.agent import NetworkAgent, legal_logits, run_module, switches
from quatorze.agents.neural.sb3_inputs import (
    OBSERVATION,
    Inputs,
    check_statistics,
    history_of,
    load_statistics,
)
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError, as_path, named_values
from quatorze.envs.runtime.player import Games


class _Logits(nn.Module):
    """Stored hashes of agents depend on this class's name, and on the name `policy`."""

    def __init__(self, policy: Any, inputs: Inputs) -> None:
        super().__init__()
        self.policy, self.inputs = policy, inputs

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor]:
        return (self.logits(self.inputs(observations, masks), len(masks)),)

    def logits(self, inputs: Any, rows: int) -> Tensor:
        return self.policy.get_distribution(inputs).distribution.logits


class _ActionValues(_Logits):
    def logits(self, inputs: Any, rows: int) -> Tensor:
        if isinstance(self.policy, QRDQNPolicy):
            return self.policy.quantile_net(inputs).mean(dim=1)
        return self.policy.q_net(inputs)


class _RecurrentLogits(_Logits):
    """A call reads the LSTM's states from `before`, if set, and leaves the next ones in `after`."""

    before: Tensor | None = None

    def new_states(self, rows: int) -> Tensor:
        layers, _, width = self.policy.lstm_hidden_state_shape
        return torch.zeros(2, layers, rows, width)

    def logits(self, inputs: Any, rows: int) -> Tensor:
        states = self.new_states(rows) if self.before is None else self.before
        distribution, after = self.policy.get_distribution(inputs, tuple(states), torch.zeros(rows))
        self.after = torch.stack(after)
        return distribution.distribution.logits


class Sb3Agent(NetworkAgent):
    """A model that was trained on a one-seat environment. It plays within the mask.

    Attributes:
        path: The model's file; None for a live model.
        statistics: The file of VecNormalize's statistics, if one was given.
    """

    path: Path | None = None
    statistics: Path | None = None

    def __init__(self, actor: nn.Module, deterministic: bool, seed: int | None) -> None:
        self.actor = actor
        super().__init__(deterministic, seed)

    def logits(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> NDArray[Any]:
        return legal_logits(run_module(self.actor, observations, masks)[0], masks)

    def identity(self) -> tuple[object, ...]:
        return type(self.actor).__name__, dict(self.actor.state_dict())

    def action_probabilities(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        # A DQN has none, and an LSTM's depend on the order of the picks that led to a position.
        if isinstance(self.actor, _ActionValues | _RecurrentLogits):
            return None
        return super().action_probabilities(observations, masks)

    def check(self, definition: GameSpec, rules: Rules) -> None:
        actor: Any = self.actor
        needed = (definition.with_history(self.history).observation.size,), definition.num_actions
        found = actor.inputs.shapes[OBSERVATION], getattr(actor.policy.action_space, "n", None)
        if found != needed:
            raise InputError(
                f"{self.path or 'the SB3 model'} takes observations of shape {found[0]} and has "
                f"{found[1]} actions; {definition.name} needs {needed[0]} and {needed[1]}"
            )


class RecurrentSb3Agent(Sb3Agent):
    """RecurrentPPO, with a state of the LSTM for each game under way."""

    actor: _RecurrentLogits
    _states: Tensor | None = None

    @network_threads()
    @torch.inference_mode()
    def act(  # type: ignore[override]
        self, observations: NDArray[np.uint8], masks: NDArray[Any], games: Games
    ) -> NDArray[np.int64]:
        if self._states is None or self._states.shape[2] < games.capacity:
            self._states = self.actor.new_states(games.capacity)
        self._states[:, :, games.ids[games.starts]] = 0
        self.actor.before = self._states[:, :, games.ids]
        actions = super().act(observations, masks)
        self._states[:, :, games.ids], self.actor.before = self.actor.after, None
        return actions


@network_threads()
def from_file(path: Path, seed: int | None, given: Mapping[str, Any]) -> Sb3Agent:
    """The agent of a file that `model.save` wrote. Its `.zip` may be left out."""
    file = path if path.is_file() else path.with_name(f"{path.name}.zip")
    if not file.is_file():
        raise InputError(f"there is no file {str(path)!r} to load an SB3 model from")
    try:
        with preserved_generators():
            loaded: Any = load_from_zip_file(file, device="cpu")
        model, policy = loaded[0], _policy(loaded[0], loaded[1]["policy"])
    except Exception as error:  # unpickling can raise anything
        raise InputError(f"cannot load {file} as an SB3 model: {error!r}") from None
    agent = _agent(str(file), model, policy, None, seed, given)
    agent.path = file
    return agent


@network_threads()
def from_model(model: BaseAlgorithm, seed: int | None, given: Mapping[str, Any]) -> Sb3Agent:
    """A copy of the model's policy and statistics as they now are, without its environment."""
    name = f"the {type(model).__name__} model"
    try:
        policy = _policy(vars(model), model.policy.state_dict())
    except Exception as error:  # the policy's class may be the user's
        raise InputError(f"cannot copy the policy of {name}: {error!r}") from None
    return _agent(name, vars(model), policy, model.get_vec_normalize_env(), seed, given)


def _policy(model: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Any:
    spaces = model["observation_space"], model["action_space"]
    with preserved_generators():
        policy = model["policy_class"](*spaces, lambda _: 0.0, **model["policy_kwargs"])
    policy.load_state_dict(weights)
    return policy


def _agent(
    name: str,
    model: Mapping[str, Any],
    policy: Any,
    wrapper: VecNormalize | None,
    seed: int | None,
    given: Mapping[str, Any],
) -> Sb3Agent:
    given = named_values("parameter", given, ("deterministic", "vecnormalize"))
    asked, statistics = given.pop("vecnormalize", None), None
    (deterministic,) = switches(given, deterministic=True)
    if asked is False:
        wrapper = None
    else:
        if asked is not None:
            wrapper = load_statistics(statistics := as_path("vecnormalize", asked, "file"))
        check_statistics(name, model, wrapper)
    inputs = Inputs(name, policy.observation_space, wrapper)
    agent: Sb3Agent
    if isinstance(policy, RecurrentActorCriticPolicy):
        agent = RecurrentSb3Agent(_RecurrentLogits(policy, inputs).eval(), deterministic, seed)
    elif isinstance(policy, DQNPolicy | QRDQNPolicy):
        if not deterministic:
            raise InputError(f"{name} has values of actions, and no probabilities to sample from")
        agent = Sb3Agent(_ActionValues(policy, inputs).eval(), deterministic, seed)
    elif hasattr(policy, "get_distribution"):
        agent = Sb3Agent(_Logits(policy, inputs).eval(), deterministic, seed)
    else:
        raise InputError(f"{name} is neither an actor-critic model, such as MaskablePPO, nor a DQN")
    agent.statistics = statistics
    if history := history_of(policy.observation_space):
        agent.history = history
    return agent
