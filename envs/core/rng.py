"""Counter-based randomness: every draw is a function of a key and an index."""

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
    """Derive the key for one use of a seed. The hash is one-way, so no key reveals another."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def env_keys(key: int, num_envs: int) -> Ints:
    """A key for each environment. It does not depend on the number of environments."""
    return np.frombuffer(hashlib.shake_128(repr(key).encode()).digest(8 * num_envs), "<i8")


@kernel
def shuffle(cards: Cards, first: int, end: int, key: int) -> None:
    """Fisher-Yates on cards[first:end]. One word gives four draws, with a bias below 2**-37."""
    word = 0
    for done in range(end - first - 1):
        if done & 3 == 0:
            word = mix(key, done)
        left = end - first - done
        here = np.uint64(first + done)
        there = np.uint64(first + done + below(word, left))
        word = times(word, left)
        cards[here], cards[there] = cards[there], cards[here]
