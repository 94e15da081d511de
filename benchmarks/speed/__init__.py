"""Timing our environments beside their peers."""
