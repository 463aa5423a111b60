"""Adding an export to the saved loans, and measuring what replacing them would lose."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from recsweep.core.arrays import compute_offsets
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.data.formats.cells import CodedColumn, sort_codes
from recsweep.data.inference.ordering import mask_first_loans, order_rows
from recsweep.serving.storage.id_matching import AmbiguousIds, merge_id_spellings
from recsweep.serving.storage.loans import Loans
from recsweep.words import format_count

MAX_LOST_SHARE = 0.5
"""Of the saved users, and of the saved loans."""
MIN_COMPARABLE_ITEMS = 20
"""With fewer items, an export may share none with the saved model by chance."""


def append_loans(
    saved: Loans, new: Loans, catalogue_ids: Collection[str], decision: AmbiguousIds
) -> tuple[Loans, list[str]]:
    """Return the `saved` loans with the `new` ones, and notes on what was added.

    Args:
        saved: The model's loans.
        new: Those of an export.
        catalogue_ids: The items of the model's catalogue.
        decision: What ambiguous spellings of ids are. With None, they raise `InputError`.
    """
    if not (len(saved) or len(new)):
        raise InputError("There is nothing to fit on: every user was erased or left out.")
    known_items = list(dict.fromkeys([*saved.item_ids, *catalogue_ids]))
    users = merge_id_spellings(new.user_ids, saved.user_ids, "user", decision)
    items = merge_id_spellings(new.item_ids, known_items, "item", decision)
    if decision != "different":
        _check_item_overlap(saved, new, set(known_items), is_respelled=bool(items))
    saved, new = saved.rename_ids(users, items), new.rename_ids(users, items)
    _check_columns(saved, new)
    merged = merge_loans(saved, new)
    added_count = len(merged) - len(saved)
    notes = [
        f"Added {format_count(added_count, 'loan')} and "
        f"{format_count(len(merged.user_ids) - len(saved.user_ids), 'user')}. The model already "
        "had "
        f"{format_count(len(saved), 'loan')}, including {len(new) - added_count:,} of this log's."
    ]
    if users or items:
        notes.append(f"Unified the spelling of {format_count(len(users) + len(items), 'id')}.")
    if merged.histories.times is None:
        notes.append(
            "Assumed that the new loans are later than the saved ones: there are no times."
        )
    return merged, notes


def _check_item_overlap(
    saved: Loans, new: Loans, known_items: set[str], *, is_respelled: bool
) -> None:
    """Refuse an export whose item column holds other ids, such as barcodes or the users'."""
    if not known_items.isdisjoint(new.item_ids):
        return
    is_comparable = min(len(new.item_ids), len(saved.item_ids)) >= MIN_COMPARABLE_ITEMS
    is_swapped = 2 * len({*saved.user_ids} & {*new.item_ids}) > len(new.item_ids) and (
        2 * len(known_items.intersection(new.user_ids)) > len(new.user_ids)
        and set(saved.user_ids).isdisjoint(new.user_ids)
    )
    if is_swapped or (is_comparable and not is_respelled):
        raise InputError(
            f"Can't append: the saved model knows none of the log's items, such as "
            f"{new.item_ids[0]!r}; its own are like {saved.item_ids[0]!r}. Name the columns with "
            "--read user= and --read item=, or give --ambiguous-ids different if all are new."
        )


def merge_loans(*logs: Loans) -> Loans:
    """Return what reading the `logs` as one file gives. They have the same columns."""
    histories = [_restore_tie_order(log) for log in logs]
    users = _join_ids([log.user_ids for log in logs], [part.rows for part in histories])
    items = _join_ids([log.item_ids for log in logs], [part.items for part in histories])
    times, ratings = (
        None if values[0] is None else np.concatenate(values)
        for values in ([getattr(part, name) for part in histories] for name in ("times", "ratings"))
    )
    order = np.lexsort([users.codes] if times is None else [times, users.codes])
    order = order[mask_first_loans(users.codes[order], items.codes[order])]
    shuffled = any(log.shuffled for log in logs)
    if times is not None and len(order):
        kept = (CodedColumn(ids.codes[order], ids.values) for ids in (users, items))
        permutation, shuffled = order_rows(next(kept), next(kept), times[order])
        order = order[permutation]
    merged = Histories(
        compute_offsets(np.bincount(users.codes[order])),
        items.codes[order],
        len(items.values),
        np.arange(len(users.values)),
        None if ratings is None else ratings[order],
        None if times is None else times[order],
    )
    ids = users.values.to_pylist(), items.values.to_pylist()
    return Loans(merged, *ids, logs[0].dated, shuffled)


