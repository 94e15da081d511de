"""Fits the value head that saved policies keep, from PPO's rollouts and with no effect on PPO.

PPO's critic will not do as a value: it sees hidden cards, and its returns are shaped and
discounted. This head has its own optimiser and generator, and no gradient leaves it.

It learns only from games against the learner itself, if the run has any. Otherwise its level would
rise and fall with the strength of whichever snapshot was played last.
"""

import copy
from collections import deque
from typing import Any, NamedTuple, Self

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

LEARNING_RATE, MINIBATCH = 0.005, 1024
MAX_LAG = 200_000  # steps, in which a new head catches up with a trained actor
# For recalibration: so many samples from each of so many recent rollouts
KEPT_SAMPLES, KEPT_ROLLOUTS = 256, 16
RECALIBRATION_RATE, RECALIBRATION_STEPS = 0.01, 40


class Samples(NamedTuple):
    """Positions kept from one rollout. Their returns are revised until their games end."""

    observations: Any
    masks: Any
    returns: Any
    envs: Any
    unfinished: Any


class ValueLearner(BaseCallback):
    """`tensors` are those of the checkpoint that the run resumes, if any."""

    def __init__(
        self, config: Config, state: TrainingState, policy: Any, tensors: dict[str, Tensor]
    ) -> None:
        super().__init__()
        self._config, self._policy, self._spec = config, policy, definition(config.game)
        self._potential = of_game(self._spec).potential
        seed = key_for(config.seed, "value", state.steps) % 2**64
        self._rng = np.random.default_rng(seed)
        with preserved_generators():
            torch.default_generator.manual_seed(seed)
            seats = self._spec.rules.parse(config.rules).seats
            self._head = ValueHead(policy.actor.summary_size, config.reward, seats)
        head_start = state.steps + (config.warm_start_steps if config.warm_start else 0)
        self._lag = min(head_start, MAX_LAG)
        if stored := value_weights(tensors):
            try:
                self._lag = int(stored.pop("lag"))
                self._head.load_state_dict(stored)
            except (KeyError, RuntimeError):
                raise InputError("cannot resume: the value head does not fit the network") from None
        self._optimiser = torch.optim.Adam(self._head.parameters(), LEARNING_RATE, fused=True)
        self._kept: deque[Samples] = deque(maxlen=KEPT_ROLLOUTS)
        self._calibrated: ValueHead | None = self._head  # None once the actor has changed
        self._paused = False
        # The critic is given the actor's summary, so the head needs no pass of its own.
        policy.critic.register_forward_pre_hook(self._note_summary)

    def callback(self, against_snapshot: bool) -> Self | None:
        """What to give `learn` for the next rollout and update."""
        pause = against_snapshot and SELF in self._config.opponents and bool(self._kept)
        if self._paused and not pause:
            self._head.load_state_dict(self._recalibrated().state_dict())
            for samples in self._kept:  # their games may have ended unseen
                samples.unfinished[:] = False
        self._paused, self._calibrated = pause, None
        return None if pause else self

    def head_to_save(self) -> ValueHead | None:
        """None while it lags behind the actor, after a warm start or a checkpoint of version 1."""
        return None if self._lag else self._recalibrated()

    def tensors(self) -> dict[str, Tensor]:
        """The head's part of a checkpoint."""
        lag = {f"{VALUE}lag": torch.tensor(self._lag)}
        return self._recalibrated().state_dict(prefix=VALUE) | lag

    def _recalibrated(self) -> ValueHead:
        """A copy whose last layer fits the actor as it is now: each update shifts the summaries."""
        if self._calibrated is None:
            head = self._calibrated = copy.deepcopy(self._head)
            columns = (np.concatenate(column) for column in zip(*self._kept, strict=True))
            observations, masks, returns, *_ = map(torch.from_numpy, columns)
            device = self._policy.device
            with torch.no_grad():
                summaries = self._policy.actor(observations.to(device), masks.bool().to(device))[1]
                features = head.body(summaries.cpu())
            # A short run has too few samples for large steps.
            rate = RECALIBRATION_RATE * len(returns) / (KEPT_SAMPLES * KEPT_ROLLOUTS)
            optimiser = torch.optim.Adam(head.last.parameters(), rate, (0.7, 0.999), fused=True)
            for _ in range(RECALIBRATION_STEPS):
                _descend(optimiser, mse_loss(head.from_features(features), returns))
        return self._calibrated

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
        (returns, unfinished), vec_env = self._returns(), self.locals["env"]
        envs = vec_env.blocks[SELF].envs if SELF in self._config.opponents else slice(None)
        order = self._rng.permutation(np.arange(returns.size).reshape(returns.shape)[:, envs].flat)
        summaries, targets = torch.cat(self._summaries).cpu(), torch.from_numpy(returns.ravel())
        for rows in torch.from_numpy(order).split(MINIBATCH):
            values = self._head(summaries.index_select(0, rows))
            _descend(self._optimiser, mse_loss(values, targets[rows]))
        for old in self._kept:
            old.returns[old.unfinished] = returns[0, old.envs[old.unfinished]]
            old.unfinished[:] &= unfinished[0, old.envs]
        buffer = self.locals["rollout_buffer"]
        visible = buffer.observations[..., : self._spec.observation.size]
        kept = np.unravel_index(order[:KEPT_SAMPLES], returns.shape)
        masks = buffer.action_masks[kept]
        self._kept.append(Samples(visible[kept], masks, returns[kept], kept[1], unfinished[kept]))
        self._lag = max(0, self._lag - self._config.rollout_steps)

    def _returns(self) -> tuple[Any, Any]:
        """By step and environment: the return, and whether the game outlasts the rollout.

        The return is the game's reward or, if it is unfinished, its value as the rollout ends.
        """
        with torch.no_grad():  # PPO's last call of the critic was for the end of the rollout
            latest = self._head(self._summary.cpu()).numpy()
        returns = np.empty((len(self._endings), len(latest)), np.float32)
        unfinished = np.ones(returns.shape, np.bool_)
        for step, (ended, rewards) in reversed(list(enumerate(self._endings))):
            latest[ended] = rewards
            returns[step] = latest
            unfinished[: step + 1, ended] = False
        return returns, unfinished


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
