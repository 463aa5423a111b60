"""LightGCN as a recommender.

Every layer of a user's vector but the first is a sum over that user's items, so any history can
be scored. For a user who was not in training, the first layer is zero.
"""

import numpy as np

from recsweep.algos.baselines.lightgcn.config import LightGcnConfig
from recsweep.algos.common.factors import FactorModel
from recsweep.algos.common.memory import require_memory
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories
from recsweep.core.trainer import Trainer


class LightGcn(FactorModel[LightGcnConfig]):
    Config = LightGcnConfig

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        from recsweep.algos.baselines.lightgcn.learning import LightGcnTrainer

        return LightGcnTrainer(self, train, context)

    def embed_users(self, histories: Histories) -> Array:
        vectors, table = self.pool_embeddings(histories, 0.5), self.arrays["user_embeddings"]
        known = (histories.users >= 0) & (histories.users < len(table))
        vectors[known] += table[histories.users[known]]
        return vectors

    def forget(self, user: int) -> None:
        table = np.array(self.arrays["user_embeddings"])
        table[user : user + 1] = 0
        self.arrays["user_embeddings"] = table

    def gpu_speedup(self, train: Histories) -> float:
        products = len(train.items) * self.config.embedding_size * self.config.layers
        return 12 * products / (products + 2.2e7)  # fitted to an H100; sampling stays on the host

    def memory(self, train: Histories) -> int:
        node_count = len(train) + train.n_items
        return 40 * node_count * self.config.embedding_size + 80 * len(train.items)

    def check(self, train: Histories) -> None:
        require_memory("lightgcn", self.memory(train), "its embeddings", "Lower embedding_size.")
