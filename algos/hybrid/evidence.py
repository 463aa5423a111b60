"""What is counted from the log and the catalogue, and the part of it that a threshold allows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recsweep.algos.baselines.blend.tables import build_tables, compute_svd_embeddings
from recsweep.algos.hybrid.config import HybridConfig
from recsweep.algos.hybrid.content import Content
from recsweep.algos.hybrid.embeddings import embed_graphs, factorize, normalize_l2
from recsweep.algos.hybrid.kernels import filter_table_rows
from recsweep.algos.privacy.support import Support
from recsweep.algos.sparse.tables import get_arrays, get_values, join_rows, make_table, to_matrix
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories

EMBEDDINGS = {"svd": "svd", "from": "to", "graph": "graph", "coarse graph": "coarse graph"}
"""The vectors of a history's items, each with those of the candidates."""
COARSE_SIZE = 20
"""The graph's leading dimensions tell broad subjects apart, with little noise."""
ITEMS_PER_PASS = 1024
RECENT_SHARES = (0.03, 0.15)
"""Parts of the log, counted from its end, in which an item's loans count as recent."""


@dataclass(frozen=True, eq=False)
class Evidence:
    tables: dict[str, Histories]
    """`blend`'s."""
    counts: Array
    trends: Array
    """(items, columns): when in histories and in time an item is borrowed; 0 is typical."""
    content: Content | None
    embeddings: dict[str, Array]
    """Unit vectors, under the names in `EMBEDDINGS`."""
    min_readers: int = 1
    """The threshold that `embeddings` satisfy. Above 1, only the graph embeddings exist."""
    support: Support | None = None
    """If given, only the pairs and items that it supports count."""

    @classmethod
    def from_log(
        cls, log: Histories, content: Content | None, config: HybridConfig, context: FitContext
    ) -> Self:
        """Count `log`, in which users and items may be without entries."""
        log, size = log.take(np.flatnonzero(log.lengths)), config.embedding_size
        tables = build_tables(log, config.neighbours, context.threads)
        evidence = cls(
            tables, log.item_counts(), _compute_trends(log), content, {}, context.min_readers
        )
        if context.min_readers > 1:
            embeddings = evidence._embed_graphs(Support(log, context.min_readers), size)
        else:
            embeddings = evidence._embed_graphs(None, 2 * size)
            embeddings["svd"] = compute_svd_embeddings(log, size)
            transitions = to_matrix(tables["next"])
            embeddings["from"], embeddings["to"] = factorize(transitions, 2 * size)
        return replace(evidence, embeddings=embeddings)

    def restrict_to(self, support: Support) -> Self:
        """Return a copy in which items that `support` excludes are treated as never borrowed."""
        embeddings = self.embeddings
        erased_loan_count = int(abs(self.counts - support.counts).sum())
        if support.min_readers != self.min_readers or erased_loan_count:
            blank = dict.fromkeys(embeddings, np.zeros((len(self.counts), 1), np.float32))
            # A new seed shifts every list slightly, so that the erased reader's do not stand out.
            size = embeddings["graph"].shape[1]
            embeddings = blank | self._embed_graphs(support, size, seed=erased_loan_count)
        # The counts stay as fitted, or exactly the erased reader's items would fall in the lists.
        counts = self.counts * support.supported
        trends = self.trends * support.supported[:, None]
        return replace(self, counts=counts, trends=trends, embeddings=embeddings, support=support)

    def _embed_graphs(self, support: Support | None, size: int, seed: int = 0) -> dict[str, Array]:
        """Vectors that are near where items are borrowed together, or alike in the catalogue."""
        n_items, near = len(self.counts), self.tables["near"]
        if support:
            chunks = np.array_split(np.arange(n_items), -(-n_items // ITEMS_PER_PASS))
            parts = (_keep_supported(near, chunk, support.get_pairs(chunk)) for chunk in chunks)
            near = join_rows([(p.lengths, p.items, get_values(p)) for p in parts], n_items)
        graphs = [near, self.content.similar] if self.content else [near]
        fine = embed_graphs([to_matrix(graph) for graph in graphs], size, seed)
        return {"graph": fine, "coarse graph": normalize_l2(fine[:, :COARSE_SIZE])}

    def get_tables(self, histories: Histories) -> list[tuple[Array, Histories]]:
        """Return (entries' row indices, table) for the log's tables, and then the catalogue's."""
        tables = [(histories.items, table) for table in self.tables.values()]
        if self.support:
            items, rows = np.unique(histories.items, return_inverse=True)
            rows, pairs = rows.astype(np.int32), self.support.get_pairs(items)
            tables = [(rows, _keep_supported(table, items, pairs)) for _, table in tables]
        return [*tables, (histories.items, self.content.similar)] if self.content else tables

    @cached_property
    def embedding_pairs(self) -> list[tuple[Array, Array]]:
        vectors = self.embeddings
        return [(vectors[a], vectors[b]) for a, b in EMBEDDINGS.items() if a in vectors]

    @cached_property
    def item_vectors(self) -> Array:
        """All the candidates' embeddings and features, with a column for each item."""
        return np.hstack([*(vectors for _, vectors in self.embedding_pairs), self.item_features]).T

    @cached_property
    def unknown_items(self) -> Array:
        """The items that have neither readers nor a word in common with another item."""
        described = self.content.similar.lengths if self.content else 0
        return np.flatnonzero(self.counts + described == 0)

    @cached_property
    def item_features(self) -> Array:
        """(items, columns). A new item is as popular as one that was borrowed once."""
        columns = [np.log(np.maximum(self.counts, 1)), *self.trends.T]
        if self.content:
            similar = to_matrix(self.content.similar)
            columns += [np.log1p(5 * (similar @ x)) for x in (self.counts, self.counts * 0 + 1)]
        return np.stack(columns, axis=1, dtype=np.float32)


def _keep_supported(table: Histories, items: Array, pairs: Array) -> Histories:
    return make_table(*filter_table_rows(items, pairs, *get_arrays(table)), table.n_items)


def _compute_trends(log: Histories) -> Array:
    counts, lengths = log.item_counts(), log.lengths[log.rows]

    def compute_lift(weights: Array, prior: float) -> Array:
        totals = np.bincount(log.items, weights, log.n_items)
        return np.asarray(np.log((totals + prior) / (counts * weights.mean() + prior)))

    def compute_excess(values: Array) -> Array:
        return np.asarray(
            np.bincount(log.items, values - values.mean(), log.n_items) / (counts + 3)
        )

    columns = [
        compute_lift(0.5**log.ages, 1),
        compute_excess(log.ages / lengths),
        compute_excess(np.log(lengths)),
    ]
    if log.times is not None:
        later = 1 - np.sort(log.times).searchsorted(log.times) / len(log.times)
        columns += [compute_lift(np.exp(-later / share), 0.5) for share in RECENT_SHARES]
    return np.stack(columns, axis=1, dtype=np.float32)
