"""RLlib's PPO in self-play on the PettingZoo environment: one masked policy in every seat."""

import os
import tempfile
from pathlib import Path

# Ray reads these as it is imported. The first keeps it on loopback, on Linux too.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import pettingzoo
import ray
import torch
import typer
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env import PettingZooEnv
from ray.tune import register_env
from torch import nn

import quatorze

ROLLOUT = 4096


class Masked(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.high = torch.tensor(self.observation_space["observation"].high, dtype=torch.float32)
        self.body = nn.Sequential(nn.Linear(len(self.high), 128), nn.ReLU())
        self.actor, self.critic = nn.Linear(128, self.action_space.n), nn.Linear(128, 1)

    def logits(self, observation, action_mask):
        return self.actor(self.body(observation / self.high)).masked_fill(action_mask == 0, -1e9)

    def _forward(self, batch, **_):
        return {Columns.ACTION_DIST_INPUTS: self.logits(**batch[Columns.OBS])}

    def compute_values(self, batch, embeddings=None):
        return self.critic(self.body(batch[Columns.OBS]["observation"] / self.high))[..., 0]

    def act(self, observations, masks):
        logits = self.logits(torch.tensor(observations), torch.tensor(masks))
        return torch.distributions.Categorical(logits=logits).sample().numpy()


def start_ray(home):
    """With no cluster file in its home, Ray asks the network which cloud it is on, even with
    usage statistics off. So it gets a home with an empty one."""
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    own, os.environ["HOME"] = str(Path.home()), home
    try:
        ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=10**8)
    finally:
        os.environ["HOME"] = own


def report(when, game, agent):
    result = quatorze.match(game, [agent, "random"], deals=500)
    low, high = result.interval
    print(f"{when}: {result.score:.3f} [{low:.3f}, {high:.3f}], {result.forfeited} forfeited")


def train(game, steps, seed):
    def make(_):
        name = f"quatorze/{game}-v0"
        return PettingZooEnv(pettingzoo.make("aec", name, reward="margin", on_illegal="raise"))

    register_env("quatorze", make)
    ppo = (
        PPOConfig()
        # RLlib's check of an environment plays random actions without the mask.
        .environment("quatorze", disable_env_checking=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=32, batch_mode="complete_episodes")
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=Masked))
        .training(train_batch_size_per_learner=ROLLOUT, minibatch_size=512, num_epochs=3)
        .training(lr=2e-3, gamma=1, lambda_=0.9, entropy_coeff=0.01, use_kl_loss=False)
        .debugging(seed=seed)
        .build_algo()
    )
    report("untrained", game, ppo.get_module("shared"))
    for _ in range(0, steps, ROLLOUT):
        ppo.train()
    report("trained", game, ppo.get_module("shared"))
    ppo.stop()


def main(game: str = "piquet", steps: int = 60_000, seed: int = 0):
    with tempfile.TemporaryDirectory() as home:
        start_ray(home)
        try:
            train(game, steps, seed)
        finally:
            ray.shutdown()


if __name__ == "__main__":
    typer.run(main)
