"""Small logs for tests of evaluation and of the baselines."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from recsweep import Histories
from recsweep.data.interactions import Interactions

DAY = 86_400


def make_log(rows, n_items=None, *, days=None, ratings=None):
    """Interactions from lists of item numbers; `days` and `ratings` are lists of the same shape."""
    n_items = n_items or 1 + max(max(row) for row in rows if len(row))
    histories = replace(
        Histories.from_lists(rows, n_items).numbered(),
        times=None if days is None else np.concatenate(days).astype(float) * DAY,
        ratings=None if ratings is None else np.concatenate(ratings).astype(np.float32),
    )
    users, items = (np.arange(n).astype(str).astype(object) for n in (len(rows), n_items))
    return Interactions("made", histories, users, items)


def make_random_rows(users, items, lengths, seed=0):
    """Return histories of uniformly sampled items, with lengths in the range `lengths`."""
    rng = np.random.default_rng(seed)
    return [rng.choice(items, rng.integers(*lengths), replace=False).tolist() for _ in range(users)]


def make_dated_log(users=60, items=40, lengths=(1, 12), seed=0):
    """Return a random log with many equal dates."""
    rows, rng = make_random_rows(users, items, lengths, seed), np.random.default_rng(seed)
    return make_log(rows, items, days=[np.sort(rng.integers(0, 30, len(row))) for row in rows])


def to_lists(histories):
    return [histories[row].tolist() for row in range(len(histories))]


seeds = st.integers(0, 2**31)
