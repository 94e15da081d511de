"""Agents for Piquet."""
