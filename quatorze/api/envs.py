"""The environments, made from names."""

from typing import TYPE_CHECKING, Any

from quatorze.agents.handle import AgentHandle
from quatorze.agents.loading import load_agent
from quatorze.envs.adapters.batch import Batch
from quatorze.envs.adapters.gym import SingleAgentEnv, SingleAgentVectorEnv
from quatorze.envs.runtime.config import EnvConfig
from quatorze.envs.runtime.single_agent import SingleAgentCore

if TYPE_CHECKING:
    from quatorze.training.vec_env import SingleAgentVecEnv

make_batch = Batch


def _opponents(config: EnvConfig, opponent: Any) -> list[AgentHandle]:
    """One agent for all the other seats, or a list with one for each, in the order of play."""
    given = opponent if isinstance(opponent, list) else [opponent] * (config.rules.seats - 1)
    return [load_agent(agent, config.spec, config.rules) for agent in given]


class GymnasiumEnv(SingleAgentEnv):
    """What `gymnasium.make` gives. The arguments are those of `make_vec_env`, and for rendering."""

    def __init__(
        self,
        game: str,
        *,
        opponent: Any = "greedy",
        seat: int | None = None,
        reward: str = "win",
        on_illegal: str = "lose",
        render_mode: str | None = None,
        render_seat: int | str | None = None,
        **rules: Any,
    ) -> None:
        config = EnvConfig(game, reward, on_illegal, rules)
        super().__init__(config, _opponents(config, opponent), seat, render_mode, render_seat)


def make_vector_env(
    game: str,
    num_envs: int = 1,
    *,
    opponent: Any = "greedy",
    seat: int | None = None,
    reward: str = "win",
    on_illegal: str = "lose",
    **rules: Any,
) -> SingleAgentVectorEnv:
    """What `gymnasium.make_vec` gives."""
    config = EnvConfig(game, reward, on_illegal, rules)
    return SingleAgentVectorEnv(config, num_envs, _opponents(config, opponent), seat)


def make_vec_env(
    game: str,
    num_envs: int = 1,
    opponent: Any = "greedy",
    seed: int | None = None,
    *,
    seat: int | None = None,
    reward: str = "win",
    on_illegal: str = "lose",
    **rules: Any,
) -> "SingleAgentVecEnv":
    """Make a Stable-Baselines3 VecEnv in which the learner holds one seat of each game.

    Args:
        game: "piquet" or "le14".
        num_envs: The number of games played at once.
        opponent: An agent for all the other seats, or a list with one for each, in order of play.
        seed: Fixes the cards, the seats and the opponents' choices.
        seat: The learner's seat; by default it is drawn for each game.
        reward: "win" or "margin".
        on_illegal: An action outside the mask loses the game ("lose"), or is an error ("raise").
        **rules: The game's options.

    Returns:
        A VecEnv with `action_masks()`, for MaskablePPO.
    """
    from quatorze.training.vec_env import SingleAgentVecEnv  # imports torch

    config = EnvConfig(game, reward, on_illegal, rules)
    return SingleAgentVecEnv(
        SingleAgentCore(config, num_envs, _opponents(config, opponent), seat), seed
    )
