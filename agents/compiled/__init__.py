"""Compiled heuristics: a user's function as an agent that moves inside the kernel."""
