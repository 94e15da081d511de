"""One step of search on top of any policy, for any game."""
