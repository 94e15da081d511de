"""Self-play with MaskablePPO."""
