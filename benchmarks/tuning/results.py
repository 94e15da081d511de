"""What tuning found, as data and in words."""

from dataclasses import dataclass
from typing import Any

from quatorze.benchmarks.match.results import Result
from quatorze.benchmarks.report.findings import TextTable, game_with_rules
from quatorze.benchmarks.report.formats import probability, with_interval
from quatorze.benchmarks.stats.intervals import Interval
from quatorze.benchmarks.tuning.ranges import Value


@dataclass(frozen=True)
class TuningResult(Result):
    """Every figure is from the test on fresh deals, as are `deals`, `games` and `faults`."""

    name: str | None  # loads the winner; None unless the agent was given by name
    parameters: dict[str, Value]  # the winner's values for those that were tuned
    score: float
    interval: Interval
    start_parameters: dict[str, Any]
    start_score: float
    start_interval: Interval
    gain: float
    gain_interval: Interval
    p: float
    significant: bool  # the winner is better than the start, at the 5% level
    opponents: list[str]
    ranges: dict[str, str]
    trials: int
    trial_deals: int


def headline(result: TuningResult) -> str:
    return (
        f"{game_with_rules(result.game, result.rules)}: the best of {result.trials:,} trials "
        f"against {', '.join(result.opponents)}, tested on {result.deals:,} fresh deals from every "
        f"seat, seed {result.seed}. Intervals are 95%."
    )


def parameters(result: TuningResult) -> TextTable:
    return ["parameter", "range", "start", "winner"], [
        [name, result.ranges[name], str(result.start_parameters.get(name, "-")), str(value)]
        for name, value in result.parameters.items()
    ]


def verdict(result: TuningResult) -> list[str]:
    deals = "paired by deal" if result.duplicate else "on separate deals"
    if result.significant:
        answer = "The gain is significant at the 5% level."
    elif result.parameters == result.start_parameters:
        answer = "There is no gain: no trial did better than the starting parameters."
    elif result.gain_interval[1] < 0:
        answer = "The winner is worse than the start on fresh deals: keep the starting parameters."
    else:
        answer = "The gain is not significant: the winner may be no better than the start."
    gain = with_interval(result.gain, result.gain_interval)
    return [
        f"winner  {with_interval(result.score, result.interval)}",
        f"start   {with_interval(result.start_score, result.start_interval)}",
        f"gain    {gain}, {deals}, p {probability(result.p)}",
        answer,
    ]
