"""Our agents in OpenSpiel, and its bots and policies in our games."""
