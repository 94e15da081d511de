"""Agents for Le 14."""
