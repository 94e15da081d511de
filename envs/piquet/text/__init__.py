"""Piquet's moves, events and scenes, as people read them."""
