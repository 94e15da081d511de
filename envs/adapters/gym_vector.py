"""The Gymnasium vector environment: one seat in each of many games."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from quatorze.envs.io.errors import InputError, quoted, unknown
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.runtime.exclusive import Exclusive
from quatorze.envs.runtime.single_agent import Outcome, Seeds, SingleAgentCore

Array = NDArray[Any]
Info = dict[str, Any]
UNKNOWN_SEED = -1  # as Gymnasium writes it


def _autoreset_mode(given: object) -> AutoresetMode:
    """A member of AutoresetMode, or its name or value in any letter case."""
    word = "".join(filter(str.isalpha, given)).lower() if isinstance(given, str) else None
    for mode in AutoresetMode:
        if given is mode or word == mode.value.lower():
            return mode
    raise unknown("autoreset_mode", given, [mode.value for mode in AutoresetMode])


def _with_flags(info: Info, present: NDArray[np.bool_]) -> Info:
    """Add the "_key" arrays by which Gymnasium marks the environments that have each key."""
    return info | {f"_{key}": present.copy() for key in info}


class SingleAgentVectorEnv(VectorEnv[Array, NDArray[np.int64], Array]):
    """The vector form of `SingleAgentEnv`.

    Args:
        core: The games and their opponents.
        autoreset_mode: Whether a game that ends restarts in the same step, in the next, or only
            by `reset`.
    """

    def __init__(self, core: SingleAgentCore, autoreset_mode: AutoresetMode | str) -> None:
        self._core, self._exclusive = core, Exclusive()
        self.autoreset_mode = _autoreset_mode(autoreset_mode)  # TorchRL looks for it here
        self.metadata = {"render_modes": [], "autoreset_mode": self.autoreset_mode}
        self.definition, self.rules, self.num_envs = core.spec, core.config.rules, core.num_envs
        self.single_observation_space = core.config.space()
        self.single_action_space = self.definition.action_space()
        with core.enough_memory():
            self.observation_space = batch_space(self.single_observation_space, self.num_envs)
            self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everywhere = np.ones(self.num_envs, np.bool_)
        self._awaits_reset = np.zeros(self.num_envs, np.bool_)
        core.seed(self.np_random_seed)  # so that an unseeded run can be replayed

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start new games.

        Args:
            seed: One seed for all the environments, or a list with a seed or None for each.
            options: "reset_mask" marks the environments to reset. "record" starts them from the
                end of that record.

        Returns:
            The observations of all the environments, and their infos.
        """
        seeds = None if seed is None else self._core.check_seeds(seed)
        chosen = self._reset_mask(options)
        each = None if options is None else [options] * self.num_envs
        with self._exclusive, self._core.enough_memory():
            outcome = self._core.reset(seeds, each, np.flatnonzero(chosen))
            self._awaits_reset[chosen] = False
            if seeds is not None:
                self._note_seeds(seeds, chosen)
            return outcome.observations, self._info(outcome, chosen)

    def _reset_mask(self, options: object) -> NDArray[np.bool_]:
        if not isinstance(options, Mapping) or "reset_mask" not in options:
            return self._everywhere
        mask = options["reset_mask"]
        fits = isinstance(mask, np.ndarray) and mask.shape == (self.num_envs,)
        if not (fits and mask.dtype == np.bool_ and mask.any()):
            raise InputError(
                f"reset_mask must be a NumPy array of {self.num_envs} bools, at least one of them "
                f"true, not {quoted(mask)}"
            )
        return mask

    def _note_seeds(self, seeds: Seeds, chosen: NDArray[np.bool_]) -> None:
        """Keep in `np_random_seed` what replays these games, if anything does."""
        each = seeds if isinstance(seeds, tuple) else (seeds,)
        if given := [seed for seed in each if seed is not None]:
            super().reset(seed=given[0])
            replay: Any = seeds if chosen.all() and None not in each else UNKNOWN_SEED
            self._np_random_seed = replay

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        with self._exclusive:
            outcome, ended = self._core.step(actions, self._restarting())
            over, final = outcome.terminated | outcome.truncated, {}
            if self.autoreset_mode is not AutoresetMode.SAME_STEP:
                self._awaits_reset = over
            elif ended:
                final = self._restart(outcome, over)
            info = self._info(outcome, self._everywhere) | final
        return outcome.observations, outcome.rewards, outcome.terminated, outcome.truncated, info

    def _restarting(self) -> Ints | None:
        """The environments that begin their next games in this step."""
        if self.autoreset_mode is AutoresetMode.SAME_STEP or not self._awaits_reset.any():
            return None
        envs = np.flatnonzero(self._awaits_reset)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"the game of environment {envs[0]} is over: call "
                'reset(options={"reset_mask": terminated | truncated}) first'
            )
        return envs

    def _restart(self, outcome: Outcome, over: NDArray[np.bool_]) -> Info:
        """Begin the next games at once. Returns the infos that describe those that ended."""
        ended, final_info = np.flatnonzero(over), self._info(outcome, over)
        final = np.full(self.num_envs, None, object)
        final[ended] = np.fromiter(self._core.restart(outcome, ended), object, len(ended))
        return _with_flags({"final_obs": final, "final_info": final_info}, over)

    def _info(self, outcome: Outcome, present: NDArray[np.bool_]) -> Info:
        info = {
            "action_mask": outcome.masks.copy(),
            "illegal_action": outcome.illegal.copy(),
            "seat": self._core.seats,
        }
        return _with_flags(info, present)

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, a row for each environment."""
        with self._exclusive:
            return self._core.masks().astype(np.bool_)
