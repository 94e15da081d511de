"""The heuristic agents, and their beliefs about hidden hands."""
