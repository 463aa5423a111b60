"""Supervised training of the reranker, on tables that have not counted its targets."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from recsweep.algos.hybrid.config import HybridConfig
from recsweep.algos.hybrid.content import Content
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.hybrid.network import Reranker
from recsweep.algos.hybrid.pipeline import Pipeline, SequenceScorer
from recsweep.algos.hybrid.retrieval import Retriever
from recsweep.algos.hybrid.training.examples import Examples, make_examples
from recsweep.algos.hybrid.training.retrieval import fit_retriever
from recsweep.algos.hybrid.training.rounds import MAX_ROUNDS, make_rounds
from recsweep.algos.privacy.support import Support
from recsweep.core.context import FitContext
from recsweep.core.histories import Histories
from recsweep.core.trainer import Trainer

MAX_SCORES = 2**31
"""Each example scores every item, so a very large catalogue gets fewer examples."""
BATCH_SIZE = 64
MIN_STEPS_PER_EPOCH = 32
WARM_UP_STEPS = 30
SCALING_SAMPLE_SIZE = 2048


class RerankerTrainer(Trainer):
    """Trains on `train`, and passes the final pipeline and any reranker to `on_update`."""

    def __init__(
        self,
        config: HybridConfig,
        train: Histories,
        context: FitContext,
        on_update: Callable[[Pipeline, Reranker | None], None],
    ) -> None:
        self.config, self.context, self.on_update = config, context, on_update
        self.log = replace(train, n_items=len(context.items)) if context.items else train
        with context.timed("catalogue"):
            self.content = Content.fit(context.items, self.log, context) if context.items else None
        self.sasrec: SequenceScorer | None = None
        self.retriever: Retriever | None = None
        self.reranker: Reranker | None = None
        self.epochs = 0
        if not (parts := self._make_examples()):
            return
        self.examples = [torch.from_numpy(np.concatenate(x)) for x in zip(*parts, strict=True)]
        features = self.examples[0]
        self.epochs = config.epochs
        self.steps = max(len(features) // BATCH_SIZE, MIN_STEPS_PER_EPOCH)
        self.reranker = Reranker(features.shape[2], config.hidden_size)
        sample = features[:: -(-len(features) // SCALING_SAMPLE_SIZE)]
        self.reranker.standardize(sample.flatten(0, 1).float())
        # The decay is set for a pass over the examples, so it is stronger where they are few.
        decay = config.regularization * BATCH_SIZE / max(len(features), 16 * BATCH_SIZE)
        self.optimizer = torch.optim.AdamW(
            self.reranker.parameters(), weight_decay=decay / config.learning_rate, fused=True
        )
        self.parts = [self.reranker, self.optimizer]

    @cached_property
    def final_pipeline(self) -> Pipeline:
        return self._build_pipeline(self.log)

    def train_epoch(self, epoch: int) -> Mapping[str, float]:
        assert self.reranker
        order = self.context.rng("examples", epoch).permutation(len(self.examples[0]))
        total = torch.zeros(())
        with self.context.timed("reranker"):
            batches = torch.from_numpy(np.resize(order, (self.steps, BATCH_SIZE)))
            for step, rows in enumerate(batches, epoch * self.steps):
                share = min((step + 1) / WARM_UP_STEPS, 1 - step / (self.epochs * self.steps))
                self.optimizer.param_groups[0]["lr"] = self.config.learning_rate * share
                features, is_target, corrections = (x.index_select(0, rows) for x in self.examples)
                scores = self.reranker(features.float())
                losses = ((scores + corrections).logsumexp(1, keepdim=True) - scores) * is_target
                loss = (losses.sum(1) / is_target.sum(1).clamp_min(1).sqrt()).mean()
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                total += loss.detach()
        if not total.isfinite():
            raise FloatingPointError("The loss is not finite; lower learning_rate.")
        return {"cross-entropy": total.item() / self.steps}

    def update_model(self) -> None:
        self.on_update(self.final_pipeline, self.reranker)

    def _make_examples(self) -> list[Examples]:
        config, context, log = self.config, self.context, self.log
        sasrec = config.sasrec if context.min_readers == 1 else None  # It ignores min_readers.
        # SASRec is too slow to train twice, so it has one round and is then kept as it is.
        max_rounds = 1 if sasrec else MAX_ROUNDS
        examples = min(config.examples, MAX_SCORES // log.n_items)
        rounds = make_rounds(log, context.split, examples, context.rng("rounds"), max_rounds)
        parts = []
        for index, part in enumerate(rounds):
            rng = context.rng("negatives", index)
            known_items = log.where(part.counted).item_counts() > 0
            if not len((part := part.filter_items(known_items)).inputs):
                continue
            if self.content:
                part = part.hide_rare_items(log, rng)
            if not len((counted := log.where(part.counted)).items):
                continue
            if sasrec:
                self.sasrec = SequenceScorer.fit(sasrec, log, part.counted, context)
            is_first, pipeline = self.retriever is None, self._build_pipeline(counted)
            with context.timed("examples"):
                if context.min_readers > 1:
                    pipeline = pipeline.restrict_to(Support(counted, context.min_readers))
                if is_first:
                    fit_retriever(pipeline, part, known_items, rng)
                parts += make_examples(pipeline, part, known_items, rng)
        return parts

    def _build_pipeline(self, log: Histories) -> Pipeline:
        with self.context.timed("tables"):
            evidence = Evidence.from_log(log, self.content, self.config, self.context)
        self.retriever = self.retriever or Retriever(evidence)
        return Pipeline(self.config, evidence, self.retriever, self.sasrec)
