"""Piquet: the classic 36-card game and Rubicon."""
