"""Item similarity from the catalogue's columns."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse

from recsweep.algos.hybrid.text import compute_tf_idf, extract_stems, join_words, tokenize_cell
from recsweep.algos.sparse.neighbours import NeighbourSettings, find_neighbours
from recsweep.algos.sparse.tables import attach_values, from_matrix, get_values, to_matrix
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories
from recsweep.core.items import ItemFeatures

MAX_COLUMNS = 8
NEIGHBOURS = 100
MAX_TOKEN_ITEMS = 3000
"""Tokens of more items than this are not searched, which keeps the search's time linear."""
MAX_PAIRS = 50_000
MIN_Z_SCORE = 4.0
"""In standard errors."""
VALUES, WORDS, ALL_WORDS = "values of ", "words of ", "all words"


@dataclass(frozen=True, eq=False)
class Content:
    vectors: dict[str, Histories]
    """TF-IDF vectors of each column's whole values and of its words, and last of all words."""
    similar: Histories
    """The squared cosines of each item's nearest neighbours by all words."""

    @classmethod
    def fit(cls, items: ItemFeatures, train: Histories, context: FitContext) -> Self | None:
        """The columns of `items` that predict `train`, or `None` if none does."""
        parse = cache(tokenize_cell)  # Authors, subjects and publishers repeat.
        cells = {name: list(map(parse, column)) for name, column in items.columns.items()}
        words = {name: list(map(extract_stems, column)) for name, column in cells.items()}
        vectors = {name: compute_tf_idf(column) for name, column in words.items()}
        pairs = _sample_successive_pairs(train, context.rng("pairs of items"))
        z_scores = {name: _compute_z_score(column, pairs) for name, column in vectors.items()}
        informative = [name for name in cells if z_scores[name] > MIN_Z_SCORE]
        informative = sorted(informative, key=z_scores.__getitem__, reverse=True)[:MAX_COLUMNS]
        if not informative:
            return None
        kept = {}
        for name in informative:
            kept[VALUES + name] = compute_tf_idf(map(join_words, cells[name]))
            if any(len(element) > 1 for element in chain(*cells[name])):
                kept[WORDS + name] = vectors[name]
        all_words = vectors[informative[0]]
        if len(informative) > 1:
            rows = zip(*(words[name] for name in informative), strict=True)
            all_words = kept[ALL_WORDS] = compute_tf_idf(list(chain(*row)) for row in rows)
        similar = find_cosine_neighbours(all_words, context.threads)
        return cls({name: from_matrix(matrix) for name, matrix in kept.items()}, similar)

    @cached_property
    def token_counts(self) -> dict[str, Array]:
        """For each of `vectors`, how many items have each token."""
        return {name: rows.item_counts() for name, rows in self.vectors.items()}

    @cached_property
    def matrices(self) -> dict[str, sparse.csr_array]:
        return {name: to_matrix(rows) for name, rows in self.vectors.items()}

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are used, the most predictive first."""
        return [name.removeprefix(VALUES) for name in self.vectors if name.startswith(VALUES)]


def _sample_successive_pairs(train: Histories, rng: np.random.Generator) -> Array:
    """Rows of an item, one that followed it, and one that followed some other item."""
    earlier = np.flatnonzero(train.ages > 0)
    # Each pair counts once, or one popular pair with a chance match would pass for many.
    ends = np.sort([train.items[earlier], train.items[earlier + 1]], axis=0).astype(np.int64)
    pairs = rng.permutation(np.unique(ends[0] * train.n_items + ends[1]))[:MAX_PAIRS]
    first, second = np.divmod(pairs, train.n_items)
    triples = np.column_stack([first, second, np.roll(second, 1)])
    return np.asarray(triples[triples[:, 0] != triples[:, 2]])


def _compute_z_score(vectors: sparse.csr_array, pairs: Array) -> float:
    """Return the z-score of successive items' similarity over that of unrelated items."""
    first, second, unrelated = (vectors[items] for items in pairs.T)
    excess = (first * (second - unrelated)).sum(1)
    return float(excess.sum() / max(np.sqrt(np.square(excess).sum()), 1e-12))


def find_cosine_neighbours(vectors: sparse.csr_array, threads: int) -> Histories:
    n_items = vectors.shape[0]
    counts = np.bincount(vectors.indices, minlength=vectors.shape[1])
    searched = vectors[:, counts <= MAX_TOKEN_ITEMS]
    queries, by_token = from_matrix(searched), searched.tocsc()
    by_column = Histories.from_lengths(by_token.indices, np.diff(by_token.indptr), n_items)
    # A cell is its token's IDF over its row's length, from which the search needs both parts.
    idf = (np.log((1 + n_items) / (1 + by_column.lengths)) + 1).astype(np.float32)[queries.items]
    values, sizes = get_values(queries), np.ones(n_items)
    sizes[queries.rows] = np.square(idf / values)
    queries = attach_values(queries, idf * values)
    # With an asymmetry of 1, an overlap is divided by the neighbour's size alone.
    settings = NeighbourSettings(neighbours=NEIGHBOURS, shrinkage=0, asymmetry=1)
    neighbours = find_neighbours(
        queries, np.arange(n_items), by_column, np.sqrt(sizes), settings, threads, share_ties=False
    )
    return attach_values(neighbours, np.square(get_values(neighbours)))
