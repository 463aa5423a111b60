"""A log whose right answer is known: each user reads only within one block of items."""

import numpy as np

from recsweep.core.histories import Histories
from recsweep.data.interactions import Interactions

BLOCKS = 4
USERS = 120
ITEMS = 56
LENGTHS = (7, 11)


def get_block(index):
    """Return the block of a user or item `index`. Both are assigned round-robin."""
    return np.asarray(index) % BLOCKS


def make_checkerboard():
    rng = np.random.default_rng(0)
    rows = [
        rng.permutation(np.arange(get_block(user), ITEMS, BLOCKS))[: rng.integers(*LENGTHS)]
        for user in range(USERS)
    ]
    log = Histories.from_lists(rows, ITEMS).numbered()
    ratings = rng.integers(3, 6, len(log.items)).astype(np.float32)
    times = 1.6e9 - 86_400.0 * log.ages
    return Interactions(
        "checkerboard",
        Histories(log.indptr, log.items, ITEMS, log.users, ratings, times),
        np.array([f"reader-{user:03}" for user in range(USERS)], object),
        np.array([f"{item:03}" for item in range(ITEMS)], object),
    )
