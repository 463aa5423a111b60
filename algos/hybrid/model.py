"""`hybrid` as a recommender: retrieve candidates, and rerank them."""

from dataclasses import replace

import numpy as np
import torch

from recsweep.algos.baselines.blend.model import Blend, BlendConfig
from recsweep.algos.common.memory import require_memory
from recsweep.algos.hybrid import storage
from recsweep.algos.hybrid.config import HybridConfig
from recsweep.algos.hybrid.network import Reranker
from recsweep.algos.hybrid.pipeline import Pipeline
from recsweep.algos.hybrid.reasons import find_reasons, find_related
from recsweep.algos.hybrid.training.trainer import RerankerTrainer
from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.privacy.support import Support
from recsweep.algos.sequential.model import SasRec
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender

UNRETRIEVED_PENALTY = 1000
"""Items that were not reranked follow the others, at their first stage's score less this."""
NEW_ITEM_PENALTY = np.float32(np.log(2))
"""A new item counts as half as likely as a rare one with its description, so that it never wins a
near tie. That would be rewarded wherever the catalogue was made from the whole log."""
MAX_GPU_SPEEDUP = 2.5
"""Only SASRec runs on a GPU, and the rest is about a quarter of the work."""
EXAMPLE_BYTES = 12_000
"""For an example's features, on a log where the first stage finds about half the targets."""


class Hybrid(Recommender[HybridConfig]):
    Config = HybridConfig
    ranks_new_items = True
    scores_per_batch = 2**23

    pipeline: Pipeline
    _restricted: Pipeline
    """The pipeline, restricted to the most recently requested `Support`."""

    def __init__(self, config: HybridConfig) -> None:
        super().__init__(config)
        self.uses_torch = config.sasrec is not None
        self._unused_columns: list[str] = []

    def memory(self, train: Histories) -> int:
        config = self.config
        tables = Blend(BlendConfig(neighbours=config.neighbours)).memory(train)
        examples = EXAMPLE_BYTES * min(config.examples, len(train.items))
        return tables + examples + 96 * train.n_items * config.embedding_size

    def gpu_speedup(self, train: Histories) -> float:
        sasrec = self.config.sasrec
        return min(MAX_GPU_SPEEDUP, SasRec(sasrec).gpu_speedup(train)) if sasrec else 0

    def check(self, train: Histories) -> None:
        label = f"the tables and embeddings of {train.n_items:,} items"
        require_memory("hybrid", self.memory(train), label, "Lower neighbours or embedding_size.")

    def trainer(self, train: Histories, context: FitContext) -> RerankerTrainer:
        trainer = RerankerTrainer(self.config, train, context, self.set_stages)
        used = trainer.content.columns if trainer.content else []
        columns = context.items.columns if context.items else {}
        self._unused_columns = [name for name in columns if name not in used]
        return trainer

    def score(self, histories: Histories) -> Array:
        return self._compute_scores(self.pipeline, histories)

    def score_among(self, histories: Histories, allowed: Array) -> Array:
        """As `score`, with candidates from only the items that the mask `allowed` marks."""
        mask = np.broadcast_to(allowed, (len(histories), histories.n_items))
        return self._compute_scores(self.pipeline, histories, mask)

    def score_supported(self, batch: Batch) -> Array:
        if self._restricted.evidence.support is not batch.support:
            self._restricted = self.pipeline.restrict_to(batch.support)
        return self._compute_scores(self._restricted, batch.whole, batch.allowed)

    def find_related(self, histories: Histories, support: Support | None) -> Array:
        """Return a (histories, items) mask of the items whose score is more than a prior."""
        newest = histories.where(histories.ages < self.config.max_length)
        return find_related(replace(self.pipeline.evidence, support=support), newest)

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        return find_reasons(self.pipeline, history, items)

    def notes(self) -> list[str]:
        notes = []
        if self._unused_columns:
            names = ", ".join(map(repr, self._unused_columns))
            notes.append(f"The catalogue's {names} did not predict this log, and went unused.")
        if not self.reranker:
            notes.append("This log gave no example to learn from, so nothing is reranked.")
        return notes

    def state(self) -> State:
        return storage.to_state(self.pipeline, self.reranker)

    def load_state(self, state: State) -> None:
        self.set_stages(*storage.from_state(state, self.config))

    def set_stages(self, pipeline: Pipeline, reranker: Reranker | None) -> None:
        self.pipeline = self._restricted = pipeline
        self.reranker = reranker

    @torch.inference_mode()
    def _compute_scores(
        self, pipeline: Pipeline, histories: Histories, allowed: Array | None = None
    ) -> Array:
        scores = np.empty((len(histories), histories.n_items), np.float32)
        for chunk in pipeline.split_rows(len(histories)):
            result = pipeline.retrieve(
                histories.take(chunk), None if allowed is None else allowed[chunk]
            )
            rows = np.flatnonzero(result.query.histories.lengths)
            np.subtract(result.scores, UNRETRIEVED_PENALTY, out=scores[chunk])
            if self.reranker and len(rows):
                candidates, mask = result.candidates[rows], result.is_valid[rows]
                features = torch.from_numpy(result.make_features(rows, candidates))
                reranked = self.reranker(features).numpy()
                if not pipeline.evidence.support:  # Under a threshold, nothing tells them apart.
                    reranked -= NEW_ITEM_PENALTY * (pipeline.evidence.counts[candidates] == 0)
                scores[chunk][rows[mask.nonzero()[0]], candidates[mask]] = reranked[mask]
        return scores
