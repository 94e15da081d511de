"""The loop of rollouts and updates that every algorithm shares."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import explained_variance, update_learning_rate
from torch import Tensor

from quatorze.envs.io.errors import InputError, quoted
from quatorze.training.algorithms.minibatch import Minibatch
from quatorze.training.algorithms.policy import SelfPlayPolicy, sample
from quatorze.training.algorithms.value import ValueLearner
from quatorze.training.rollouts.buffer import RolloutBuffer
from quatorze.training.rollouts.env import SelfPlayVecEnv
from quatorze.training.run.config import Config


class SelfPlayAlgorithm(OnPolicyAlgorithm):
    """An on-policy algorithm that learns from every seat it holds. A subclass gives the `loss`.

    A subclass's options are its class attributes that are numbers, text, bools or lists.
    `algorithm_options` gives them other values.

    Attributes:
        config: The run's settings.
        ent_coef: The entropy coefficient, as annealed for this update.
        vf_coef: An option: the weight of the value loss.
        max_grad_norm: An option: the gradient is clipped to this norm.
    """

    vf_coef = 0.5
    max_grad_norm = 0.5
    policy: Any
    rollout_buffer: Any
    save_policy: Callable[[Path], None]

    def __init__(
        self,
        config: Config,
        env: SelfPlayVecEnv,
        policy: SelfPlayPolicy,
        value: ValueLearner,
        seed: int,
    ) -> None:
        super().__init__(
            type(policy),  # type: ignore[arg-type]
            env,
            config.learning_rate,
            config.rollout,
            config.gamma,
            config.gae_lambda,
            config.entropy,
            self.vf_coef,
            self.max_grad_norm,
            use_sde=False,
            sde_sample_freq=-1,
            device=policy.device,
            _init_setup_model=False,
        )
        vars(self).update(config.algorithm_options)
        self.config, self.policy, self._value = config, policy, value
        self.rollout_buffer = RolloutBuffer(config.rollout, config.lanes, env.rules.seats)
        self._rng = np.random.default_rng(seed)
        self._recorded: dict[str, list[Tensor]] = defaultdict(list)

    def loss(self, batch: Minibatch) -> Tensor:
        """The number that one step of the optimiser lowers."""
        raise NotImplementedError

    def record(self, name: str, value: Tensor) -> None:
        """Log the mean of this over the update, as `train/name`."""
        self._recorded[name].append(torch.as_tensor(value).detach())

    def begin(self, steps: int, callback: Any) -> BaseCallback:
        """What `learn` does before its first rollout, with so many steps already done."""
        self.num_timesteps = steps
        callback = self._setup_learn(self.config.steps - steps, callback, False)[1]
        callback.on_training_start({"self": self, "total_timesteps": self.config.steps}, {})
        return callback

    def anneal(self) -> None:
        """Set the learning rate and the entropy coefficient for the next rollout."""
        config, done = self.config, min(1.0, self.num_timesteps / self.config.steps)
        self._current_progress_remaining = 1 - done
        self.ent_coef = config.entropy + done * (config.final_entropy - config.entropy)
        rate = config.learning_rate + done * (config.final_learning_rate - config.learning_rate)
        update_learning_rate(self.policy.optimizer, rate)
        self._value.anneal(done)

    def collect_rollouts(
        self, env: Any, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        """Returns False if a callback stopped it. The locals have the names that SB3 gives them."""
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        for n_steps in range(n_rollout_steps):  # noqa: B007
            turn, action_masks = env.turn, env.turn.masks
            with torch.no_grad():
                every, values, summary = self.policy(*map(self.policy.tensor, turn[:3]))
            every = every.cpu().numpy()
            actions = sample(every, action_masks, self._rng)
            log_probs = torch.from_numpy(every[np.arange(len(actions)), actions])
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            rollout_buffer.add(
                dones,
                env.final_rewards,
                **turn._asdict(),
                actions=actions,
                log_probs=every,
                log_prob=log_probs.numpy(),
                values=values.cpu().numpy(),
                own_values=self._value.predict(summary),
            )
            self._last_obs = new_obs
        rollout_buffer.finish()
        samples = rollout_buffer.samples
        samples["returns"] = rollout_buffer.returns(
            samples["values"], self.gamma, self.gae_lambda, samples["potentials"]
        )
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        config, buffer = self.config, self.rollout_buffer
        self.policy.set_training_mode(True)
        self._value.begin_update(buffer)
        parts = min(-(-config.rollout_steps // config.minibatch), len(buffer.rows))
        for _ in range(config.epochs if parts else 0):
            for rows in np.array_split(self._rng.permutation(buffer.rows), parts):
                batch = Minibatch(self.policy, buffer, rows)
                self.policy.descend(self.checked_loss(batch), self.max_grad_norm)
                self._value.learn(rows, batch.summary)
            self._n_updates += 1
        self._value.end_update()
        for name, values in self._recorded.items():
            mean = torch.cat([value.flatten() for value in values]).float().mean().item()
            self.logger.record(f"train/{name}", mean)
        self._recorded.clear()
        if parts:
            found = (buffer.take(name, buffer.rows) for name in ("values", "returns"))
            self.logger.record("train/explained_variance", explained_variance(*found))
        self.logger.record("train/learning_rate", self.policy.optimizer.param_groups[0]["lr"])

    def checked_loss(self, batch: Minibatch) -> Tensor:
        loss = self.loss(batch)
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise InputError(
                f"the loss of {self.config.algorithm} must be a tensor of one number that depends "
                f"on the network, not {quoted(getattr(loss, 'shape', loss))}"
            )
        self.record("loss", loss)
        return loss

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        """As MaskablePPO's."""
        return self.policy.predict(observation, *args, **kwargs)

    def save(self, path: Any, *_: Any, **__: Any) -> None:
        """Write the policy, as for `CheckpointCallback`. Its name ends in .safetensors."""
        name = Path(path).name.removesuffix(".zip").removesuffix(".safetensors")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self.save_policy(Path(path).with_name(f"{name}.safetensors"))
