"""Loading and using a saved model from Python."""

import warnings
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from recsweep.core.errors import InputError
from recsweep.serving.explanations.messages import describe_skipped
from recsweep.serving.ids import Id, Ids, parse_id, parse_ids
from recsweep.serving.ranking.selection import Options, Request
from recsweep.serving.saved import ModelService, Receipt
from recsweep.serving.storage.manifest import ModelMetadata
from recsweep.serving.table import ListTable

if TYPE_CHECKING:
    import pandas as pd


AnyPath = str | PathLike[str]


class SavedModel:
    """A fitted model and its directory. Threads may share it, and processes its directory.

    >>> model = recsweep.fit("hybrid", "loans.csv", out="model", items="books.csv")
    >>> model.recommend("P0417", explain=True, where={"Language": "French"})
    >>> model.feedback("P0417", liked=["9780141439518"])

    Args:
        folder: Where `fit` saved it.

    Raises:
        InputError: If the directory holds no model, or a damaged one.
    """

    def __init__(self, folder: AnyPath) -> None:
        self._saved = ModelService(Path(folder))
        self._saved.load_current()

    def __repr__(self) -> str:
        return f"<SavedModel {self.about.model} in {self.folder}>"

    @property
    def folder(self) -> Path:
        """The model's directory, as an absolute path."""
        return self._saved.store.directory

    @property
    def about(self) -> ModelMetadata:
        """The model's name and settings, its data's name and hash, and notes on the fit."""
        return self._saved.store.read_manifest().about

    @property
    def users(self) -> list[str]:
        """The ids of the users, including those added by feedback."""
        return list(self._saved.load_current()[1].users.ids)

    @property
    def items(self) -> list[str]:
        """The ids of the items that it was trained on."""
        items = self._saved.load_current()[1].items
        return items.ids[: items.n_trained]

    @property
    def new_items(self) -> list[str]:
        """The ids of the catalogue's other items. Only a model such as `hybrid` lists them."""
        items = self._saved.load_current()[1].items
        return items.ids[items.n_trained :]

    @property
    def has_titles(self) -> bool:
        """Whether it holds a catalogue with titles."""
        return "title" in self._saved.load_current()[1].items.columns

    def history(self, user: Id) -> list[str]:
        """Look up what a user has had.

        Args:
            user: The id of a known user.

        Returns:
            Their items, oldest first, with those that they liked and without the disliked.

        Raises:
            InputError: If the user is unknown.
        """
        return self._saved.get_history(parse_id(user))

    def recommend(
        self,
        user: Id | Ids | None = None,
        *,
        history: Ids | None = None,
        **options: Unpack[Options],
    ) -> "pd.DataFrame":
        """List the best items for known users, or for a new user's history.

        Args:
            user: The id of a known user, or several ids. A policy also takes a new user.
            history: In place of `user`, a new user's items, oldest first.
            **options: The options of every list, which are all keywords.

                - `k` is the length of a list, 10 by default.
                - `explain` adds a reason for each item.
                - `scores=True` fills the `score` column, and puts counts of readers in reasons.
                  Do not publish such lists: two of them show what one reader borrowed.
                - `where` lists only the items that meet conditions on the catalogue. It is
                  `{"Language": ["fr", "de"]}`, or texts such as `"Subjects!=Dictionaries"`.
                - `available` lists only these ids, or those in this file or DataFrame.
                - `exclude` takes ids in the same forms, and neither lists nor names them.
                - `reasons_where` and `reasons_exclude` limit only the items that reasons name.
                - `all_editions=True` treats each edition or copy of a work as another item.
                - `popular=False` leaves a list short where popular items would fill it.
                - `columns` names the catalogue's columns to include. Unset, all are included.
                - `min_readers` says on how many other readers each item, score and reason must
                  rest. Unset, it is the number that the model was saved with, 3 by default.

        Returns:
            A row for each listed item. Skipped items and short lists raise a warning.

        Raises:
            InputError: If a user is unknown, or an argument can't be used.
        """
        if user is not None and history is None:
            return _warn_and_convert(
                self._saved.list_for_users(parse_ids(user), Request(**options))
            )
        if history is not None and user is None:
            return _warn_and_convert(
                self._saved.list_for_history(parse_ids(history), Request(**options))
            )
        raise InputError("Give either a user or a history. `recommend_all` serves everyone.")

    def recommend_all(self, **options: Unpack[Options]) -> "pd.DataFrame":
        """List the best items for every user.

        Args:
            **options: As in `recommend`.

        Returns:
            A row for each user and listed item.

        Raises:
            InputError: If an option can't be used.
        """
        return _warn_and_convert(self._saved.list_for_users(None, Request(**options)))

    def similar(self, item: Id, **options: Unpack[Options]) -> "pd.DataFrame":
        """List the items that go best with one item: the list for a history of that item alone.

        These lists may be published, so their reasons come from the catalogue alone.

        Args:
            item: The item's id.
            **options: As in `recommend`.

        Returns:
            A row for each listed item.

        Raises:
            InputError: If the item is unknown, or an option can't be used.
        """
        return _warn_and_convert(self._saved.list_similar(parse_id(item), Request(**options)))

    def similar_all(self, **options: Unpack[Options]) -> "pd.DataFrame":
        """List the similar items of every item of the catalogue.

        Args:
            **options: As in `recommend`.

        Returns:
            A row for each item and similar item. The first column, `similar_to`, has the former.
            An item that only the log names has a list only if `min_readers` readers had it.

        Raises:
            InputError: If an option can't be used.
        """
        return _warn_and_convert(self._saved.list_similar(None, Request(**options)))

    def feedback(self, user: Id, liked: Id | Ids = (), disliked: Id | Ids = ()) -> Receipt:
        """Record a user's liked and disliked items. It is on disk when this returns.

        Args:
            user: A known user, or a new one.
            liked: Items that join the end of their history.
            disliked: Items that are never listed for them again, and that no model learns as hits.

        Returns:
            What was recorded. Items that the model doesn't know are skipped with a warning.

        Raises:
            InputError: If no item is known, or one is both liked and disliked.
        """
        receipt = self._saved.record_feedback(parse_id(user), parse_ids(liked), parse_ids(disliked))
        if receipt.unknown:
            warnings.warn(describe_skipped(receipt.unknown), stacklevel=2)
        return receipt

    def erase(self, users: Id | Ids, *, allow_unknown: bool = False) -> None:
        """Remove users from the directory, and keep them out of every later fit into it.

        Args:
            users: One id, or several.
            allow_unknown: Also record ids that the model has not seen yet, so that later fits
                keep them out.

        Raises:
            InputError: If a user is unknown and `allow_unknown` is not set. Nobody is then erased.
        """
        for notice in self._saved.erase(set(parse_ids(users)), allow_unknown=allow_unknown):
            warnings.warn(notice, stacklevel=2)


def load_model(folder: AnyPath) -> SavedModel:
    """Open a saved model. It needs neither Ray nor the log.

    Args:
        folder: Where `fit` saved it.

    Returns:
        The model, which follows later changes to its directory.

    Raises:
        InputError: If the directory holds no model, or a damaged one.
    """
    return SavedModel(folder)


def _warn_and_convert(lists: ListTable) -> "pd.DataFrame":
    for notice in lists.notices:
        warnings.warn(notice, stacklevel=3)
    return lists.to_frame()
