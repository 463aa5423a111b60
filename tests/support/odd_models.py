"""Custom models, each with one unusual behaviour."""

import numpy as np

from recsweep import Recommender
from recsweep.algos.baselines.popularity import Popularity


class Table(Recommender):
    """Gives training user r the scores in row r of a table."""

    def __init__(self, table):
        self.table = np.asarray(table)

    def fit(self, train, context): ...

    def score(self, histories):
        return self.table[histories.users]

    def state(self):
        return {}

    def load_state(self, state): ...


class OddSeedsDiverge(Popularity):
    seeded = True

    def fit(self, train, context):
        super().fit(train, context)
        if context.seed % 2:
            self.scores[0] = np.nan


class AlwaysDiverges(Popularity):
    def fit(self, train, context):
        self.scores = np.full(train.n_items, np.nan, np.float32)


class Verbose(Popularity):
    """Prints a line for each fit."""

    def fit(self, train, context):
        print(f"fitting with {context.threads} threads")
        super().fit(train, context)
