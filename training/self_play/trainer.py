"""One training run: rollouts and updates by MaskablePPO, with evaluations and checkpoints."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from torch.utils.tensorboard import SummaryWriter

from quatorze.agents.handle import AgentHandle
from quatorze.agents.loading import load_agent
from quatorze.agents.neural.networks import Architecture
from quatorze.agents.neural.saved import LATEST, NetworkAgent, SavedPolicy, save_policy
from quatorze.benchmarks.competition import play_match
from quatorze.benchmarks.match.deals import DealSchedule
from quatorze.benchmarks.match.driver import Driver
from quatorze.benchmarks.match.schedule import Entry
from quatorze.envs.core.registry import definition
from quatorze.envs.core.rng import key_for
from quatorze.envs.io.errors import InputError
from quatorze.training.run.config import POOL, SELF, Config
from quatorze.training.run.folder import TENSORBOARD, RunFolder, restore
from quatorze.training.run.progress import Evaluation, TrainingState
from quatorze.training.self_play.env import SelfPlayOpponent, SelfPlayVecEnv
from quatorze.training.self_play.imitation import Imitation
from quatorze.training.self_play.policy import CardsPolicy
from quatorze.training.self_play.pool import Pool

CHECKPOINT_SECONDS = 20.0
LESSON_RATE = 0.003  # the learning rate of a warm start, annealed to nothing
STINT = 8  # rollouts against one snapshot; several games' worth, so that most games count


class Report(NamedTuple):
    """What a progress bar shows. Warm-start steps count toward `done` and `total`."""

    done: int
    total: int
    steps_per_second: float
    latest: Evaluation | None


def device_of(name: str) -> torch.device:
    if name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.ones(1, device=name.lower()).mul(2).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from None


class Trainer:
    """Making one checks everything and writes nothing."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        live: Mapping[str, Any],
        tensors: dict[str, torch.Tensor],
        standing: TrainingState,
    ) -> None:
        self.config, self.folder, self.standing = config, folder, standing
        self.definition = definition(config.game)
        self.rules = self.definition.rules.parse(config.rules)
        self.architecture = Architecture(config.network, config.width, config.depth)
        self.pool = Pool(1 / self.rules.seats, standing.pool)

        def load(name: str) -> AgentHandle:
            return load_agent((name, live.get(name, name)), self.definition, self.rules)

        self.examiners = [load(name) for name in config.evaluate_against]

        # The step is in every seed, so that a resumed run meets fresh cards.
        def seed_for(use: str) -> int:
            return key_for(config.seed, use, standing.imitated, standing.steps) % 2**64

        self.sparring = SelfPlayOpponent(
            torch.nn.Identity(), deterministic=False
        )  # its actor comes below
        live = {**live, SELF: self.sparring}
        opponents = {
            name: [load(name) for _ in range(1, self.rules.seats)] for name in config.blocks
        }
        self.arena = SelfPlayVecEnv(config, opponents)
        self.arena.seed(seed_for("deals"))
        self.random = np.random.default_rng(seed_for("pool"))
        self.lessons = None
        if standing.imitated < self.imitation_steps:
            self.lessons = Imitation(config, load(config.warm_start), seed_for("lessons"))
        set_random_seed(seed_for("learning") % 2**32)
        self.model = self._make_model()
        self.policy = cast(Any, self.model.policy)
        if tensors:
            restore(self.policy, tensors)
        self.sparring.actor = self.policy.actor
        self.rival: int | None = None  # the snapshot being played, if it is not the learner itself

    def _make_model(self) -> MaskablePPO:
        config = self.config
        model = MaskablePPO(
            CardsPolicy,
            self.arena,
            learning_rate=lambda _: self._annealed(
                config.learning_rate, config.final_learning_rate
            ),
            n_steps=config.rollout,
            batch_size=min(config.minibatch, config.rollout_steps),
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip,
            policy_kwargs={"definition": self.definition, "architecture": self.architecture},
            device=device_of(config.device),
        )
        model.set_logger(Logger(None, []))
        return model

    @property
    def imitation_steps(self) -> int:
        return self.config.warm_start_steps if self.config.warm_start else 0

    @property
    def _game_seconds(self) -> float:
        return self.arena.seconds + (self.lessons.seconds if self.lessons else 0.0)

    def _annealed(self, first: float, last: float) -> float:
        return first + (last - first) * min(1.0, self.standing.steps / self.config.steps)

    def run(self, progress: Callable[[Report], object], stopped: Callable[[], bool]) -> None:
        """Train to the configured steps, or until `stopped()`, and leave a checkpoint."""
        config, standing = self.config, self.standing
        self.folder.open(config, standing)
        first = standing.imitated + standing.steps
        began = saved = time.monotonic()
        with SummaryWriter(self.folder / TENSORBOARD, purge_step=first + 1) as board:
            while standing.steps < config.steps and not stopped():
                start, in_games = time.monotonic(), self._game_seconds
                evaluations = len(standing.evaluations)
                figures = self._advance()
                now, done = time.monotonic(), standing.imitated + standing.steps
                standing.seconds += now - start
                standing.environment_seconds += self._game_seconds - in_games
                speed = (done - first) / (now - began)
                for name, value in (figures | {"time/steps_per_second": speed}).items():
                    board.add_scalar(name, value, done)
                evaluated = len(standing.evaluations) > evaluations
                if evaluated or now - saved > CHECKPOINT_SECONDS:
                    self._checkpoint()
                    saved = now
                if evaluated:
                    self.folder.publish(config, standing)
                latest = (
                    standing.evaluations[-len(self.examiners)] if standing.evaluations else None
                )
                progress(Report(done, self.imitation_steps + config.steps, speed, latest))
        self._checkpoint()

    def _advance(self) -> dict[str, float]:
        """The next piece of work. Returns its figures for TensorBoard."""
        config, standing = self.config, self.standing
        if self.lessons and standing.imitated < self.imitation_steps:
            left = 1 - standing.imitated / self.imitation_steps
            standing.imitated += config.rollout_steps
            return self.lessons.teach(self.policy, LESSON_RATE * left)
        if not standing.evaluations:
            return self._evaluate()
        if POOL in config.opponents and standing.steps // config.rollout_steps % STINT == 0:
            self._change_rival()
        self.model.ent_coef = self._annealed(config.entropy, config.final_entropy)
        self.model.learn(config.rollout_steps, reset_num_timesteps=False)
        standing.steps += config.rollout_steps
        figures = dict(self.model.logger.name_to_value)
        for name, block in self.arena.blocks.items():
            score, games = block.take_score()
            if name == SELF and self.rival is not None:
                self.pool.report(self.rival, score, games)
                name = POOL
            if games:
                figures[f"score/{name}"] = score
        # Evaluations fall at even shares of the run, the last at its end.
        into_share = standing.steps * config.evaluations % config.steps
        due = into_share < config.rollout_steps * config.evaluations
        return figures | (self._evaluate() if due else {})

    def _change_rival(self) -> None:
        """Stints against the pool are spread evenly among those against the learner itself."""
        share = self.config.opponents[POOL] / self.config.blocks[SELF]
        stint = self.standing.steps // self.config.rollout_steps // STINT
        if int((stint + 1) * share) > int(stint * share):
            self.rival = self.pool.draw(self.random)
            snapshot = SavedPolicy.load(self.folder.snapshot(self.rival))
            self.sparring.actor = snapshot.actor.to(self.policy.device)
        else:
            self.rival, self.sparring.actor = None, self.policy.actor
        self.arena.blocks[SELF].counted[:] = False  # games under way say nothing of the newcomer

    def _evaluate(self) -> dict[str, float]:
        """Take a snapshot, and play it on deals that neither training nor a match ever uses."""
        config, steps = self.config, self.standing.steps
        self._save_policy(self.folder.snapshot(steps))
        self.pool.add(steps)
        schedule = DealSchedule(self.definition, self.rules, config.seed, "validation")
        learner = load_agent(
            ("<learner>", NetworkAgent(self.policy.actor)), self.definition, self.rules
        )
        figures = {}
        for examiner in self.examiners:
            entries = [Entry(handle.label, [handle]) for handle in (learner, examiner)]
            result = play_match(
                Driver(schedule, entries, config.evaluation_deals, 1, forfeits=False)
            )
            self.standing.evaluations.append(
                Evaluation(steps, examiner.label, result.deals, result.score, *result.interval)
            )
            figures[f"evaluation/{examiner.label}"] = result.score
        return figures

    def _save_policy(self, path: Path) -> None:
        training = {"steps_done": self.standing.steps, **self.config.to_dict()}
        save_policy(
            path, self.policy.actor, self.architecture, self.definition, self.rules, training
        )

    def _checkpoint(self) -> None:
        self.folder.save_checkpoint(self.policy, self.standing)
        self._save_policy(self.folder / LATEST)
