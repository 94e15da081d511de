"""Small training runs for tests."""

import quatorze

TINY = {
    "steps": 1024,
    "lanes": 32,
    "rollout": 8,
    "minibatch": 128,
    "width": 8,
    "depth": 1,
    "evaluations": 2,
    "evaluation_deals": 4,
}


def tiny_run(game, out, **settings):
    limit = {"max_turns": 30} if game == "le14" and not settings.get("resume") else {}
    return quatorze.train(game, out, **TINY | limit | settings)


def flags(**settings):
    return [
        word for name, value in (TINY | settings).items() for word in ("--set", f"{name}={value}")
    ]
