"""Networks, and the agents that play them. Importing these loads torch."""
