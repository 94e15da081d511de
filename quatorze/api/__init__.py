"""The public functions, which take games and agents by name."""
