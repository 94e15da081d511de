"""The sizes of mini Piquet that these tests use."""

import quatorze
from quatorze.benchmarks.exact.sequence_form import sequence_form


def size(suits, ranks, hand_size, max_exchange, **more):
    sizes = {"suits": suits, "ranks": ranks, "hand_size": hand_size, "max_exchange": max_exchange}
    return {"variant": "mini", **sizes, **more}


SMALLEST = size(2, 3, 2, 1)
MANUAL = size(2, 3, 2, 1, declarations="manual")
TWO_PICKS = size(2, 4, 2, 2)  # the smallest in which an exchange has several orders


def exploit(agent, rules=SMALLEST, **settings):
    return quatorze.exploit("piquet", agent, exact=True, rules=rules, **settings)


def form_of(rules, reward="win"):
    spec = quatorze.definition("piquet")
    return sequence_form(spec, spec.rules.parse(rules), reward)
