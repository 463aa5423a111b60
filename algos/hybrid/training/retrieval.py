"""Fitting the first stage's few dozen weights, so that targets are among the candidates."""

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from recsweep.algos.hybrid.pipeline import Pipeline
from recsweep.algos.hybrid.training.rounds import Round
from recsweep.core.histories import Array

EXAMPLES, NEGATIVES = 3072, 256
STEPS, BATCH_SIZE, LEARNING_RATE = 160, 96, 0.15
PRIOR_WEIGHT = 1.0
"""The strength, in examples, of the L2 penalty toward the initial weights."""


def fit_retriever(
    pipeline: Pipeline, part: Round, known_items: Array, rng: np.random.Generator
) -> None:
    """Minimise the log of a target's rank, offset so that ranks among the candidates are alike.

    The rank is estimated, smoothly, from negatives drawn uniformly from `known_items`.
    """
    pool, retriever = np.flatnonzero(known_items), pipeline.retriever
    rows = rng.permutation(len(part.inputs))[:EXAMPLES]
    batches, weights = [], []
    for chunk in pipeline.split_rows(len(rows)):
        inputs, targets = part.inputs.take(rows[chunk]), part.targets.take(rows[chunk])
        positives = targets.items[targets.indptr[:-1] + rng.integers(targets.lengths)]
        negatives = rng.choice(pool, min(NEGATIVES, len(pool)), replace=False)
        # The target comes last, since of two equal candidates only the later one gets its sums.
        candidates = np.column_stack([np.tile(negatives, (len(positives), 1)), positives])
        batches.append(retriever.make_inputs(pipeline.make_query(inputs), candidates))
        seen = (inputs.matrix() + targets.matrix())[:, negatives].toarray()
        weights.append((seen == 0) * np.float32(len(pool) / len(negatives)))
    tensors = [torch.from_numpy(np.concatenate(x)) for x in (*zip(*batches, strict=True), weights)]
    start = parameters_to_vector(retriever.parameters()).detach()
    optimizer = torch.optim.Adam(retriever.parameters(), fused=True)
    offset = min(pipeline.config.candidates / 2, len(pool) / 50)
    draws = torch.from_numpy(rng.integers(len(rows), size=(STEPS, BATCH_SIZE)))
    for step, batch in enumerate(draws):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        sums, linear, sample_weights = (x.index_select(0, batch) for x in tensors)
        scores = retriever(sums, linear)
        ranks = ((scores[:, :-1] - scores[:, -1:]).sigmoid() * sample_weights).sum(1)
        penalty = (parameters_to_vector(retriever.parameters()) - start).square().sum()
        loss = (ranks + offset).log().mean() + PRIOR_WEIGHT * penalty / (2 * len(rows))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
