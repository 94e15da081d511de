"""An algorithm of your own, for `quatorze train --algorithm examples/own_loss.py:PenaltyPPO`."""

import quatorze


class PenaltyPPO(quatorze.PPO):
    """PPO with a KL penalty in place of the clip."""

    beta = 1.0  # an option: --algorithm-option beta=0.3

    def loss(self, batch: quatorze.Minibatch):
        old = batch.old_log_probs
        divergence = (old.softmax(dim=1) * (old - batch.log_probs)).sum(dim=1).mean()
        self.record("forward_kl", divergence)
        return (
            -(batch.ratio * batch.advantages).mean()
            + self.beta * divergence
            + self.vf_coef * self.value_loss(batch)
            - self.ent_coef * batch.entropy.mean()
        )
