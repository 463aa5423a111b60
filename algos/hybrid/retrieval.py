"""The first stage: a formula like `blend`'s scores every item, and the best are kept.

For a history under the weightings w, with learned coefficients a, b, c and gains g:

    score(i) = sum over tables of a * log(1 + sum_w g_w * the weighted sum of the cells [j, i])
               + sum over embeddings and w of b_w * cosine(the weighted mean of the history, i)
               + c . the features of i
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from recsweep.algos.baselines.blend.sums import add_evidence
from recsweep.algos.hybrid.embeddings import normalize_l2
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.hybrid.query import WEIGHTINGS, Query
from recsweep.core.histories import Array

INITIAL_TERMS = ((0.8, 0.5), (0.5, 0.5), (0.8, 0.25), (0.4, 0.6), (2.0, 1000.0))
"""The coefficient and the gain of each of `blend`'s tables, and of the catalogue's."""
INITIAL_COSINE, INITIAL_POPULARITY = 10.0, 2.0


class Retriever(nn.Module):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__()
        terms = torch.tensor(INITIAL_TERMS[: len(evidence.tables) + bool(evidence.content)])
        self.coefficients = nn.Parameter(terms[:, 0].clone())
        self.log_gains = nn.Parameter((terms[:, 1:] / WEIGHTINGS).log().repeat(1, WEIGHTINGS))
        shape = len(evidence.embedding_pairs), WEIGHTINGS
        self.cosines = nn.Parameter(torch.full(shape, INITIAL_COSINE / WEIGHTINGS))
        self.items = nn.Parameter(
            INITIAL_POPULARITY * torch.eye(evidence.item_features.shape[1])[0]
        )
        self.sasrec = nn.Parameter(torch.ones(1))

    @staticmethod
    def make_inputs(query: Query, candidates: Array) -> list[Array]:
        """What `forward` takes: for each history and candidate, the parts of the formula."""
        by_sasrec = np.zeros(candidates.shape, np.float32)
        if query.sasrec_scores is not None:
            by_sasrec = np.take_along_axis(query.sasrec_scores, candidates, 1)
        item = query.evidence.item_features[candidates]
        linear = np.concatenate(
            [*query.compute_cosines(candidates), item, by_sasrec[..., None]], axis=2
        )
        return [np.stack(query.sum_tables(candidates), axis=2), linear]

    def forward(self, sums: Tensor, linear: Tensor) -> Tensor:
        """The scores of a few candidates, with a gradient."""
        from_tables = ((sums * self.log_gains.exp()).sum(-1) + 1).log() @ self.coefficients
        return from_tables + linear @ torch.cat([self.cosines.flatten(), self.items, self.sasrec])

    @torch.no_grad()
    def score_all(self, query: Query) -> Array:
        """The same scores for every item, as histories by items."""
        histories, evidence = query.histories, query.evidence
        pairs = zip(self.cosines.detach().numpy(), query.profiles, strict=True)
        vectors = [shares @ normalize_l2(profile) for shares, profile in pairs]
        vectors.append(np.tile(self.items.detach().numpy(), (len(histories), 1)))
        scores: Array = np.concatenate(vectors, axis=1) @ evidence.item_vectors
        if query.sasrec_scores is not None:
            scores += self.sasrec.item() * query.sasrec_scores
        votes = torch.from_numpy(self.weigh_entries(query))
        for table, (rows, cells) in enumerate(query.tables):
            coefficients = self.coefficients[table].expand(len(histories))
            entries = replace(histories, items=rows)
            add_evidence(torch.from_numpy(scores), coefficients, votes[:, table], entries, cells)
        return scores

    def weigh_entries(self, query: Query) -> Array:
        """(entries, tables): each entry's weight in each table's sum."""
        return np.asarray(query.weights @ self.log_gains.detach().exp().numpy().T)


def select_top_items(scores: Array, count: int) -> tuple[Array, Array]:
    """Each row's `count` best items, and a mask of those that are valid candidates.

    Items that tie at the cut-off are all excluded, so that no item index is favoured.
    """
    if scores.shape[1] <= count:
        return np.tile(np.arange(scores.shape[1]), (len(scores), 1)), scores > -np.inf
    items = np.argpartition(scores, -count - 1, axis=1)[:, -count - 1 :]
    top_scores = np.take_along_axis(scores, items, 1)
    return items[:, 1:].copy(), top_scores[:, 1:] > top_scores[:, :1]
