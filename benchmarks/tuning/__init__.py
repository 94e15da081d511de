"""Tuning an agent's parameters by matches."""
