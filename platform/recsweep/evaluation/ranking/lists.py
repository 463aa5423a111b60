"""Users' top-k lists, and the metrics of their contents, which ignore the targets."""

import numpy as np
from scipy import sparse

from recsweep.core.histories import NO_ITEM, Array, Histories
from recsweep.core.seeding import make_rng

USERS_PER_PRODUCT = 1024


class ListCollector:
    """Collects lists from scores. Ties at the end of a list are broken at random.

    Coverage, novelty and popularity are expected values over those ties, and the rest use one
    draw. An item that scores -inf is never listed, so a short list isn't padded with random items.
    """

    def __init__(self, train: Histories, k: int) -> None:
        self.train, self.k = train, k
        self._times_listed = np.zeros(train.n_items)
        self._p_unlisted = np.ones(train.n_items)
        self._rng = make_rng(0, "ties in lists")
        self._batches: list[Array] = []

    @property
    def items(self) -> Array:
        """Users by `k`: each list, best first, padded with `NO_ITEM`."""
        return np.concatenate(self._batches)

    def add(self, scores: Array, inputs: Histories) -> None:
        """Add a list for each row of `scores`, without the items of that row of `inputs`."""
        kth = max(0, inputs.n_items - self.k)
        self._batches.append(top := np.full((len(inputs), self.k), NO_ITEM, np.int32))
        for user in range(len(inputs)):
            row = scores[user].copy()
            row[inputs[user]] = -np.inf
            cutoff = np.partition(row, kth)[kth]
            listed = np.flatnonzero(row > cutoff)
            self._times_listed[listed] += 1
            self._p_unlisted[listed] = 0
            if cutoff > -np.inf:
                tied = np.flatnonzero(row == cutoff)
                slots = min(self.k - len(listed), len(tied))
                self._times_listed[tied] += slots / len(tied)
                self._p_unlisted[tied] *= 1 - slots / len(tied)
                drawn = tied if slots == len(tied) else self._rng.choice(tied, slots, replace=False)
                listed = np.concatenate([listed, drawn])
            order = np.lexsort((self._rng.random(len(listed)), -row[listed]))
            top[user, : len(listed)] = listed[order]

    def compute_metric(self, kind: str) -> float:
        """The value of one of `LIST_METRICS`."""
        if not self._times_listed.any():
            return 0.0
        if kind == "coverage":
            return float(1 - self._p_unlisted.mean())
        if kind in ("gini", "diversity"):
            return self._compute_gini() if kind == "gini" else self._compute_diversity()
        users = self.train.item_counts()
        # A new item is as novel as one with a single reader.
        by_item = users if kind == "popularity" else -np.log2(users.clip(1) / len(self.train))
        return float(np.average(by_item, weights=self._times_listed))

    def _compute_gini(self) -> float:
        items, n_items = self.items, self.train.n_items
        counts = np.sort(np.bincount(items[items != NO_ITEM], minlength=n_items))
        return float((2 * np.arange(n_items) + 1 - n_items) @ counts / (n_items * counts.sum()))

    def _compute_diversity(self) -> float:
        """The mean cosine distance within a list, between its items' sets of training users."""
        train, items = self.train, self.items
        unit_vectors = train.matrix(train.item_counts()[train.items] ** -0.5).T.tocsr()
        rows, columns = np.nonzero(items != NO_ITEM)
        lists = sparse.csr_array(
            (np.ones(len(rows)), (rows, items[rows, columns])), (len(items), train.n_items)
        )
        # The squared length of a sum of n unit vectors is n plus the cosines of all their pairs.
        # A new item's vector is 0, so its distance from every other is the maximum.
        squares = np.concatenate(
            [
                (lists[start : start + USERS_PER_PRODUCT] @ unit_vectors).power(2).sum(axis=1)
                for start in range(0, len(items), USERS_PER_PRODUCT)
            ]
        )
        n = np.diff(lists.indptr)
        cosines = squares - lists @ (train.item_counts() > 0)
        return float(np.where(n > 1, 1 - cosines / np.maximum(n * (n - 1), 1), 0).mean())
