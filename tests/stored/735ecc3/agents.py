"""Users' agents that played in the stored folders. Their results are tied to these very bytes."""

import quatorze


class Last:
    def choose(self, view):
        return view.legal_moves()[-1]


class Borrower:
    """It holds a built-in agent, whose identity is then part of its own."""

    def __init__(self, name="heuristic"):
        self.inner = quatorze.make_agent(name)

    def choose(self, view):
        return self.inner.choose(view)


class Lowest:
    def act(self, observations, masks):
        return masks.argmax(axis=1)
