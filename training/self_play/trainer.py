"""One training run: rollouts and updates by MaskablePPO, with evaluations and checkpoints."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from torch.utils.tensorboard import SummaryWriter

from quatorze.agents.handle import AgentHandle
from quatorze.agents.loading import load_agent
from quatorze.agents.neural.networks import Architecture
from quatorze.agents.neural.saved import LATEST, NetworkAgent, save_policy
from quatorze.benchmarks.competition import play_match
from quatorze.benchmarks.match.deals import DealSchedule
from quatorze.benchmarks.match.driver import Driver
from quatorze.benchmarks.match.schedule import Entry
from quatorze.envs.core.registry import definition
from quatorze.envs.core.rng import key_for
from quatorze.envs.io.errors import InputError
from quatorze.training.run.config import POOL, SELF, Config
from quatorze.training.run.folder import TENSORBOARD, RunFolder, restore
from quatorze.training.run.progress import Evaluation, TrainingProgress, TrainingState
from quatorze.training.run.resources import device_of
from quatorze.training.self_play.env import SelfPlayOpponent, SelfPlayVecEnv
from quatorze.training.self_play.imitation import Imitation
from quatorze.training.self_play.policy import CardsPolicy
from quatorze.training.self_play.pool import Pool
from quatorze.training.self_play.value import ValueLearner

CHECKPOINT_SECONDS = 20.0
IMITATION_RATE = 0.003  # the learning rate of a warm start, annealed to zero
# Long enough for several games, so that most games are played against one opponent throughout
ROLLOUTS_PER_OPPONENT = 8


class _Minibatches(MaskableRolloutBuffer):
    def get(self, batch_size: int | None = None) -> Any:
        """Skip a last minibatch of one sample, whose advantage cannot be normalised."""
        return (batch for batch in super().get(batch_size) if len(batch.actions) > 1)


class Trainer:
    """The training loop. Its constructor checks all input and writes no files."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        live: Mapping[str, Any],
        tensors: dict[str, torch.Tensor],
        state: TrainingState,
    ) -> None:
        self.config, self.folder, self.state = config, folder, state
        self.spec = definition(config.game)
        self.rules = self.spec.rules.parse(config.rules)
        self.architecture = Architecture(config.network, config.width, config.depth)
        self.pool = Pool(1 / self.rules.seats, state.pool)

        seated: set[str] = set()

        def load(name: str) -> AgentHandle:
            handle = load_agent((name, live.get(name, name)), self.spec, self.rules)
            # An object that keeps state by game id cannot also serve another seat or an evaluation.
            shared = handle.live and handle.hooks.games and name in seated
            seated.add(name)
            return handle.copy() if shared else handle

        self.evaluation_opponents = [load(name) for name in config.evaluate_against]

        # Seeds depend on the step, so that a resumed run is dealt new cards.
        def seed_for(use: str) -> int:
            return key_for(config.seed, use, state.imitated, state.steps) % 2**64

        # Its actor is set below, once the model exists.
        self.self_play_opponent = SelfPlayOpponent(torch.nn.Identity(), deterministic=False)
        live = {**live, SELF: self.self_play_opponent}
        opponents = {
            name: [load(name) for _ in range(1, self.rules.seats)] for name in config.blocks
        }
        self.vec_env = SelfPlayVecEnv(config, opponents)
        self.vec_env.seed(seed_for("deals"))
        self.rng = np.random.default_rng(seed_for("pool"))
        self.imitation = None
        if state.imitated < self.imitation_steps:
            seed = seed_for("lessons")  # another label would change what each seed trains
            self.imitation = Imitation(config, load(config.warm_start), seed)
        set_random_seed(seed_for("learning") % 2**32)
        self.model = self._make_model()
        self.policy = cast(Any, self.model.policy)
        if tensors:
            restore(self.policy, tensors)
        self.value = ValueLearner(config, state, self.policy, tensors)
        self.self_play_opponent.actor = self.policy.actor
        self.opponent_snapshot: int | None = None  # None while the learner plays itself

    def _make_model(self) -> MaskablePPO:
        config = self.config
        model = MaskablePPO(
            CardsPolicy,
            self.vec_env,
            learning_rate=lambda _: self._annealed(
                config.learning_rate, config.final_learning_rate
            ),
            n_steps=config.rollout,
            batch_size=min(config.minibatch, config.rollout_steps),
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip,
            rollout_buffer_class=_Minibatches,
            policy_kwargs={"spec": self.spec, "architecture": self.architecture},
            device=device_of(config.device),
        )
        model.set_logger(Logger(None, []))
        return model

    @property
    def imitation_steps(self) -> int:
        return self.config.warm_start_steps if self.config.warm_start else 0

    @property
    def _env_seconds(self) -> float:
        return self.vec_env.seconds + (self.imitation.seconds if self.imitation else 0.0)

    @property
    def _finished(self) -> bool:
        return self.state.steps >= self.config.steps and self.state.steps in self.state.pool

    def _annealed(self, first: float, last: float) -> float:
        return first + (last - first) * min(1.0, self.state.steps / self.config.steps)

    def run(
        self, progress: Callable[[TrainingProgress], object], stopped: Callable[[], bool]
    ) -> None:
        """Train to the configured steps, or until `stopped()`, and leave a checkpoint."""
        config, state = self.config, self.state
        self.folder.open(config, state)
        first = state.imitated + state.steps
        began = saved = time.monotonic()
        with SummaryWriter(self.folder / TENSORBOARD, purge_step=first + 1) as writer:
            while not (self._finished or stopped()):
                start, env_seconds = time.monotonic(), self._env_seconds
                evaluations = len(state.evaluations)
                try:
                    metrics = self._advance()
                except FloatingPointError as error:
                    raise InputError(
                        f"training diverged after {state.imitated + state.steps:,} steps: {error}. "
                        f"{self.folder.path} keeps its last good checkpoint and policies. Try a "
                        "lower learning_rate"
                    ) from None
                now, done = time.monotonic(), state.imitated + state.steps
                state.seconds += now - start
                state.environment_seconds += self._env_seconds - env_seconds
                speed = (done - first) / (now - began)
                for name, value in (metrics | {"time/steps_per_second": speed}).items():
                    writer.add_scalar(name, value, done)
                evaluated = len(state.evaluations) > evaluations
                if evaluated or now - saved > CHECKPOINT_SECONDS:
                    self._checkpoint()
                    saved = now
                if evaluated:
                    self.folder.write_results(config, state)
                latest = (
                    state.evaluations[-len(self.evaluation_opponents)]
                    if state.evaluations
                    else None
                )
                progress(TrainingProgress(done, self.imitation_steps + config.steps, speed, latest))
        self._checkpoint()

    def _advance(self) -> dict[str, float]:
        """One round of imitation, one PPO iteration or an evaluation alone. Returns metrics."""
        config, state = self.config, self.state
        if self.imitation and state.imitated < self.imitation_steps:
            remaining = 1 - state.imitated / self.imitation_steps
            state.imitated += config.rollout_steps
            return self._finite(self.imitation.train(self.policy, IMITATION_RATE * remaining))
        if not state.evaluations or state.steps >= config.steps:  # it resumed with fewer steps
            return self._evaluate()
        rollouts = state.steps // config.rollout_steps
        if POOL in config.opponents and rollouts % ROLLOUTS_PER_OPPONENT == 0:
            self._change_opponent(rollouts // ROLLOUTS_PER_OPPONENT)
        self.model.ent_coef = self._annealed(config.entropy, config.final_entropy)
        callback = self.value.callback(against_snapshot=self.opponent_snapshot is not None)
        self.model.learn(config.rollout_steps, callback, reset_num_timesteps=False)
        state.steps += config.rollout_steps
        metrics = self._finite(dict(self.model.logger.name_to_value))
        for name, block in self.vec_env.blocks.items():
            score, games = block.take_score()
            if name == SELF and self.opponent_snapshot is not None:
                self.pool.update(self.opponent_snapshot, score, games)
                name = POOL
            if games:
                metrics[f"score/{name}"] = score
        # Evaluations are evenly spaced, and the last is at the end of the run.
        phase = state.steps * config.evaluations % config.steps
        due = phase < config.rollout_steps * config.evaluations
        return metrics | (self._evaluate() if due else {})

    def _finite(self, metrics: dict[str, float]) -> dict[str, float]:
        """An update's metrics, if it left nothing that must never be saved."""
        for name, value in metrics.items():
            if name.endswith("loss") and not math.isfinite(value):
                raise FloatingPointError(f"{name} is not finite")
        if not all(weights.isfinite().all() for weights in self.policy.parameters()):
            raise FloatingPointError("the weights are not finite")
        return metrics

    def _change_opponent(self, period: int) -> None:
        """Play a snapshot or the learner itself, interleaved evenly in the shares of the mix."""
        share = self.config.opponents[POOL] / self.config.blocks[SELF]
        if int((period + 1) * share) > int(period * share):
            self.opponent_snapshot = self.pool.sample(self.rng)
            snapshot = self.folder.read_snapshot(self.opponent_snapshot)
            self.self_play_opponent.actor = snapshot.actor.to(self.policy.device)
        else:
            self.opponent_snapshot, self.self_play_opponent.actor = None, self.policy.actor
        # Games in progress began against the previous opponent, so they do not count.
        self.vec_env.blocks[SELF].counted[:] = False

    def _evaluate(self) -> dict[str, float]:
        """Take a snapshot and score it on validation deals, unseen in training and matches."""
        config, steps = self.config, self.state.steps
        self._save_policy(self.folder.snapshot(steps))
        self.pool.add(steps)
        schedule = DealSchedule(self.spec, self.rules, config.seed, "validation")
        learner = load_agent(("<learner>", NetworkAgent(self.policy.actor)), self.spec, self.rules)
        metrics = {}
        for opponent in self.evaluation_opponents:
            entries = [Entry(handle.label, [handle]) for handle in (learner, opponent)]
            result = play_match(
                Driver(schedule, entries, config.evaluation_deals, 1, forfeits=False)
            )
            self.state.evaluations.append(
                Evaluation(steps, opponent.label, result.deals, result.score, *result.interval)
            )
            self.state.cut_short.append(result.cut_short)
            metrics[f"evaluation/{opponent.label}"] = result.score
            if result.cut_short:
                metrics[f"cut_short/{opponent.label}"] = result.cut_short / result.games
        return metrics

    def _save_policy(self, path: Path) -> None:
        training = {"steps_done": self.state.steps, **self.config.to_dict()}
        actor, head = self.policy.actor, self.value.head_to_save()
        save_policy(path, actor, self.architecture, self.spec, self.rules, training, head)

    def _checkpoint(self) -> None:
        self.folder.save_checkpoint(self.policy, self.state, self.value.tensors())
        self._save_policy(self.folder / LATEST)