def _restore_tie_order(log: Loans) -> Histories:
    """Restore the file's order, as whether to shuffle is decided on all the loans together."""
    histories = log.histories
    if not log.shuffled or histories.times is None:
        return histories
    order = np.lexsort([histories.items, histories.times, histories.rows])
    ratings = None if histories.ratings is None else histories.ratings[order]
    return replace(histories, items=histories.items[order], ratings=ratings)


def _join_ids(ids: list[list[str]], codes: list[Array]) -> CodedColumn:
    starts = np.cumsum([0, *map(len, ids[:-1])])
    joined = np.concatenate([part + start for part, start in zip(codes, starts, strict=True)])
    return sort_codes(
        CodedColumn(joined, pa.array([id_ for part in ids for id_ in part], pa.string()))
    )


def find_shared_loans(log: Loans, other: Loans) -> Array:
    """Return a mask of the entries of `log` whose pair of user and item `other` has too."""
    users = _join_ids([log.user_ids, other.user_ids], [log.histories.rows, other.histories.rows])
    items = _join_ids([log.item_ids, other.item_ids], [log.histories.items, other.histories.items])
    pairs = users.codes.astype(np.int64) * len(items.values) + items.codes
    return np.isin(pairs[: len(log)], pairs[len(log) :])


def _check_columns(saved: Loans, new: Loans) -> None:
    """Raise `InputError` unless the `new` loans can be put in one order with the `saved` ones."""
    for role, describe in (("time", _describe_times), ("rating", _describe_ratings)):
        if describe(saved) != describe(new):
            raise InputError(
                f"Can't append: the saved loans have {describe(saved)}, but the log has "
                f"{describe(new)}. Export the same columns as before, or give "
                f"--read {role}=COLUMN or --read {role}=none."
            )
    if not new.dated and new.histories.times is not None and saved.histories.times is not None:
        is_reused = np.isin(new.histories.times, saved.histories.times)
        if (is_reused & ~find_shared_loans(new, saved)).sum() > len(new) / 2:
            raise InputError(
                "Can't append: the log's time column is a counter that starts again, so it can't "
                "order the new loans among the saved ones. Export dates, or fit on the whole log."
            )


def _describe_times(log: Loans) -> str:
    if log.histories.times is None:
        return "no times"
    return "dates" if log.dated else "a counter for their times"


def _describe_ratings(log: Loans) -> str:
    return "no ratings" if log.histories.ratings is None else "ratings"


def check_loss(saved: Loans, new: Loans, *, allow_loss: bool) -> list[str]:
    """Return a note on the `saved` loans that the `new` ones lack, if there are any.

    Raises:
        InputError: If most users or most loans would be lost, and `allow_loss` is not set.
    """
    if not (lost_loan_count := len(saved) - int(find_shared_loans(saved, new).sum())):
        return []
    user_count, lost_user_count = len(saved.user_ids), len({*saved.user_ids} - {*new.user_ids})
    lost = (
        f"{lost_loan_count:,} of the {format_count(len(saved), 'saved loan')} and "
        f"{lost_user_count:,} of the {format_count(user_count, 'saved user')}"
    )
    lost_share = max(lost_loan_count / len(saved), lost_user_count / user_count)
    if lost_share > MAX_LOST_SHARE and not allow_loss:
        raise InputError(
            f"Nothing was saved: the log lacks {lost}. Give --append to add its loans to the saved "
            "ones, or --replace to discard them."
        )
    return [f"Discarded {lost}, which the log lacks. With --append, a refit keeps them."]
