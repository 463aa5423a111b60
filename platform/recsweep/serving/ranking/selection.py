"""A request for lists, and the items that its filters allow in lists and reasons."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple, TypedDict

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.serving.contents.items import Items
from recsweep.serving.ids import load_ids
from recsweep.serving.ranking.filters import Where, parse_conditions
from recsweep.serving.ranking.threshold import Threshold
from recsweep.serving.ranking.top_k import ItemPool
from recsweep.words import format_count, format_list


class Options(TypedDict, total=False):
    """The keywords that `SavedModel.recommend` documents."""

    k: int
    explain: bool
    scores: bool
    available: Any
    where: Where | None
    exclude: Any
    reasons_where: Where | None
    reasons_exclude: Any
    all_editions: bool
    popular: bool
    columns: Iterable[str] | None
    min_readers: int | None


@dataclass(frozen=True, kw_only=True)
class Request:
    """`Options`, with their defaults."""

    k: int = 10
    explain: bool = False
    scores: bool = False
    available: Any = None
    where: Where | None = None
    exclude: Any = None
    reasons_where: Where | None = None
    reasons_exclude: Any = None
    all_editions: bool = False
    popular: bool = True
    columns: Iterable[str] | None = None
    min_readers: int | None = None
    check_rows: Callable[[int], None] = lambda rows: None
    """Called with the maximum row count before the lists are made. It may raise an error."""


class Selection(NamedTuple):
    """The items that pass a request's filters."""

    pool: ItemPool
    nameable: Array | None
    """A mask of the items that a reason may name. None means all."""
    notices: list[str]


def apply_filters(request: Request, threshold: Threshold, id_column: str) -> Selection:
    """Apply the filters of `request` to the items that `threshold` allows.

    `id_column` is the header under which a file is likely to list the items' ids.
    """
    items, notices = threshold.items, list[str]()

    def load_mask(value: Any, kind: str, *, with_editions: bool) -> Array:
        ids = []
        for source in value if _is_path_list(value) else [value]:
            parsed = load_ids(source, id_column)
            ids += items.restore_zeros(parsed) if isinstance(source, str | PathLike) else parsed
        mask = _make_id_mask(ids, items, kind, notices)
        if with_editions and not request.all_editions and items.works.has_editions:
            works = np.zeros_like(mask)
            works[items.works.numbers[mask]] = True
            mask = works[items.works.numbers]
        return mask

    listable, nameable = [], []
    if items.omitted_columns:
        notices.append(
            f"The model directory holds the columns {format_list(items.omitted_columns)}, which "
            "lists leave out, as they are not known to describe the item. A refit deletes them."
        )
    if items.withdrawn.any():
        listable.append(~items.withdrawn)
    if request.available is not None:
        listable.append(load_mask(request.available, "available", with_editions=False))
        if count := int((listable[-1] & items.withdrawn).sum()):
            notices.append(
                f"Left out {format_count(count, 'available item')} that the catalogue no longer "
                "has."
            )
    if required := parse_conditions(request.where):
        listable.append(threshold.matcher.filter_rows(required))
        if not (listable[-1] & threshold.visible & ~items.withdrawn).any():
            raise InputError(
                "No item meets all the conditions. For either of two values, write COLUMN=A,B."
            )
    if request.exclude is not None:
        listable.append(~load_mask(request.exclude, "excluded", with_editions=True))
        nameable.append(listable[-1])
    if required := parse_conditions(request.reasons_where):
        nameable.append(threshold.matcher.filter_rows(required))
    if request.reasons_exclude is not None:
        nameable.append(~load_mask(request.reasons_exclude, "withheld", with_editions=True))
    if request.reasons_where or request.reasons_exclude is not None:
        notices += [] if request.explain else ["Without --explain, no reason names any item."]

    pool = threshold.pool.restrict(np.all(listable, 0)) if listable else threshold.pool
    return Selection(pool, np.all(nameable, 0) if nameable else None, notices)


def _is_path_list(value: Any) -> bool:
    """Return whether `value` names several files, as a repeated option does."""
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return is_list and all(isinstance(path, PathLike) for path in value)


def _make_id_mask(ids: list[str], items: Items, kind: str, notices: list[str]) -> Array:
    known, unknown = items.resolve_ids(ids)
    if not known and (unknown or kind == "available"):
        raise InputError(
            f"The model knows none of the {format_count(len(unknown), f'{kind} item')}. "
            f"Its own ids look like {format_list(items.ids[:3])}."
        )
    if unknown:
        outcome = ", and can't recommend" if kind == "available" else ":"
        notices.append(
            f"The model doesn't know {format_count(len(unknown), f'{kind} item')}{outcome} "
            f"{format_list(unknown)}."
        )
    mask = np.zeros(len(items.ids), bool)
    mask[known] = True
    return mask
