"""FISM as a recommender: an item's bias, plus its product with the history's pooled items."""

from recsweep.algos.baselines.fism.config import FismConfig
from recsweep.algos.common.factors import FactorModel
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories
from recsweep.core.trainer import Trainer


class Fism(FactorModel[FismConfig]):
    Config = FismConfig

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        from recsweep.algos.baselines.fism.learning import FismTrainer

        return FismTrainer(self, train, context)

    def embed_users(self, histories: Histories) -> Array:
        return self.pool_embeddings(histories, self.config.alpha)

    def gpu_speedup(self, train: Histories) -> float:
        config = self.config
        candidates = min(config.batch_size, len(train.items) / 10) * (1 + config.negatives)
        return candidates * config.embedding_size / 1.2e5  # fitted to an H100

    def memory(self, train: Histories) -> int:
        return 32 * train.n_items * self.config.embedding_size
