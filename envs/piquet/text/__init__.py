"""Piquet's moves, events and table as people read them."""
