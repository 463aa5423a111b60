"""Training examples: a sample of each history's candidates, with their features."""

from typing import NamedTuple

import numpy as np

from recsweep.algos.hybrid.pipeline import Pipeline
from recsweep.algos.hybrid.training.rounds import Round
from recsweep.core.histories import Array

SAMPLE_SIZE = 48
RANK_EXPONENT = 0.75
"""A negative's sampling probability falls with this power of its rank in the first stage."""
MASKED_LOGIT = -1e4


class Examples(NamedTuple):
    features: Array
    """(examples, sample, features), in float16."""
    is_target: Array
    corrections: Array
    """Minus the log of each candidate's sampling probability, which corrects the softmax."""


def make_examples(
    pipeline: Pipeline, part: Round, known_items: Array, rng: np.random.Generator
) -> list[Examples]:
    """Return the examples of `part` for which a target is retrieved among `known_items`."""
    examples = []
    for chunk in pipeline.split_rows(len(part.inputs)):
        targets = part.targets.take(chunk)
        result = pipeline.retrieve(part.inputs.take(chunk), known_items)
        keys = np.arange(len(targets))[:, None] * targets.n_items + result.candidates
        target_keys = targets.rows * targets.n_items + targets.items
        hits = np.isin(keys, target_keys, kind="table") & result.is_valid
        if not len(rows := np.flatnonzero(hits.any(1))):
            continue
        scores = np.take_along_axis(result.scores, result.candidates, 1)[rows]
        chosen, corrections = sample_candidates(scores, hits[rows], result.is_valid[rows], rng)
        candidates, hits = (
            np.take_along_axis(x[rows], chosen, 1) for x in (result.candidates, hits)
        )
        features = result.make_features(rows, candidates).astype(np.float16)
        examples.append(Examples(features, hits, corrections))
    return examples


def sample_candidates(
    scores: Array, is_target: Array, is_valid: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Priority sampling, in which the targets together weigh as much as the negatives."""
    by_rank = np.arange(1, scores.shape[1] + 1) ** -RANK_EXPONENT
    negatives = (by_rank / by_rank.sum())[(-scores).argsort(1).argsort(1)]
    weights = np.where(is_target, 1 / is_target.sum(1, keepdims=True), negatives * is_valid) + 1e-30
    keys = np.column_stack([rng.random(weights.shape) / weights, np.full(len(weights), np.inf)])
    order = keys.argsort(1)
    size = min(SAMPLE_SIZE, scores.shape[1])
    chosen, threshold = order[:, :size], np.take_along_axis(keys, order[:, size, None], 1)
    probabilities = np.minimum(1, np.take_along_axis(weights, chosen, 1) * threshold)
    corrections = np.where(
        np.take_along_axis(is_valid, chosen, 1), -np.log(probabilities), MASKED_LOGIT
    )
    return chosen, corrections.astype(np.float32)
