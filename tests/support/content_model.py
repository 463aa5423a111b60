"""A model that ranks new items, and whose scores can be worked out by hand."""

import numpy as np

from recsweep import Recommender
from recsweep.core.recommender import Reason


class SameAuthor(Recommender):
    """An item scores 1 for each item of the history by its author, and 1/8 for each co-reader."""

    ranks_new_items = True
    contexts = []  # noqa: RUF012

    def fit(self, train, context):
        self.contexts.append((train, context))
        names = context.items.columns["Author"]
        loans = np.zeros((len(train), len(names)))
        loans[train.rows, train.items] = 1
        self.arrays = {"authors": np.unique(names, return_inverse=True)[1], "both": loans.T @ loans}

    def count_same_author(self, histories):
        authors = self.arrays["authors"]
        return histories.matrix() @ (authors[:, None] == authors)

    def score(self, histories):
        shared = histories.matrix() @ self.arrays["both"]
        return np.float32(self.count_same_author(histories) + shared / 8)

    def score_supported(self, batch):
        both = self.arrays["both"] * (self.arrays["both"] >= batch.support.min_readers)
        scores = self.count_same_author(batch.whole) + batch.whole.matrix() @ both / 8
        return np.float32(np.where(batch.allowed, scores, -np.inf))

    def explain(self, history, items):
        authors, both = self.arrays["authors"], self.arrays["both"]
        reasons = []
        for item in items:
            matches = [past for past in history[0].tolist() if authors[past] == authors[item]]
            because = [past for past in history[0].tolist() if both[past, item]]
            reasons.append(Reason(because, same={"Author": matches[0]} if matches else {}))
        return reasons

    def state(self):
        return self.arrays

    def load_state(self, state):
        self.arrays = state
