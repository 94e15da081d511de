"""A saved policy as an agent. The games' own networks play in kernels, and the rest in torch."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.global_state import network_threads, preserved_generators
from quatorze.agents.neural.agent import NetworkAgent, legal_logits, run_module, switches
from quatorze.agents.neural.networks.architecture import CARDS, MLP, kept_inputs
from quatorze.agents.neural.networks.spec import Forward, of_game
from quatorze.agents.neural.policy_file import BEST as BEST
from quatorze.agents.neural.policy_file import LATEST as LATEST
from quatorze.agents.neural.policy_file import PolicyFile, load_weights
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError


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
        self.file, self.path, self.label = file, file.path, str(file.path)
        self.about, self.definition, self.rules = file.about, file.spec, file.rules
        self.any_rules, network = any_rules, file.architecture
        self._compiled: Forward | None = None
        with self._explained():
            self._kept = kept_inputs(file.spec, network.history, network.hide)
            if network.kind == CARDS:
                build = of_game(file.spec).compiled
                self._compiled = build(file.weights, network.width, network.depth)
        if not self._compiled:
            _ = self.actor  # so that a network that cannot be rebuilt is refused now
        if network.history:
            self.history = network.history
        super().__init__(deterministic, seed)

    @classmethod
    def load(cls, path: Path, seed: int | None = None, given: Mapping[str, Any] = {}) -> Self:
        deterministic, *more = switches(given, deterministic=True, any_rules=False, trust=False)
        return cls(PolicyFile.read(path), deterministic, seed, *more)

    def __getstate__(self) -> dict[str, Any]:
        """Torch's modules are built again where they are needed: a user's may not pickle."""
        return {name: held for name, held in vars(self).items() if name not in ("actor", "_head")}

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (InputError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot use the policy {self.path}: {error}") from None

    @cached_property
    def actor(self) -> Any:
        """The network as a torch module."""
        import torch  # noqa: F401  (first, so that its generator and threads are looked after)

        with self._explained(), preserved_generators(), network_threads():
            actor = self.file.architecture.actor(self.definition)
            load_weights(actor, self.file.weights)
        return actor.requires_grad_(False).eval()

    @cached_property
    def _head(self) -> Any:
        from quatorze.agents.neural.networks.layers import ValueHead

        size = self.actor.summary_size
        with self._explained(), preserved_generators(), network_threads():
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
        head, legal = self._head, np.asarray(masks, np.bool_)
        with network_threads():
            return head(run_module(self.actor, self._visible(observations), legal)[1]).numpy()

    def identity(self) -> tuple[object, ...]:
        network = self.file.architecture
        weights = {name: array.astype(np.float64) for name, array in self.file.weights.items()}
        # The first two are all that identifies a policy of version 1.
        name = {CARDS: "Actor", MLP: "PlainActor"}.get(network.kind, "")
        more = network.history, network.hide, network.code and network.code.hash, network.options
        return (name, weights, *more) if any(more) else (name, weights)

    def check(self, definition: GameSpec, rules: Rules) -> None:
        self.file.check(definition, rules, self.any_rules)
