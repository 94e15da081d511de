"""The `search` agent and its value network."""
