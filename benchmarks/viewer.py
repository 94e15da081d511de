"""The public path of the game viewer."""

from quatorze.benchmarks.report.viewer import games_page, games_section

__all__ = ["games_page", "games_section"]
