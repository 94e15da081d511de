"""Piquet: the classic 36-card game, Rubicon, and a mini game small enough to solve."""
