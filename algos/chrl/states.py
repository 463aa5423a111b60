"""The paper's observations. None holds anything about which candidate is the target."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import embedding, logsigmoid

from recsweep.algos.baselines.nais.network import Network
from recsweep.core.histories import Histories
from recsweep.envs.history_revision import Episodes

MIN_NORM = 1e-24


class CandidateEncoder:
    """Encodes each item's similarity to the candidate, with both mapped to their categories."""

    def __init__(
        self, network: Network, representatives: Tensor | None, in_rewards: bool = True
    ) -> None:
        self.network, self.representatives, self.in_rewards = network, representatives, in_rewards
        self.sizes = network.target.shape[1] + 2, network.target.shape[1] + 1

    def compute_log_prob(self, scores: Tensor) -> Tensor:
        """Return the log-probability that each episode's candidate is the target."""
        return logsigmoid(scores)

    def encode(self, histories: Histories[Tensor], candidates: Tensor) -> Episodes:
        encoded = self._encode_categories(histories, candidates)
        if self.in_rewards:
            return encoded
        scores = self.network.score_candidates(histories, candidates[:, :1])
        encoded.summary[:, -1] = self.compute_log_prob(scores[:, 0])
        return replace(encoded, histories=histories, candidates=candidates)

    def _encode_categories(self, histories: Histories[Tensor], candidates: Tensor) -> Episodes:
        if self.representatives is not None:
            items = self.representatives.index_select(0, histories.items)
            histories = replace(histories, items=items)
            candidates = self.representatives[candidates].masked_fill_(candidates < 0, -1)
        network, targets = self.network, candidates[:, 0]
        history = embedding(histories.items, network.history)
        vectors = embedding(targets, network.target)
        target = histories.spread(vectors)
        products = history * target
        terms, similarity = network.compute_terms(products)
        norms = vector_norm(history, dim=1).mul_(histories.spread(vector_norm(vectors, dim=1)))
        cosine = similarity.div_(norms.clamp_min_(MIN_NORM))
        votes, attention = histories.sum(terms).unbind(1)
        scores = network.pool(votes, attention, network.bias[targets])
        summary = [
            histories.mean(cosine[:, None]),
            histories.mean(products),
            self.compute_log_prob(scores)[:, None],
        ]
        features = [history.sub_(target).abs_(), cosine[:, None]]
        return Episodes(
            histories, candidates, torch.cat(summary, 1), torch.cat(features, 1), cosine
        )
