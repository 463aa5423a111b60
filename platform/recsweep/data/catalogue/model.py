"""A catalogue after reading: one row for each item, whether or not anybody borrowed it."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xxhash

from recsweep.core.histories import Array, Histories
from recsweep.core.items import LIST_SEPARATOR, ItemFeatures
from recsweep.data.catalogue.features import (
    build_features,
    choose_feature_columns,
    is_subject_column,
)
from recsweep.words import format_count, format_list

RESERVED_COLUMNS = ("user", "similar_to", "rank", "item", "title", "score", "source", "reason")
"""The built-in columns of a list. A catalogue column with such a name is renamed."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Row `i` of every array is about the item `ids[i]`."""

    ids: Array
    columns: dict[str, Array]
    """What lists may show, as object arrays of text with '' for an empty cell. The titles are
    under `title`."""
    used: tuple[str, ...]
    """The columns from which `features` is made."""
    features: ItemFeatures
    """What models may see."""
    has_row: Array
    """False for an item of the log that the catalogue lacks."""
    shuffled: Array
    """The rows in the order of a hash of their ids, which says nothing of who borrows them or of
    when they were bought."""
    label: str = "The catalogue"
    id_column: str = "item"
    extra_notes: tuple[str, ...] = ()
    """What was assumed or left out while reading it."""
    withdrawn_ids: frozenset[str] = frozenset()
    """The items that are known to be withdrawn, whatever `lists_missing` says."""
    lists_missing: bool | None = None
    """Whether a saved model lists the items that have no row. None if the user has not said."""

    @classmethod
    def from_columns(
        cls,
        ids: Sequence[str],
        columns: Mapping[str, Sequence[str | None]],
        public: Array | bool,
        used: Sequence[str] | None = None,
    ) -> Self:
        """Return the catalogue with these rows.

        Args:
            ids: The items, each once.
            columns: Each column's cells, in the order of `ids`.
            public: For each item or for all, whether it is listed regardless of its loans.
            used: The columns that models may see. Unset, those that describe the item itself.
        """
        texts = {
            name: np.array([c or "" for c in cells], object) for name, cells in columns.items()
        }
        used = choose_feature_columns(texts) if used is None else used
        features = ItemFeatures(build_features(texts, used), np.full(len(ids), public))
        has_row = np.ones(len(ids), bool)
        return cls(
            np.array(ids, object), texts, tuple(used), features, has_row, _order_by_hash(ids)
        )

    @classmethod
    def from_features(cls, features: ItemFeatures, shuffled: Array) -> Self:
        """Return a catalogue with only what a split needs. `shuffled` orders the new items."""
        return cls(np.empty(0, object), {}, (), features, features.public, shuffled)

    def __len__(self) -> int:
        return len(self.features)

    def find_new_items(self, known: Array) -> Array:
        """Return the rows of the public items that are not in `known`, shuffled.

        An item that is not public is left out: it is here only because somebody borrows it.
        """
        new = self.features.public.copy()
        new[known] = False
        order: Array = self.shuffled[new[self.shuffled]]
        return order

    def reindex(self, ids: Sequence[str]) -> Self:
        """Return the catalogue with `ids` first, and then the other public items, shuffled.

        An id that the catalogue lacks gets an empty row.
        """
        indices = dict(zip(self.ids.tolist(), range(len(self)), strict=True))
        first = np.array([indices.get(item, -1) for item in ids], int)
        new = self.find_new_items(first[first >= 0])
        rows = np.concatenate([first, new])

        def take_rows(values: Array) -> Array:
            """Return `values[rows]`, where row -1 is empty."""
            padded: Array = np.append(values, "" if values.dtype == object else False)[rows]
            return padded

        features = {name: take_rows(cells) for name, cells in self.features.columns.items()}
        ids = [*ids, *self.ids[new]]
        return replace(
            self,
            ids=np.array(ids, object),
            shuffled=_order_by_hash(ids),
            columns={name: take_rows(cells) for name, cells in self.columns.items()},
            features=ItemFeatures(features, take_rows(self.features.public)),
            has_row=take_rows(self.has_row),
        )

    def add_rows(self, earlier: "Catalogue", used: Sequence[str] | None) -> Self:
        """Return the catalogue with the rows of an `earlier` one for the items that it lacks.

        Args:
            earlier: The catalogue that a saved model holds.
            used: The columns that models may see. Unset, those that describe the item itself.
        """
        own_ids = set(self.ids[self.has_row])
        added = earlier.has_row & [item not in own_ids for item in earlier.ids]
        withdrawn = earlier.withdrawn_ids.union(
            () if earlier.lists_missing else earlier.ids[~earlier.has_row]
        )
        sources = (self, self.has_row), (earlier, added)
        columns = {
            name: [
                cell
                for source, rows in sources
                for cell in source.columns.get(name, np.full(len(source), ""))[rows].tolist()
            ]
            for name in self.columns | earlier.columns
        }
        ids = [item for source, rows in sources for item in source.ids[rows]]
        public = np.concatenate([source.features.public[rows] for source, rows in sources])
        return replace(
            self.from_columns(ids, columns, public, used),
            id_column=self.id_column,
            extra_notes=self.extra_notes,
            withdrawn_ids=self.withdrawn_ids | (withdrawn - own_ids),
            lists_missing=self.lists_missing,
        )

    def encode_categories(self, n_items: int) -> Histories | None:
        """Return the subject codes of the first `n_items` items, or None if there are none."""
        features = self.features.columns
        columns = [cells[:n_items] for name, cells in features.items() if is_subject_column(name)]
        codes: dict[str, int] = {}
        joined = map(LIST_SEPARATOR.join, zip(*columns, strict=True))
        rows = np.array([codes.setdefault(cell, len(codes)) for cell in joined], int)
        table = encode_labels([cell.casefold().split(LIST_SEPARATOR) for cell in codes])
        return table and table.take(rows)

    def describe_coverage(self, n_items: int) -> list[str]:
        """Return notes on the coverage of the log's `n_items` items, and on the features."""
        missing = self.ids[:n_items][~self.has_row[:n_items]].tolist()
        matched = (
            f"{self.label} matched {n_items - len(missing):,} of {format_count(n_items, 'item')} "
            f"by its column {self.id_column!r}."
        )
        if missing:
            matched += f" It lacks {format_list(missing, 5)}."
        new_count = len(self) - n_items
        new = (
            [f"It adds {format_count(new_count, 'item')} that nobody has had."] if new_count else []
        )
        usage = (
            f"Models that read the catalogue see {format_list(self.used) or 'none of its columns'}."
        )
        if unused := [name for name in self.columns if name not in self.used]:
            usage += f" They don't see {format_list(unused, 10)}."
        return [matched, *new, *self.extra_notes, usage]

    @cached_property
    def digest(self) -> str:
        """A hash of all that models see."""
        digest = hashlib.sha256(self.features.public.tobytes() + self.shuffled.tobytes())
        for name, cells in sorted(self.features.columns.items()):
            digest.update("\0".join([name, *cells, ""]).encode())
        return digest.hexdigest()[:16]


def encode_labels(labels: Sequence[Iterable[str]]) -> Histories | None:
    """Return each item's `labels` as integer codes, or None if no item has any."""
    rows = [sorted(set(item_labels) - {""}) for item_labels in labels]
    codes = {label: code for code, label in enumerate(sorted(set().union(*rows)))}
    table = Histories.from_lists([[codes[label] for label in row] for row in rows], len(codes))
    return table if codes else None


def _order_by_hash(ids: Sequence[str]) -> Array:
    hashes = [xxhash.xxh3_64_intdigest(item.encode()) for item in ids]
    return np.argsort(np.array(hashes, np.uint64), kind="stable")
