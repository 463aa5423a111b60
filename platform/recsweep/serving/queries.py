"""The read-only requests that a loaded model serves."""

from collections.abc import Sequence

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import Histories
from recsweep.core.policy import Policy
from recsweep.serving.contents.feedback import UserHistories
from recsweep.serving.contents.model import LoadedModel
from recsweep.serving.explanations.messages import describe_skipped
from recsweep.serving.lists import KeyColumn, make_lists
from recsweep.serving.ranking.selection import Request
from recsweep.serving.table import ListTable
from recsweep.words import format_count, format_list


def list_for_users(
    contents: LoadedModel, users: Sequence[str] | None, request: Request
) -> ListTable:
    """Return the lists of known `users` or, with None, of all users."""
    users = contents.users.ids if users is None else users
    if not isinstance(contents.model, Policy):
        _require_known(contents, users)
    lists = make_lists(
        contents, contents.users.get_histories(users), KeyColumn("user", users), request
    )
    if new := [user for user in users if user not in contents.users.rows]:
        lists.notices.append(
            f"The model knows no user {format_list(new)}, so this is their first turn."
        )
    return lists


def get_history(contents: LoadedModel, user: str) -> list[str]:
    """Return a known `user`'s items, oldest first, without the disliked."""
    _require_known(contents, [user])
    histories = contents.users.get_histories([user])
    return [contents.items.ids[item] for item in histories.seen.items[~histories.disliked]]


def list_for_history(contents: LoadedModel, history: Sequence[str], request: Request) -> ListTable:
    """Return the list of a new user with this `history`."""
    known, unknown = contents.items.resolve_ids(history)
    seen = Histories.from_lists([known], len(contents.items.ids))
    lists = make_lists(contents, UserHistories.from_labels(seen, {}), None, request)
    notices = [describe_skipped(unknown)] if unknown else []
    if request.popular and not (known or isinstance(contents.model, Policy)):
        notices.append("The history has no known item, so these are the most popular items.")
    return ListTable(lists.columns, notices + lists.notices)


def list_similar(contents: LoadedModel, item: str | None, request: Request) -> ListTable:
    """Return the list for a history of `item` alone or, with None, for each item in turn."""
    items, keys = contents.items, None
    if item is None:
        # In the order of the ids, since the order of the indices reveals what was borrowed.
        has_list = contents.get_threshold(request.min_readers).visible & ~items.withdrawn
        numbers = sorted(np.flatnonzero(has_list).tolist(), key=items.ids.__getitem__)
        keys = KeyColumn("similar_to", [items.ids[number] for number in numbers])
    elif item in items.numbers:
        numbers = [items.numbers[item]]
    else:
        raise InputError(f"The model knows no item {item!r}.")
    ones = np.ones(len(numbers), int)
    seen = Histories.from_lengths(np.array(numbers, np.int32), ones, len(items.ids))
    lists = make_lists(contents, UserHistories.from_labels(seen, {}), keys, request, public=True)
    if popular := lists.count_popular():
        lists.notices.append(
            f"The model found too few similar items, so popular ones fill {popular:,} of "
            f"{format_count(len(lists), 'row')}. --no-popular leaves them out."
        )
    return lists


def _require_known(contents: LoadedModel, users: Sequence[str]) -> None:
    rows = contents.users.rows
    if unknown := [user for user in users if user not in rows]:
        raise InputError(
            f"The model knows no user {format_list(unknown)}. Give a newcomer's items as a "
            "history, or add them with feedback."
        )
