"""Why an item is recommended: the history's items that were borrowed with it, or are like it."""

from dataclasses import replace

import numpy as np

from recsweep.algos.hybrid.content import VALUES, WORDS, Content
from recsweep.algos.hybrid.evidence import ITEMS_PER_PASS, Evidence
from recsweep.algos.hybrid.pipeline import Pipeline
from recsweep.algos.hybrid.query import Query
from recsweep.algos.sparse.tables import attach_values, multiply_entries
from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason

MIN_COEFFICIENT = 0.01
MIN_TITLE_COSINE = 0.3
"""The minimum cosine at which two titles count as similar."""
MIN_ENTRY_COSINE = 0.15
"""The minimum cosine between all the words of two catalogue entries that relates their items."""
MAX_VALUE_ITEMS = 50
"""A value that more items have, such as a large publisher, does not relate them by itself."""
MAX_VALUE_SHARE = 0.2
"""A value that more of the items have, such as the library's own language, is no reason."""


def find_reasons(pipeline: Pipeline, history: Histories, items: Array) -> list[Reason]:
    """A reason for each of `items`, given one `history`. It describes evidence, not the network."""
    history, evidence = history.where(history.ages < pipeline.config.max_length), pipeline.evidence
    if not len(items) or not len(history.items):
        return [Reason() for _ in items]
    weights = pipeline.retriever.weigh_entries(Query.build(history, evidence))
    coefficients = pipeline.retriever.coefficients.tolist()
    votes = np.zeros((len(weights), len(items)), np.float32)
    for index, table in enumerate(evidence.tables.values()):
        entries = attach_values(history, weights[:, index].copy())
        terms = multiply_entries(entries, table, items[None])
        votes += max(coefficients[index], MIN_COEFFICIENT) * np.log1p(terms)
    matches: list[dict[str, int]] = [{} for _ in items]
    if evidence.content:
        matches = _find_matches(evidence.content, history.items, weights[:, -1], items)
    if (vectors := evidence.embeddings.get("svd")) is not None:
        unexplained = ~votes.any(0) & np.array([not same for same in matches])
        votes[:, unexplained] = vectors[history.items] @ vectors[items[unexplained]].T
    reasons = explain_votes(history.items, votes)
    return [replace(reason, same=same) for reason, same in zip(reasons, matches, strict=True)]


def find_related(evidence: Evidence, histories: Histories) -> Array:
    """Return a (histories, items) mask of the items with direct evidence in each history.

    Such an item was borrowed with one of the history, has a similar catalogue entry, or shares
    a rare value with one. Any other item is ranked largely by its popularity.
    """
    related = np.zeros((len(histories), histories.n_items), bool)
    for table_rows, table in evidence.get_tables(histories)[: len(evidence.tables)]:
        cells = table.take(table_rows)
        related[histories.rows[cells.rows], cells.items] = True
    if not (content := evidence.content):
        return related
    for name in (VALUES + column for column in content.columns):
        is_rare = (content.token_counts[name] <= MAX_VALUE_ITEMS) & (
            _compute_rarity(content, name) > 0
        )
        rare_values = histories.matrix() @ content.matrices[name] * is_rare
        items, rows = (content.matrices[name] @ rare_values.T).nonzero()
        related[rows, items] = True
    *_, all_words = content.matrices.values()
    for start in range(0, len(histories.items), ITEMS_PER_PASS):
        entries = slice(start, start + ITEMS_PER_PASS)
        cosines = (all_words @ all_words[histories.items[entries]].T).tocoo()
        similar = cosines.data >= MIN_ENTRY_COSINE
        related[histories.rows[entries][cosines.col[similar]], cosines.row[similar]] = True
    return related


def _compute_rarity(content: Content, name: str) -> Array:
    """Return the IDF of each token of `content.vectors[name]`, or 0 above `MAX_VALUE_SHARE`."""
    item_count, counts = content.matrices[name].shape[0], content.token_counts[name]
    rarity: Array = np.log(item_count / counts, dtype=np.float32)
    rarity[counts > max(2, MAX_VALUE_SHARE * item_count)] = 0
    return rarity


def _find_matches(
    content: Content, history_items: Array, weights: Array, items: Array
) -> list[dict[str, int]]:
    """For each of `items`, the columns in which it matches one in `history_items`, rarest first."""
    matches: list[list[tuple[float, str, int]]] = [[] for _ in items]
    for column in content.columns:
        by_words = column == "title" and WORDS + column in content.vectors
        name = (WORDS if by_words else VALUES) + column
        left, right = content.matrices[name][history_items], content.matrices[name][items]
        strength = ((left.sign() * _compute_rarity(content, name)) @ right.sign().T).toarray()
        if by_words:
            strength *= (left @ right.T).toarray() >= MIN_TITLE_COSINE
        # Of matches that are about as rare, the more recent book is named.
        best = (strength * weights[:, None] ** 0.25).argmax(0)
        for index in np.flatnonzero(strength.any(0)):
            matches[index].append(
                (strength[best[index], index], column, int(history_items[best[index]]))
            )
    return [{column: item for _, column, item in sorted(row, reverse=True)} for row in matches]
