"""Building recommendation lists as table columns, with the original ids."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import NO_ITEM, Array, Histories
from recsweep.core.policy import Policy
from recsweep.core.recommender import Reason, Recommender
from recsweep.data.catalogue.model import RESERVED_COLUMNS
from recsweep.evaluation.online.protocol import HIT_RATING
from recsweep.serving.contents.feedback import UserHistories
from recsweep.serving.contents.items import Items
from recsweep.serving.contents.model import LoadedModel
from recsweep.serving.explanations.messages import ReasonFormatter
from recsweep.serving.explanations.reasons import find_catalogue_reasons
from recsweep.serving.ranking.deduplication import make_batches, select_distinct_items
from recsweep.serving.ranking.filters import resolve_column
from recsweep.serving.ranking.selection import Request, apply_filters
from recsweep.serving.ranking.threshold import Threshold, limit_items
from recsweep.serving.ranking.top_k import ItemPool, TopK
from recsweep.serving.ranking.turns import NextTurnScorer
from recsweep.serving.table import CodedColumn, ListTable
from recsweep.words import format_count

REASONS_PER_BATCH = 2560
MAX_ROW_COUNT = 50_000_000


class KeyColumn(NamedTuple):
    """The first column of a table, which says whose list a row belongs to."""

    column: str
    ids: Sequence[str]


def make_lists(
    contents: LoadedModel,
    histories: UserHistories,
    keys: KeyColumn | None,
    request: Request,
    *,
    public: bool = False,
) -> ListTable:
    """Return a list for each history.

    Args:
        contents: The saved model.
        histories: The histories.
        keys: An id for each history, or None for a table without that column.
        request: The options.
        public: Whether each history is one item, whose list may be published.
    """
    items, threshold = contents.items, contents.get_threshold(request.min_readers)
    extra = _resolve_extra_columns(items, request.columns)
    pool, nameable, notices = apply_filters(request, threshold, contents.about.item_column)
    works = items.works if items.works.has_editions and not request.all_editions else None
    seen = limit_items(
        works.expand_editions(histories.seen) if works else histories.seen, threshold.n_scored
    )
    seen = seen.where(pool.mask[seen.items])
    k = _validate_length(request.k, len(pool.items), len(seen))
    request.check_rows(int((len(pool.items) - seen.lengths).clip(0, k).sum()))

    model, inputs, liked = _prepare_inputs(contents, threshold, histories, pool)
    top = select_distinct_items(
        model, threshold, inputs, seen, pool, k, works, popular=request.popular
    )
    if request.popular and (short_count := int(((top.items != NO_ITEM).sum(1) < request.k).sum())):
        count = threshold.min_readers
        outcome = "fill up a list" if model.ranks_new_items else "are listed"
        cause = f" Only items that {count:,} or more readers had {outcome}." if count > 1 else ""
        notices.append(
            f"Too few items were left to fill {format_count(short_count, 'list')}.{cause}"
        )
    # Subtracting two lists' scores or counts would show what one reader added to them.
    with_scores = request.scores or threshold.min_readers == 1
    formatter = ReasonFormatter(items, threshold.readers if with_scores else None, nameable)
    reasons = None
    if request.explain and k:
        catalogue_only = public and not with_scores
        finder = find_catalogue_reasons if catalogue_only else threshold.find_reasons
        subjects = histories.seen.items.tolist() if catalogue_only else None
        reasons = _explain_lists(partial(finder, model), formatter, liked, top, subjects)
    return ListTable(
        _build_columns(items, formatter, top, keys, reasons, extra, with_scores), notices
    )


def _prepare_inputs(
    contents: LoadedModel, threshold: Threshold, histories: UserHistories, pool: ItemPool
) -> tuple[Recommender[Any], Histories, Histories]:
    """Return the scorer, its input histories, and their entries that a reason may name."""
    model, about = contents.model, contents.about
    if not isinstance(model, Policy):
        inputs = threshold.filter_inputs(
            model, histories.seen.where(histories.mark_hits(about.min_rating))
        )
        return model, inputs, inputs
    min_rating = HIT_RATING if about.min_rating is None else about.min_rating
    episodes = threshold.filter_inputs(model, histories.make_episodes(min_rating))
    return (
        NextTurnScorer(model, pool.mask, about.seed),
        episodes,
        episodes.where(np.asarray(episodes.ratings) == 1),
    )


def _build_columns(
    items: Items,
    formatter: ReasonFormatter,
    top: TopK,
    keys: KeyColumn | None,
    reasons: list[str] | None,
    extra: list[str],
    with_scores: bool,
) -> dict[str, Array | CodedColumn]:
    rows, ranks = np.nonzero(top.items != NO_ITEM)
    scores = top.scores[rows, ranks]
    popular = scores == -np.inf
    distinct, codes = np.unique(top.items[rows, ranks], return_inverse=True)
    listed = distinct.tolist()

    def get_column(name: str) -> CodedColumn:
        column = items.columns.get(name)
        return CodedColumn([(column[item] or None) if column else None for item in listed], codes)

    if reasons is None:
        texts = CodedColumn(
            [None, *map(formatter.format_popular, listed)], np.where(popular, codes + 1, 0)
        )
    else:
        texts = CodedColumn(reasons, np.arange(len(reasons)))
    return {
        **({keys.column: CodedColumn(keys.ids, rows)} if keys else {}),
        "rank": ranks + 1,
        "item": CodedColumn([items.ids[item] for item in listed], codes),
        "title": get_column("title"),
        "score": np.where(popular | (not with_scores), np.nan, scores),
        "source": CodedColumn(["model", "popular"], popular.astype(int)),
        "reason": texts,
        **{name: get_column(name) for name in extra},
    }


def _explain_lists(
    find_reasons: Callable[[Histories, Array], list[list[Reason]]],
    formatter: ReasonFormatter,
    inputs: Histories,
    top: TopK,
    subjects: list[int] | None,
) -> list[str]:
    """Return a text for each listed item. `subjects` has the one item that each list is for."""
    texts = []
    scored = np.where(top.scores > -np.inf, top.items, NO_ITEM)
    for rows in make_batches(len(inputs), REASONS_PER_BATCH // top.items.shape[1]):
        reasons = find_reasons(inputs.take(rows), scored[rows])
        for row, row_reasons in enumerate(reasons, rows.start):
            subject = subjects[row] if subjects else None
            texts += [
                formatter.format_reason(item, row_reasons[rank], subject)
                if rank < len(row_reasons)
                else formatter.format_popular(item)
                for rank, item in enumerate(top.items[row].tolist())
                if item != NO_ITEM
            ]
    return texts


def _validate_length(k: int, pool_size: int, n_lists: int) -> int:
    if k < 1:
        raise InputError(f"A list must have a length of 1 or more, not {k}.")
    if min(k, pool_size) * n_lists > MAX_ROW_COUNT:
        raise InputError(
            f"{n_lists:,} lists of {k:,} pass the limit of {MAX_ROW_COUNT:,} rows. "
            "Ask for shorter lists."
        )
    return min(k, pool_size)


def _resolve_extra_columns(items: Items, names: Iterable[str] | None) -> list[str]:
    given = items.columns if names is None else [names] if isinstance(names, str) else names
    columns = [name if name in RESERVED_COLUMNS else resolve_column(name, items) for name in given]
    return [name for name in columns if name not in RESERVED_COLUMNS]
