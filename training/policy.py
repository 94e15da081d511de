"""A run's network, built in or a user's: its actor, its critic and their optimiser."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from quatorze.agents.neural import actors
from quatorze.agents.neural.architecture import Architecture, kept_inputs
from quatorze.agents.neural.forward import Forward
from quatorze.agents.neural.policy_file import load_weights, under
from quatorze.agents.neural.tensors import as_arrays
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.jit.arrays import FlagRows, Floats, Ints, Matrix
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.runtime.collector import NO_ROW, Decisions
from quatorze.support.errors import InputError

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Output(NamedTuple):
    """What the network says of some decisions, with a row for each.

    Attributes:
        logits: Those of illegal actions are about -1e8.
        values: The critic's. They are NaN if it needs the hidden cards, and was given none.
        summary: The actor's.
        memory: After each decision, if the network is recurrent.
        outputs: The dict with which a user's network ends its results.
    """

    logits: Tensor
    values: Tensor
    summary: Tensor
    memory: Tensor | None = None
    outputs: Mapping[str, Tensor] = {}


class Policy(nn.Module):
    """The actor sees only the seat's observation. The critic may also see the hidden cards.

    Attributes:
        spec: The game's, with the run's history.
        recurrent: Whether the actor keeps a memory for each seat.
    """

    def __init__(self, spec: GameSpec, architecture: Architecture, sees_hidden: bool) -> None:
        super().__init__()
        self.spec, self.architecture, self.device = spec, architecture, torch.device("cpu")
        self.actor = architecture.actor(spec)
        self.critic = architecture.critic(spec, self.actor, sees_hidden)
        self.recurrent = self.initial_memory(1) is not None
        self._compiled: Forward | None = None
        self._played: dict[str, NDArray[Any]] = {}

    def prepare(self, device: torch.device, weight_decay: float = 0) -> None:
        """Move to the device, and make the optimiser."""
        self.device = device
        self.to(device)
        # Torch has kernels for all the parameters at once only on some devices.
        self._at_once = True if device.type in ("cpu", "cuda") else None
        self.optimizer = torch.optim.AdamW(
            self.parameters(), eps=1e-5, weight_decay=weight_decay, fused=self._at_once
        )

    @property
    def learning_rate(self) -> float:
        return self.optimizer.param_groups[0]["lr"]

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def initial_memory(self, rows: int) -> Tensor | None:
        return actors.initial_memory(self.actor, rows)

    def forward(
        self,
        observations: Tensor,
        masks: Tensor,
        states: Tensor | None = None,
        memory: Tensor | None = None,
        batch_sizes: Sequence[int] = (),
    ) -> Output:
        """With `batch_sizes`, the rows are packed sequences, and `memory` has a row for each."""
        if memory is not None and batch_sizes:
            found = actors.unroll(self.actor, observations, masks, memory, batch_sizes)
        else:
            found = actors.step(self.actor, observations, masks, memory)
        values = self._values(found.summary, observations, states)
        return Output(found.logits, values, found.summary, found.memory, found.outputs)

    def _values(self, summary: Tensor, observations: Tensor, states: Tensor | None) -> Tensor:
        if not self.critic.sees_hidden:
            return self.critic(summary, observations, None)
        if states is None:
            return summary.new_full((len(summary),), torch.nan)
        return self.critic(summary, observations, states[:, observations.shape[1] :])

    def evaluate(self, columns: Mapping[str, Any], rows: Ints) -> tuple[Output, Ints]:
        """Run the network, with gradients, on some rows of a rollout or of columns like its own.

        Args:
            columns: "observations" and "masks"; "memory" and "starts" for a recurrent network; and
                "states" for a critic that sees them.
            rows: A vector. Or lines of `Rollout.sequences`, along which gradients then flow.

        Returns:
            What the network says, and the row of the columns that each of its rows is about.
        """
        firsts, batch_sizes = rows, []
        if rows.ndim == 2:
            rows = rows[np.argsort((rows == NO_ROW).sum(axis=1), kind="stable")].T
            alive = rows != NO_ROW
            batch_sizes = [size for size in alive.sum(axis=1).tolist() if size]
            firsts, rows = rows[0], rows[alive]
        observations, masks = (
            self._take(columns[name], rows) for name in ("observations", "masks")
        )
        states = memory = None
        if self.critic.sees_hidden and "states" in columns:
            states = self._take(columns["states"], rows)
        if self.recurrent:
            memory = self._memory(columns["memory"][firsts], columns["starts"][firsts])
        return self(observations, masks, states, memory, batch_sizes), rows

    def _take(self, column: NDArray[Any], rows: Ints) -> Tensor:
        return self.tensor(column.take(rows, axis=0))

    def _memory(self, stored: NDArray[Any], starts: NDArray[np.bool_]) -> Tensor:
        """A game's first memory is made afresh, since the network may be learning it."""
        initial = self.initial_memory(len(stored))
        assert initial is not None
        is_first = self.tensor(starts).view(-1, *[1] * (stored.ndim - 1))
        return initial.where(is_first, self.tensor(stored))

    @contextlib.contextmanager
    def playing(self) -> Iterator[dict[str, Any]]:
        """For one rollout. It yields a dict in which `play` leaves what the trainer must record."""
        self.eval()
        self._compiled, self._played = None, {}
        try:
            yield self._played
        finally:
            self._compiled, self._played = None, {}

    @torch.no_grad()
    def play(self, decisions: Decisions) -> Output:
        """What the network says of the next decisions. Each seat's memory is kept for it."""
        observations, states = self.tensor(decisions.observations), self.tensor(decisions.states)
        network = self.architecture
        if network.has_kernels and self.device.type == "cpu":  # Kernels are faster than torch.
            if self._compiled is None:
                self._compiled = network.compiled(self.spec, as_arrays(self.actor.state_dict()))
            found = self._compiled(decisions.observations, decisions.masks)
            logits, summary = map(self.tensor, found)
            output = Output(logits, self._values(summary, observations, states), summary)
        else:
            memory = self._memory(decisions.memory, decisions.starts) if self.recurrent else None
            output = self(observations, self.tensor(decisions.masks), states, memory)
        self._played["summaries"] = output.summary.numpy(force=True)
        if output.memory is not None:
            self._played["memory"] = output.memory.numpy(force=True)
        return output

    def descend(self, max_grad_norm: float) -> None:
        """One step of the optimiser, which uses up the gradients."""
        parameters = self._optimised()
        torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm, foreach=self._at_once)
        self.optimizer.step()
        self._compiled = None
        for parameter in parameters:
            parameter.grad = None

    def _optimised(self) -> list[Tensor]:
        return [parameter for group in self.optimizer.param_groups for parameter in group["params"]]

    @torch.no_grad()
    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[NDArray[np.int64], Any]:
        """As MaskablePPO's, for callbacks that play the policy. The state is its memory."""
        if action_masks is None:
            raise InputError("predict needs action_masks, as MaskableEvalCallback gives them")
        self.eval()
        rows, masks = (
            np.array(observation, np.uint8, ndmin=2),
            np.array(action_masks, bool, ndmin=2),
        )
        if (kept := kept_inputs(self.spec, self.spec.history, self.architecture.hide)) is not None:
            rows *= kept
        memory = self.initial_memory(len(rows))
        if state is not None:
            starts = np.zeros(len(rows), bool) if episode_start is None else episode_start
            memory = self._memory(state, np.array(starts, bool, ndmin=1))
        output = self(self.tensor(rows), self.tensor(masks), None, memory)
        if memory is not None:
            state = self.memory_after(memory, output, masks)
        logits = output.logits
        actions = logits.argmax(1) if deterministic else logits.softmax(1).multinomial(1)[:, 0]
        return actions.numpy(force=True).reshape(np.shape(observation)[:-1]), state

    def memory_after(self, before: Tensor, output: Output, masks: NDArray[Any]) -> NDArray[Any]:
        """For games that do not skip forced moves, at which the memory may have to stand still."""
        assert output.memory is not None
        memory = output.memory.numpy(force=True).copy()
        if self.architecture.skip_forced:
            forced = np.count_nonzero(masks, axis=1) == 1
            memory[forced] = before.numpy(force=True)[forced]
        return memory

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the optimiser's state, as a checkpoint names them."""
        tensors = self.state_dict(prefix="policy/")
        for number, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        optimiser, parameters = self.optimizer.state_dict(), self._optimised()
        try:
            load_weights(self, under("policy/", tensors))
            for key, value in under("optimiser/", tensors).items():
                number, name = key.split("/")
                optimiser["state"].setdefault(int(number), {})[name] = torch.tensor(value)
            for number, moments in optimiser["state"].items():  # Adam's kernel trusts their shapes
                shape = parameters[number].shape
                if [moments[name].shape for name in _MOMENTS] != [(), shape, shape]:
                    raise ValueError
        except (RuntimeError, LookupError, ValueError):
            raise InputError("cannot resume: the checkpoint does not fit the network") from None
        self.optimizer.load_state_dict(optimiser)


def sample(log_probs: Matrix, masks: FlagRows, rng: np.random.Generator) -> Ints:
    """An action for each row, by inverting its cumulative distribution."""
    actions = np.empty(len(masks), np.int64)
    _sample(log_probs, masks, rng.random(len(masks)), actions)
    if (actions < 0).any():
        raise FloatingPointError("the policy's probabilities are not finite")
    return actions


@kernel
def _sample(log_probs: Matrix, masks: FlagRows, uniform: Floats, actions: Ints) -> None:
    for row in range(len(actions)):
        left, chosen = uniform[row], -1
        for action in range(masks.shape[1]):
            if masks[row, action]:
                probability = np.exp(log_probs[row, action])
                chosen = action if probability > 0 else chosen
                left -= probability
                if left < 0:
                    break
        actions[row] = chosen
