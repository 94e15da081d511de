"""Does memory matter in Piquet? Three networks that know more or less of a deal's past."""

import argparse

import quatorze

ARMS = {
    "default": {},
    "their_played hidden": {"hide": ["their_played"]},
    "history": {"network": "history", "history": 64},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="runs/memory")
    parser.add_argument("--runs", type=int, default=5, help="seeds for each network")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--deals", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=1)
    given = vars(parser.parse_args())
    for row in quatorze.sweep("piquet", arms=ARMS, seeds=range(given.pop("runs")), **given):
        print(row.setting, row.score, row.interval, row.difference, row.difference_interval)
