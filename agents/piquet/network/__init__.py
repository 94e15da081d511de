"""Piquet's own network. With no trumps the suits are alike, so all four share their weights."""
