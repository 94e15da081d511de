"""Agents: the protocol, the built-ins, networks, and the duplicate match."""
