"""The environments, made from names."""

from typing import TYPE_CHECKING, Any

from quatorze.envs.batch import Batch
from quatorze.envs.gym import OneSeatEnv, OneSeatVectorEnv
from quatorze.envs.one_seat import OneSeat
from quatorze.envs.settings import Settings
from quatorze.names import entrant

if TYPE_CHECKING:
    from quatorze.training.vec_env import OneSeatVecEnv

make_batch = Batch


def _opponents(settings: Settings, opponent: Any) -> list[Any]:
    """One agent for all the other seats, or a list with one for each, in the order of play."""
    given = opponent if isinstance(opponent, list) else [opponent] * (settings.rules.seats - 1)
    return [entrant(agent).make() for agent in given]


class GymnasiumEnv(OneSeatEnv):
    """What `gymnasium.make` gives. The seat is drawn each game unless `seat` fixes it."""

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
        settings = Settings(game, reward, on_illegal, rules)
        super().__init__(settings, _opponents(settings, opponent), seat, render_mode, render_seat)


def make_vector_env(
    game: str,
    num_envs: int = 1,
    *,
    opponent: Any = "greedy",
    seat: int | None = None,
    reward: str = "win",
    on_illegal: str = "lose",
    **rules: Any,
) -> OneSeatVectorEnv:
    """What `gymnasium.make_vec` gives."""
    settings = Settings(game, reward, on_illegal, rules)
    return OneSeatVectorEnv(settings, num_envs, _opponents(settings, opponent), seat)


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
) -> "OneSeatVecEnv":
    """A Stable-Baselines3 VecEnv with one seat a lane."""
    from quatorze.training.vec_env import OneSeatVecEnv  # imports torch

    settings = Settings(game, reward, on_illegal, rules)
    return OneSeatVecEnv(OneSeat(settings, num_envs, _opponents(settings, opponent), seat), seed)
