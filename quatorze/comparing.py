"""The path by which release 735ecc3 offered these names."""

from quatorze.api.comparing import ForfeitWarning, match, open_results, tournament

__all__ = ["ForfeitWarning", "match", "open_results", "tournament"]
