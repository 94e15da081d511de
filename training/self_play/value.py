"""Fits the value head that saved policies keep, from PPO's rollouts and with no effect on PPO.

PPO's critic will not do as a value: it sees hidden cards, and its returns are shaped and
discounted. This head has its own optimiser and generator, and no gradient leaves it.

It learns only from games against the learner itself, if the run has any. Otherwise its level would
rise and fall with the strength of whichever snapshot was played last.
"""

from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor
from torch.nn.functional import mse_loss

from quatorze.agents.global_state import preserved_generators
from quatorze.agents.neural.networks import ValueHead, of_game
from quatorze.agents.neural.saved import VALUE, value_weights
from quatorze.envs.core.registry import definition
from quatorze.envs.core.rng import key_for
from quatorze.envs.io.errors import InputError
from quatorze.training.run.config import SELF, Config
from quatorze.training.run.progress import TrainingState

LEARNING_RATE = 0.005
LAMBDA = 0.9  # of TD(lambda): Sutton, "Learning to Predict by the Methods of Temporal Differences"
MINIBATCH = 1024
MAX_LAG = 200_000  # steps, in which a new head catches up with any actor


class ValueLearner(BaseCallback):
    """`tensors` are those of the checkpoint that the run resumes, if any."""

    def __init__(
        self, config: Config, state: TrainingState, policy: Any, tensors: dict[str, Tensor]
    ) -> None:
        super().__init__()
        self._config, spec = config, definition(config.game)
        self._potential = of_game(spec).potential
        seed = key_for(config.seed, "value", state.steps) % 2**64
        self._rng = np.random.default_rng(seed)
        with preserved_generators():
            torch.default_generator.manual_seed(seed)
            seats = spec.rules.parse(config.rules).seats
            self._head = ValueHead(policy.actor.summary_size, config.reward, seats)
        # Steps to learn from before the head is of use, if the actor has a start on it
        start = state.steps + (config.warm_start_steps if config.warm_start else 0)
        self._lag = min(start, MAX_LAG)
        if stored := value_weights(tensors):
            try:
                self._lag = int(stored.pop("lag"))
                self._head.load_state_dict(stored)
            except (KeyError, RuntimeError):
                raise InputError("cannot resume: the checkpoint's value head is amiss") from None
        self._optimiser = torch.optim.Adam(self._head.parameters(), LEARNING_RATE, fused=True)
        # The critic is given the actor's summary, so the head needs no pass of its own.
        policy.critic.register_forward_pre_hook(self._note_summary)

    def tensors(self) -> dict[str, Tensor]:
        """The head's part of a checkpoint."""
        return self._head.state_dict(prefix=VALUE) | {f"{VALUE}lag": torch.tensor(self._lag)}

    def head_to_save(self) -> ValueHead | None:
        """None while it lags behind the actor, after a warm start or a checkpoint of version 1."""
        return None if self._lag else self._head

    def callback(self, against_snapshot: bool) -> Self | None:
        """What to give `learn` for the next rollout."""
        return None if against_snapshot and SELF in self._config.opponents else self

    def _note_summary(self, critic: Any, inputs: tuple[Tensor, ...]) -> None:
        self._summary = inputs[0].detach()

    def _on_rollout_start(self) -> None:
        self._summaries: list[Tensor] = []
        self._endings: list[tuple[Any, Any]] = []

    def _on_step(self) -> bool:
        """Note which games ended, and their true rewards. Only a game's last step has one."""
        ended = np.flatnonzero(self.locals["dones"])
        # That step's shaping took back the potential of the observation before it.
        before: Any = self.model._last_obs
        shaping = self._config.shaping * self._potential(before[ended])
        # A truncated game's reward is 0.
        played_out = ["TimeLimit.truncated" not in self.locals["infos"][env] for env in ended]
        self._endings.append((ended, (self.locals["rewards"][ended] + shaping) * played_out))
        self._summaries.append(self._summary)
        return True

    def _on_rollout_end(self) -> None:
        # PPO's last call of the critic was for the observations that follow the rollout.
        summaries = torch.stack([*self._summaries, self._summary]).cpu()
        with torch.no_grad():
            values = self._head(summaries.flatten(0, 1)).view(summaries.shape[:2]).numpy()
        returns = values.copy()
        for step, (ended, rewards) in reversed(list(enumerate(self._endings))):
            returns[step] = (1 - LAMBDA) * values[step + 1] + LAMBDA * returns[step + 1]
            returns[step, ended] = rewards
        vec_env: Any = self.training_env
        envs = vec_env.blocks[SELF].envs if SELF in self._config.opponents else slice(None)
        self._fit(summaries[:-1, envs].flatten(0, 1), torch.from_numpy(returns[:-1, envs].ravel()))
        self._lag = max(0, self._lag - self._config.rollout_steps)

    def _fit(self, summaries: Tensor, targets: Tensor) -> None:
        for rows in torch.from_numpy(self._rng.permutation(len(targets))).split(MINIBATCH):
            loss = mse_loss(self._head(summaries.index_select(0, rows)), targets[rows])
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
