"""`lookahead`: the search as an agent."""

import copy
import pkgutil
from typing import Any, Self

import numpy as np

from quatorze.agents.base import CompositeAgent
from quatorze.agents.builtin import Parameter
from quatorze.agents.loading import load_agent, load_member, shipped_players
from quatorze.agents.names import EXPERT
from quatorze.agents.player import Player, check_turn
from quatorze.agents.search.belief import OpponentModel
from quatorze.agents.search.rollouts import Search
from quatorze.envs.core.game import View
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import check_seed
from quatorze.support.errors import InputError, unknown
from quatorze.support.parsing import unbracketed

VERSION = 1  # stored results hold it, so raise it if any move changes
MAX_ROWS = 2**18  # of worlds at once, which keeps a search under about 1 GB
PARAMETERS = {
    "worlds": Parameter(128, 2, MAX_ROWS, "the worlds on which each candidate is rolled out"),
    "candidates": Parameter(12, 2, 4096, "the most moves that are tried"),
    "horizon": Parameter(0, 0, 10_000, "the turns after which a value ends a rollout; 0 for none"),
    "samples": Parameter(8, 1, 1024, "the uniform worlds that are weighed for each one kept"),
    "smoothing": Parameter(0.02, 1e-6, 100, "added to the probability of each opponent's action"),
    "caution": Parameter(1.0, 0, 100, "how much evidence it takes to leave the policy's move"),
    "margin": Parameter(0.1, 0, 100, "the weight of the margin, beside 1 for a win"),
}
_DEFAULTS = {name: parameter.default for name, parameter in PARAMETERS.items()}


class Lookahead(CompositeAgent):
    """Improves on a policy by rolling out candidate moves in likely worlds.

    Args:
        policy: Proposes moves and plays on for this seat: any agent that is compiled or has `act`,
            by name or as an object. By default it is the first of `expert:quick=true`,
            `pretrained` and `heuristic` that plays under the rules.
        opponent: The model of the other seats, for beliefs and rollouts. By default the policy.
        seed: Fixes the agent's own randomness.
        **parameters: `worlds`, `candidates`, `horizon`, `samples`, `smoothing`, `caution` and
            `margin`.

    Attributes:
        parameters: Those that were given. A game may have defaults of its own for the rest.
        members: The policy and the opponent as they were given, without those left to default.
    """

    label = "lookahead"

    def __init__(
        self, policy: Any = None, opponent: Any = None, seed: int | None = None, **parameters: Any
    ) -> None:
        for name in parameters.keys() - PARAMETERS.keys():
            raise unknown("parameter of lookahead", name, ["policy", "opponent", *PARAMETERS])
        self.parameters = {
            name: PARAMETERS[name].checked(name, value) for name, value in parameters.items()
        }
        for name in ("candidates", "samples"):
            largest = _DEFAULTS | self.parameters
            if (rows := largest["worlds"] * largest[name]) > MAX_ROWS:
                raise InputError(f"worlds times {name} can be at most {MAX_ROWS:,}, not {rows:,}")
        given = {"policy": policy, "opponent": opponent}
        given = {role: _plain(agent) for role, agent in given.items() if agent is not None}
        self._roles, self.members = list(given), list(given.values())
        self.players = [load_member(member, "lookahead") for member in self.members]
        self._searches: dict[tuple[str, Rules], Search] = {}
        self._fixed += ("policy", "opponent", "members", "parameters", *PARAMETERS)
        self.new_game(seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_searches": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies share their policies, which keep nothing from one search to the next."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _rng=copy.deepcopy(self._rng))
        return twin

    def new_game(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(check_seed(seed))

    def settings(self, game: str) -> dict[str, float]:
        """Every parameter's value in this game."""
        own = pkgutil.resolve_name(f"quatorze.agents.{game}.built_ins:LOOKAHEAD")
        return _DEFAULTS | own | self.parameters

    def check(self, definition: GameSpec, rules: Rules) -> None:
        self.search_for(definition, rules)

    def search_for(self, spec: GameSpec, rules: Rules) -> Search:
        if (spec.name, rules) not in self._searches:
            players = {
                role: _for_search(player, spec, rules)
                for role, player in zip(self._roles, self.players, strict=True)
            }
            policy = players.get("policy") or strongest_policy(spec, rules)
            # An agent with memory cannot tell two seats of one game apart.
            itself = policy.copy() if policy.traits.tracks_games else policy
            opponent = players.get("opponent", itself)
            # The policy is only a guess at the opponent, and its probabilities hedge that guess.
            by_choices = "opponent" in players and opponent.deterministic
            settings = self.settings(spec.name)
            model = OpponentModel(opponent, by_choices, settings["smoothing"])
            self._searches[spec.name, rules] = Search(policy, model, settings)
        return self._searches[spec.name, rules]

    def arrangement(self, spec: GameSpec, rules: Rules) -> object:
        default = [] if "policy" in self._roles else [self.search_for(spec, rules).policy.label]
        if default == [EXPERT] and rules.speciality():
            default.append(rules.speciality())  # Results from its general network must not go on.
        return VERSION, [*self._roles, *default], self.settings(spec.name)

    def networks(self, spec: GameSpec, rules: Rules) -> list[Any]:
        search = self.search_for(spec, rules)
        return search.policy.networks(spec, rules) + search.opponent.player.networks(spec, rules)

    def description(self, spec: GameSpec, rules: Rules) -> dict[str, Any]:
        search = self.search_for(spec, rules)
        labels = {"policy": search.policy.label, "opponent": search.opponent.player.label}
        return {"version": VERSION, "parameters": labels | self.settings(spec.name)}

    def choose(self, view: View) -> str:
        check_turn(view)
        return self.search_for(view.definition, view.rules).choose(view, self._rng)


def as_lookahead(agent: Any, if_quick: bool = False) -> Lookahead:
    """The agent itself if it is a search, and otherwise the search on top of it.

    Args:
        agent: A name or an object. With `if_quick`, a player that was checked for its game.
        if_quick: In place of a policy that is too slow for rollouts, take the default.
    """
    player = load_member(agent, "lookahead")
    if isinstance(player.agent, Lookahead):
        return player.agent
    too_slow = if_quick and (agent.slow or not agent.traits.batched)
    return Lookahead(None if too_slow else (player.label, player.agent))


def strongest_policy(spec: GameSpec, rules: Rules) -> Player:
    """The first shipped network that is quick enough for rollouts, or else `heuristic`."""
    network = next(shipped_players(spec, rules, quick=True), None)
    return network or load_agent("heuristic", spec, rules, 0)


def _plain(given: Any) -> Any:
    """A name without its brackets. A folder that is named by a number arrives as one."""
    return unbracketed(str(given)) if isinstance(given, str | int | float) else given


def _for_search(member: Player, spec: GameSpec, rules: Rules) -> Player:
    player = load_agent((member.label, member.agent), spec, rules)
    if not player.traits.batched:
        raise InputError(
            f"lookahead asks about thousands of positions at once, and {player.label} only chooses "
            "one move at a time. Give it a compiled agent, a network, or an agent with act"
        )
    return player
