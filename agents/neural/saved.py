"""Saved and shipped policies as agents."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.base import Hasher, PackagedAgent
from quatorze.agents.global_state import network_threads, preserved_generators
from quatorze.agents.neural.agent import NetworkAgent, legal_logits, run_module, switches
from quatorze.agents.neural.architecture import OUTS, kept_inputs
from quatorze.agents.neural.forward import Forward, of_game
from quatorze.agents.neural.policy_file import PolicyFile, load_weights
from quatorze.agents.player import (
    ArrayPlayer,
    Player,
    build_move,
    check_turn,
    check_view,
    earlier_decisions,
)
from quatorze.envs.core.events import EVENT_BYTES
from quatorze.envs.core.game import View
from quatorze.envs.core.recall import OwnMove
from quatorze.envs.core.registry import GAMES, definition
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import check_seed
from quatorze.envs.runtime.player import Games, Positions
from quatorze.support.errors import InputError

_MODULES = "actor", "_head"


class SavedPolicy(NetworkAgent):
    """A policy file, or a run's best. `about` holds its game, rules, network and training."""

    def __init__(
        self,
        file: PolicyFile,
        deterministic: bool = True,
        seed: int | None = None,
        any_rules: bool = False,
        trust: bool = False,
    ) -> None:
        file.check_trusted(trust)
        self.label, self.any_rules = str(file.path), any_rules
        self.swap(file)
        super().__init__(deterministic, seed)

    def swap(self, file: PolicyFile) -> None:
        """Play this file's weights from now on. In mid-game it must be of the same network."""
        self.file = file
        self.path = self.policy_file = file.path
        self.about, self.definition, self.rules = file.about, file.spec, file.rules
        self.trained_under, network = (file.spec, file.rules), file.architecture
        self.greedy = file.about.get("greedy") is True
        self._compiled: Forward | None = None
        for module in _MODULES:
            vars(self).pop(module, None)
        with _explained(self.file):
            self._kept = kept_inputs(file.spec, network.history, network.hide)
            if network.has_kernels:
                self._compiled = network.compiled(file.spec, file.weights)
        if not self._compiled:
            _ = self.actor  # A network that cannot be rebuilt is refused now.
        if network.history:
            self.history = network.history

    def __getstate__(self) -> dict[str, Any]:
        """Torch's modules are built again where they are needed: a user's may not pickle."""
        return {name: held for name, held in vars(self).items() if name not in _MODULES}

    @cached_property
    def actor(self) -> Any:
        """The network as a torch module."""
        import torch  # noqa: F401  (first, so that its generator and threads are looked after)

        with _explained(self.file), preserved_generators(), network_threads():
            actor = self.file.architecture.actor(self.definition)
            load_weights(actor, self.file.weights)
        return actor.requires_grad_(False).eval()

    @cached_property
    def _head(self) -> Any:
        from quatorze.agents.neural.layers import ValueHead

        size = self.actor.summary_size
        with _explained(self.file), preserved_generators(), network_threads():
            head = ValueHead(size, self.about["training"]["reward"], self.rules.seats)
            load_weights(head, self.file.value)
        return head.requires_grad_(False)

    def _visible(self, observations: NDArray[np.uint8]) -> NDArray[np.uint8]:
        observations = np.asarray(observations, np.uint8)
        size = self.definition.with_history(self.history).observation.size
        if observations.shape[1:] != (size,):
            raise InputError(f"expected rows of {size} values, not shape {observations.shape}")
        return observations if self._kept is None else observations * self._kept

    def logits(self, observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> NDArray[Any]:
        if self._compiled:
            plain = self._kept is None
            return self._compiled(observations if plain else self._visible(observations), masks)[0]
        return legal_logits(run_module(self.actor, self._visible(observations), masks)[0], masks)

    def state_values(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        if not self.file.value:
            return None
        legal = np.asarray(masks, np.bool_)
        return self._values(run_module(self.actor, self._visible(observations), legal)[1])

    @network_threads()
    def _values(self, summaries: Any) -> NDArray[np.float32]:
        return self._head(summaries).numpy()

    @property
    def values_wins(self) -> bool:  # type: ignore[override]
        return self.about.get("training", {}).get("reward") == "win"

    def network(self) -> tuple[Any, ...]:
        network = self.file.architecture
        weights = {name: array.astype(np.float64) for name, array in self.file.weights.items()}
        # A policy that uses none of these keeps the hash that it had before they existed.
        more = network.history, network.hide, network.code and network.code.hash, network.options
        return (network.kind, weights, *more) if any(more) else (network.kind, weights)


class RecurrentPolicy(SavedPolicy):
    """A policy whose network keeps a memory for each seat.

    Its methods take `games`, and it keeps the memories by game id. A caller that branches games, as
    a search does, keeps them itself, and gives them in place of `games`. Given a view, the policy
    rebuilds its memory from the seat's earlier turns.
    """

    recurrent = True

    def form(self) -> tuple[type[Player], dict[str, Any]]:
        return _RecurrentPlayer, {}

    def network(self) -> tuple[Any, ...]:
        return *super().network(), self.file.architecture.skip_forced

    def new_game(self, seed: int | None) -> None:
        super().new_game(seed)
        self._by_game = self.new_memory(1)
        # By seat, this holds the moves that `choose` has made, by the history before each.
        self._chosen: dict[int, dict[bytes, OwnMove]] = {}

    @network_threads()
    def new_memory(self, rows: int) -> NDArray[Any]:
        return self.actor.initial_memory(rows).numpy(force=True).copy()

    def _memory(self, games: Games | NDArray[Any]) -> NDArray[Any]:
        if not isinstance(games, Games):
            return games
        if (more := games.capacity - len(self._by_game)) > 0:
            self._by_game = np.concatenate([self._by_game, self.new_memory(more)])
        memory = self._by_game[games.ids]
        if starting := np.count_nonzero(games.starts):
            memory[games.starts] = self.new_memory(int(starting))
        return memory

    def _steps(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where training stepped the memory. A question that its rules never put is left out."""
        unlearnt = np.count_nonzero(masks[:, list(self._unlearnt)], axis=1)
        has_choice = np.count_nonzero(masks, axis=1) - unlearnt > 1
        return has_choice if self.file.architecture.skip_forced else has_choice | (unlearnt == 0)

    def follow(
        self, observations: NDArray[np.uint8], masks: NDArray[np.bool_], memory: NDArray[Any]
    ) -> NDArray[Any]:
        """Step these memories in place, and return the logits."""
        logits, _, after, *_ = run_module(self.actor, self._visible(observations), masks, memory)
        steps = self._steps(masks)
        memory[steps] = after.numpy()[steps]
        return legal_logits(logits, masks)

    def act(self, observations: NDArray[np.uint8], masks: NDArray[Any], games: Any) -> Any:  # type: ignore[override]
        legal, memory = np.asarray(masks, np.bool_), self._memory(games)
        actions = self._actions(self.follow(observations, legal, memory), legal)
        if isinstance(games, Games):
            self._by_game[games.ids] = memory
        return actions

    def action_probabilities(self, observations: Any, masks: Any, games: Any) -> Any:  # type: ignore[override]
        legal, memory = np.asarray(masks, np.bool_), self._memory(games).copy()
        return self._probabilities(self.follow(observations, legal, memory), legal)

    def state_values(self, observations: Any, masks: Any, games: Any) -> Any:  # type: ignore[override]
        if not self.file.value:
            return None
        arrays = self._visible(observations), np.asarray(masks, np.bool_), self._memory(games)
        return self._values(run_module(self.actor, *arrays)[1])

    def recall(self, view: View) -> NDArray[Any]:
        """The seat's memory as this view's move begins, as an array of one row."""
        import torch

        from quatorze.agents.neural.actors import unroll

        decisions = list(earlier_decisions(view, self._own_moves(view), self.history))
        decisions = [one for one in decisions if self._steps(one[1][None])[0]]
        if not decisions:
            return self.new_memory(1)
        observations, masks = map(np.stack, zip(*decisions, strict=True))
        arrays = self._visible(observations), masks, self.new_memory(1)
        with torch.inference_mode(), network_threads():
            seen, legal, first = map(torch.tensor, arrays)
            memories: Any = unroll(self.actor, seen, legal, first, [1] * len(masks)).memory
        return memories[-1:].numpy().copy()

    def _own_moves(self, view: View) -> list[OwnMove]:
        """A move's text has its picks in a fixed order, so the order that it took comes first."""
        chosen = self._chosen.get(view.seat, {})
        known = [move for then, move in chosen.items() if view._recall.encoded.endswith(then)]
        known = [move for move in known if move.states.tobytes() != view._states.tobytes()]
        if (moves := view._turns()) is None:
            if view.has_moved and not known:
                raise InputError(
                    f"{self.label} has a memory, and a view that was pickled has lost the seat's "
                    "earlier turns. Let it choose all of that seat's moves"
                )
            return known
        taken = {(one.states.tobytes(), frozenset(one.actions)): one for one in known}
        return [taken.get((one.states.tobytes(), frozenset(one.actions)), one) for one in moves]

    def choose(self, view: View) -> str:
        check_turn(view)
        self.check(view.definition, view.rules)
        memory, order = self.recall(view), list[int]()

        def pick(observation: "NDArray[np.uint8]", mask: "NDArray[np.bool_]") -> int:
            order.append(self.act(observation[None], mask[None], memory).item())
            return order[-1]

        move = build_move(view, pick, self.history)
        encoded = view._recall.encoded
        if not view.has_moved:
            self._chosen[view.seat] = {}
        made = OwnMove(view._states, tuple(order), len(encoded) // EVENT_BYTES)
        self._chosen.setdefault(view.seat, {})[encoded] = made
        return move


class _RecurrentPlayer(ArrayPlayer):
    def choose(self, view: View) -> str:
        return self.agent.choose(view)

    def new_memory(self, rows: int) -> NDArray[Any]:
        return self.agent.new_memory(rows)

    def recall(self, view: View) -> NDArray[Any]:
        return self.agent.recall(view)

    def follow(self, positions: Positions) -> None:
        self.agent.follow(*self._arguments("act", positions))


def saved_policy(
    file: PolicyFile,
    deterministic: bool = True,
    seed: int | None = None,
    any_rules: bool = False,
    trust: bool = False,
) -> SavedPolicy:
    """The agent of a policy's file."""
    file.check_trusted(trust)
    with _explained(file), preserved_generators():
        kind = RecurrentPolicy if file.architecture.is_recurrent() else SavedPolicy
    return kind(file, deterministic, seed, any_rules, trust)


def load_policy(path: Path, seed: int | None, given: Mapping[str, Any]) -> SavedPolicy:
    """The same, for a path and the parameters of its name."""
    deterministic, *more = switches(given, deterministic=True, any_rules=False, trust=False)
    return saved_policy(PolicyFile.read(path), deterministic, seed, *more)


@contextlib.contextmanager
def _explained(file: PolicyFile) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot use the policy {file.path}: {error}") from None


FOLDERS = Path(__file__).parents[1]  # it has a folder for each name


@cache
def _shipped_file(name: str, game: str, rules: Rules, quick: bool) -> str:
    """The policy for these rules' essentials, and for their speciality too if there is one.

    An `outs` network comes first, as the strongest, unless a `quick` one is wanted.
    """
    general = "-".join(map(str, (game, *rules.essentials().values())))
    stems = [f"{general}-{OUTS}", f"{general}-{rules.speciality()}", general]
    for stem in stems[quick:]:
        if (FOLDERS / (file := f"{name}/{stem}.safetensors")).is_file():
            return file
    essentials = ", ".join(f"{rule}={value}" for rule, value in rules.essentials().items())
    raise InputError(
        f"{name} has no {'quick ' * quick}policy for {game} with {essentials}. Train one with "
        "`quatorze train`, or choose another agent, such as heuristic"
    )


class Shipped(PackagedAgent):
    """Plays each game with the policy that was trained for the rules nearest to its own."""

    _fixed = "seed", "any_rules", "quick"

    def __init__(self, name: str, seed: int | None, given: Mapping[str, Any]) -> None:
        self.label = self._name = name
        self.deterministic, self._any_rules, self._quick = switches(
            given, deterministic=True, any_rules=False, quick=False
        )
        self._policies: dict[str, SavedPolicy] = {}
        self.new_game(seed)

    def new_game(self, seed: int | None) -> None:
        self._seed = check_seed(seed)
        for policy in self._policies.values():
            policy.new_game(self._seed)

    def policy_for(self, definition: GameSpec, rules: Rules) -> SavedPolicy:
        file = _shipped_file(self._name, definition.name, rules, self._quick)
        if (policy := self._policies.get(file)) is None:
            policy = self._policies[file] = SavedPolicy(
                PolicyFile.read(FOLDERS / file), self.deterministic, self._seed, self._any_rules
            )
            policy.label = self._name
        policy.deterministic = self.deterministic  # It may have been set since.
        return policy

    def identity(self, digest: Hasher) -> object:
        return self.policy_for(digest.spec, digest.rules).identity(digest)

    def check(self, definition: GameSpec, rules: Rules) -> None:
        self.policy_for(definition, rules).check(definition, rules)

    def networks(self, spec: GameSpec, rules: Rules) -> list[NetworkAgent]:
        return [self.policy_for(spec, rules)]

    def choose(self, view: View) -> str:
        check_view(view)
        return self.policy_for(view.definition, view.rules).choose(view)

    def act(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> NDArray[np.int64]:
        return self._policy_of(observations).act(observations, masks)

    def action_probabilities(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        return self._policy_of(observations).action_probabilities(observations, masks)

    def state_values(self, observations: NDArray[np.uint8], masks: NDArray[Any]) -> Any:
        return self._policy_of(observations).state_values(observations, masks)

    def _policy_of(self, observations: NDArray[np.uint8]) -> SavedPolicy:
        for game in map(definition, GAMES):
            if np.shape(observations)[1:] == (game.observation.size,):
                rules = of_game(game).rules_of(np.asarray(observations[0], np.uint8))
                return self.policy_for(game, rules)
        raise InputError(f"no game has observations of shape {np.shape(observations)}")
