"""Randomness. There is no generator to share: every draw is a function of a key and a number."""

import hashlib
import secrets

import numpy as np

from quatorze.envs.io.errors import whole_number
from quatorze.envs.jit.arrays import Cards, Ints
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import below, mix, times

MAX_SEED = 2**128 - 1


def check_seed(seed: object) -> int:
    """The seed as an int; a fresh one from the system for None."""
    return secrets.randbits(63) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def key_for(seed: int, *purpose: object) -> int:
    """The key of one use of a seed. The hash is one-way: no key gives away another."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def env_keys(key: int, lanes: int) -> Ints:
    """A key for each lane, the same however many lanes there are."""
    return np.frombuffer(hashlib.shake_128(repr(key).encode()).digest(8 * lanes), "<i8")


@kernel
def shuffle(cards: Cards, first: int, end: int, key: int) -> None:
    """Fisher-Yates on cards[first:end]. A word serves four draws, with a bias below 2**-37."""
    word = 0
    for done in range(end - first - 1):
        if done & 3 == 0:
            word = mix(key, done)
        left = end - first - done
        here = np.uint64(first + done)
        there = np.uint64(first + done + below(word, left))
        word = times(word, left)
        cards[here], cards[there] = cards[there], cards[here]
