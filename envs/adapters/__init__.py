"""The games as PettingZoo, Gymnasium and raw batch environments."""
