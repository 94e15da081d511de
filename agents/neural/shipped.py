"""`pretrained` and `expert`: the policies that come in the package, by the kind of game."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.base import BaseAgent
from quatorze.agents.moves import check_view, choose_by_acting
from quatorze.agents.neural.agent import switches
from quatorze.agents.neural.networks.spec import of_game
from quatorze.agents.neural.policy_file import PolicyFile
from quatorze.agents.neural.saved import SavedPolicy
from quatorze.envs.core.game import View
from quatorze.envs.core.registry import GAMES, definition
from quatorze.envs.core.rng import check_seed
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError

FOLDERS = Path(__file__).parents[1]  # it has a folder for each name


class Shipped(BaseAgent):
    """Plays each game with the policy that was trained for its essential rules."""

    def __init__(self, name: str, seed: int | None, given: Mapping[str, Any]) -> None:
        self.label = self._name = name
        (self.deterministic,) = switches(given, deterministic=True)
        self._policies: dict[str, SavedPolicy] = {}
        self.new_game(seed)

    def new_game(self, seed: int | None) -> None:
        self._seed = check_seed(seed)
        for policy in self._policies.values():
            policy.new_game(self._seed)

    def _policy(self, game: str, essentials: Mapping[str, Any]) -> SavedPolicy:
        name = "-".join(map(str, (game, *essentials.values())))
        if name not in self._policies:
            path = FOLDERS / self._name / f"{name}.safetensors"
            if not path.is_file():
                rules = ", ".join(f"{rule}={value}" for rule, value in essentials.items())
                raise InputError(
                    f"{self._name} has no policy for {game} with {rules}. Train one with "
                    "`quatorze train`, or choose another agent, such as heuristic"
                )
            self._policies[name] = SavedPolicy(
                PolicyFile.read(path), self.deterministic, self._seed
            )
        return self._policies[name]

    def policy_for(self, definition: GameSpec, rules: Rules) -> SavedPolicy:
        return self._policy(definition.name, rules.essentials())

    def check(self, definition: GameSpec, rules: Rules) -> None:
        self.policy_for(definition, rules)

    def choose(self, view: View) -> str:
        check_view(view)
        return choose_by_acting(self.policy_for(view.definition, view.rules), view)

    def act(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> NDArray[np.int64]:
        return self._policy_of(observations).act(observations, masks)

    def action_probabilities(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        return self._policy_of(observations).action_probabilities(observations, masks)

    def state_values(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        return self._policy_of(observations).state_values(observations, masks)

    def _policy_of(self, observations: NDArray[np.uint8]) -> SavedPolicy:
        for game in map(definition, GAMES):
            if np.shape(observations)[1:] == (game.observation.size,):
                essentials = of_game(game).essentials(observations[0])
                return self._policy(game.name, essentials)
        raise InputError(f"no game has observations of shape {np.shape(observations)}")
