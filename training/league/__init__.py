"""Leagues: a population that grows by best responses to its own equilibrium."""
