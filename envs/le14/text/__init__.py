"""The moves, events and scenes of Le 14, as people read them."""
