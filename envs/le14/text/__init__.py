"""The moves, events and table of Le 14 as people read them."""
