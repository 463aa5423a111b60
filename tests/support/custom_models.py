"""Models whose scores are known, to test what is built on scores."""

from typing import ClassVar

import numpy as np

from recsweep import Recommender, Settings
from recsweep.core.policy import Policy, get_training_environment


class ConstantConfig(Settings):
    value: str = "1"


class Constant(Recommender):
    Config = ConstantConfig
    during_fit = staticmethod(lambda: None)

    def fit(self, train, context):
        type(self).during_fit()

    def score(self, histories):
        return np.full((len(histories), histories.n_items), float(self.config.value), np.float32)

    def state(self):
        return {}

    def load_state(self, state):
        pass


class Table(Constant):
    """History item j adds `table[j]` to the scores."""

    def __init__(self, table):
        self.table = np.asarray(table, np.float32)

    def score(self, histories):
        return histories.matrix() @ self.table


class Recorder(Policy):
    """Prefers popular items, and the items that were read with its hits but not with its misses."""

    records: ClassVar[list] = []

    def fit(self, train, context):
        environment = get_training_environment(context)
        hits = environment.responses
        self.arrays = {"pairs": (hits.T @ hits).toarray(), "turns": np.array([environment.turns])}

    def action_scores(self, record, allowed, rng):
        self.records.append(record)
        pairs, signs = self.arrays["pairs"], (2 * record.responses - 1) * (record.items >= 0)
        return pairs.diagonal() + 10 * (signs[..., None] * pairs[record.items]).sum(1)

    def state(self):
        return self.arrays

    def load_state(self, state):
        self.arrays = state
