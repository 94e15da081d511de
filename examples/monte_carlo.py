"""Search with a network: quatorze match piquet examples/monte_carlo.py:MonteCarlo greedy"""

import numpy as np

import quatorze


class MonteCarlo:
    """Tries each legal action in the same resampled worlds, which a network then plays out."""

    def __init__(self, worlds: int = 16, policy: str = "pretrained") -> None:
        self.worlds, self.network = worlds, quatorze.make_agent(policy)
        self.rng = np.random.default_rng()

    def new_game(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.network.new_game(seed)

    def choose(self, view: quatorze.View) -> str:
        worlds = view.sample_batch(self.worlds, self.rng.integers(2**63), reward="margin")

        def pick(observation: np.ndarray, mask: np.ndarray) -> int:
            legal = np.flatnonzero(mask)
            batch = worlds.take(np.tile(np.arange(self.worlds), len(legal)))
            actions = np.repeat(legal, self.worlds)
            while (live := batch.step(actions).to_move >= 0).any():
                step = batch.current
                actions[live] = self.network.act(step.observations[live], step.masks[live])
            best = legal[batch.returns[:, view.seat].reshape(len(legal), -1).mean(axis=1).argmax()]
            worlds.step(np.full(self.worlds, best))  # the move may take more actions
            return best

        return quatorze.build_move(view, pick)
