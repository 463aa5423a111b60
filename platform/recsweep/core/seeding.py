"""Randomness keyed by seed and purpose, so that no draw depends on what ran before it."""

import zlib

import numpy as np


def make_rng(seed: int, purpose: str, *keys: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *keys])


def derive_seed(seed: int, purpose: str, *keys: int) -> int:
    """Return a seed for a library that takes an integer."""
    return int(make_rng(seed, purpose, *keys).integers(2**31))
