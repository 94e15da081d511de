"""Sweeps: many settings, each trained over several seeds."""
