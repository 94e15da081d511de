"""A run from start to end: its warm start, opponents, evaluations and checkpoints."""
