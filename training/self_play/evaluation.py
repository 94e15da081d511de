"""Scoring a snapshot on validation deals, and exactly where the game is small enough."""

from collections.abc import Sequence

from quatorze.agents.handle import AgentHandle
from quatorze.agents.loading import load_agent
from quatorze.agents.neural.policy_file import PolicyFile
from quatorze.agents.neural.saved import SavedPolicy
from quatorze.benchmarks.competition import play_match
from quatorze.benchmarks.exact.exploitability import exact_exploitability
from quatorze.benchmarks.exact.size import is_solvable
from quatorze.benchmarks.match.deals import DealSchedule
from quatorze.benchmarks.match.driver import Driver
from quatorze.benchmarks.match.schedule import Entry
from quatorze.training.run.config import Config
from quatorze.training.run.progress import Evaluation, Exploitability, TrainingState


def evaluate(
    snapshot: PolicyFile, opponents: Sequence[AgentHandle], config: Config, state: TrainingState
) -> dict[str, float]:
    """Add the results to `state`, and return them as metrics."""
    spec, rules = snapshot.spec, snapshot.rules
    schedule = DealSchedule(spec, rules, config.seed, "validation")
    learner = load_agent(("<learner>", SavedPolicy(snapshot, trust=True)), spec, rules)
    metrics = {}
    for opponent in opponents:
        entries = [Entry(handle.label, [handle]) for handle in (learner, opponent)]
        result = play_match(Driver(schedule, entries, config.evaluation_deals, 1, forfeits=False))
        state.evaluations.append(
            Evaluation(state.steps, opponent.label, result.deals, result.score, *result.interval)
        )
        state.cut_short.append(result.cut_short)
        metrics[f"evaluation/{opponent.label}"] = result.score
        if result.cut_short:
            metrics[f"cut_short/{opponent.label}"] = result.cut_short / result.games
    if config.exact_evaluation and is_solvable(spec, rules):
        drawn = load_agent(SavedPolicy(snapshot, deterministic=False, trust=True), spec, rules)
        figures = [
            exact_exploitability(one, config.reward).exploitability for one in (drawn, learner)
        ]
        state.exploitability.append(Exploitability(state.steps, *figures))
        metrics["exploitability/drawn"], metrics["exploitability/likeliest"] = figures
    return metrics
