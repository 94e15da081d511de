"""Comparing agents, and measuring speed."""
