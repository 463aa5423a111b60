"""The HRL code's label leak, for the audit. No score from here measures a recommender.

That code's high-level state holds the log-likelihood of a candidate's true label: log p for the
target, as `Hrl` has for every candidate, and log(1 - p) for the negatives. The agent learns from
targets alone, so the leak changes only how its fitted weights are scored.
"""

import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np
from torch import Tensor

from recsweep.algos.chrl.model import Hrl
from recsweep.algos.chrl.states import CandidateEncoder
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.evaluation.ranking.fold import RankingFold
from recsweep.evaluation.ranking.scoring import Ranks, rank_targets


class _NegativeEncoder(CandidateEncoder):
    def compute_log_prob(self, scores: Tensor) -> Tensor:
        return super().compute_log_prob(-scores)


class _LeakyModel:
    """A reviser with access to each user's target. Not a `Recommender`, so it can't be fitted."""

    ranks_new_items = False

    def __init__(self, model: Hrl, fold: RankingFold) -> None:
        agent = model.agent
        base = cast(CandidateEncoder, agent.encoder)
        encoder = _NegativeEncoder(base.network, base.representatives, base.in_rewards)
        self.for_targets, self.for_negatives = model, copy.copy(model)
        self.for_negatives.agent = replace(agent, encoder=encoder)
        self.targets = np.zeros(len(fold.train), np.int64)
        self.targets[fold.inputs.users] = fold.targets.items

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        targets = self.targets[histories.users, None]
        trained = np.where(targets < histories.n_items, targets, 0)
        return np.where(
            candidates == targets,
            self.for_targets.score_candidates(histories, trained),
            self.for_negatives.score_candidates(histories, candidates),
        )


def rank_with_leak(model: Recommender[Any], fold: RankingFold) -> Ranks | None:
    """Sampled ranking with the leak; `None` for a model with no state to leak into."""
    if not (isinstance(model, Hrl) and isinstance(model.agent.encoder, CandidateEncoder)):
        return None
    return rank_targets(cast(Hrl, _LeakyModel(model, fold)), fold)
