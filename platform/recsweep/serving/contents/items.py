"""A saved model's items: their ids, their catalogue entries and their order in a tie."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import xxhash

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.catalogue.columns import find_allowed_columns, find_withdrawn_rows, get_field
from recsweep.data.catalogue.model import Catalogue
from recsweep.serving.contents.editions import Works, find_works
from recsweep.serving.contents.texts import TextColumn
from recsweep.serving.storage.parts import Part
from recsweep.words import format_count

MIN_COVERAGE = 0.5
"""A catalogue with a smaller share of the trained items may be an extract, not the whole stock."""
_VOLUME_FIELDS = {"call_number", "volume", "series", "edition"}


@dataclass(frozen=True, eq=False)
class Items:
    """The items of the training data come first, and then those that only the catalogue has."""

    ids: list[str]
    columns: dict[str, TextColumn]
    """The catalogue's columns, in the order of `ids`. The titles are under `title`."""
    readers: Array
    """How many users had each item when the model was fitted."""
    public: Array
    """A mask of the items that the catalogue lists whether or not anybody borrowed them."""
    by_hash: Array
    """The items in an order that depends only on a hash of their ids."""
    works: Works
    has_row: Array
    """A mask of the items that have a row in the catalogue. Only these pass a filter."""
    withdrawn: Array
    """A mask of the items that the catalogue no longer has, which are never listed."""
    used: list[str] | None = None
    """The columns that models may see, which a refit retains."""
    lists_missing: bool | None = None
    """As `Catalogue.lists_missing`."""
    omitted_columns: tuple[str, ...] = ()
    """The columns that an older model directory stores, but that are not on the allow-list."""

    @classmethod
    def from_columns(
        cls, ids: list[str], columns: Mapping[str, Iterable[str | None]], readers: Array
    ) -> Self:
        """Return the items `ids`, none of them public, with their `columns` and `readers`."""
        # Ids often follow the date of purchase or the shelf, so ties are broken by a hash.
        hashes = np.array([xxhash.xxh3_64_intdigest(item.encode()) for item in ids], np.uint64)
        texts = {name: TextColumn.from_cells(cells) for name, cells in columns.items()}
        by_hash = np.argsort(hashes, kind="stable").astype(np.int32)
        public, withdrawn = np.zeros((2, len(ids)), bool)
        works = find_works(texts, len(ids))
        return cls(ids, texts, readers, public, by_hash, works, np.ones(len(ids), bool), withdrawn)

    @classmethod
    def from_catalogue(cls, catalogue: Catalogue, readers: Array) -> Self:
        """Return the items of a `catalogue`, whose first items have these counts of `readers`.

        Raises:
            InputError: If it lacks most of those, and does not say whether they are withdrawn.
        """
        matched = catalogue.has_row[: len(readers)]
        if catalogue.lists_missing is None and matched.mean() < MIN_COVERAGE:
            raise InputError(
                f"{catalogue.label} has only {matched.sum():,} of the log's {len(matched):,} "
                "items, and items that a catalogue lacks are not listed. Give --items the whole "
                "catalogue. Or give this one with --read-items missing=list if it is an extract, "
                "or with --read-items missing=withdrawn if the other items are gone."
            )
        ids = catalogue.ids.tolist()
        withdrawn = np.array([item in catalogue.withdrawn_ids for item in ids], bool)
        readers = np.pad(readers, (0, len(catalogue) - len(readers)))
        return replace(
            cls.from_columns(ids, catalogue.columns, readers),
            public=catalogue.features.public,
            has_row=catalogue.has_row,
            withdrawn=withdrawn if catalogue.lists_missing else withdrawn | ~catalogue.has_row,
            used=list(catalogue.used),
            lists_missing=catalogue.lists_missing,
        )

    def to_catalogue(self) -> Catalogue:
        """Return the catalogue that these items were made from."""
        columns = {name: list(cells) for name, cells in self.columns.items()}
        is_explicit = self.has_row | bool(self.lists_missing)
        return replace(
            Catalogue.from_columns(self.ids, columns, self.public, self.used),
            has_row=self.has_row,
            withdrawn_ids=frozenset(compress(self.ids, self.withdrawn & is_explicit)),
            lists_missing=self.lists_missing,
        )

    def get_notes(self) -> list[str]:
        """Return a fit's notes on withdrawn items and editions."""
        notes = self.works.get_notes()
        if count := int(self.withdrawn.sum()):
            note = (
                f"Lists leave out {format_count(count, 'item')} that the catalogue no longer has."
            )
            if (self.withdrawn & ~self.has_row).any():
                note += " If it is out of date, give --items a new one."
            notes.append(note)
        return notes

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each id."""
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    @cached_property
    def n_trained(self) -> int:
        """How many of the items the training data had."""
        return int(np.count_nonzero(self.readers))

    def count_scored(self, ranks_new_items: bool) -> int:
        """Return how many items a model scores, given whether it `ranks_new_items`."""
        return len(self.ids) if ranks_new_items else self.n_trained

    def resolve_ids(self, ids: Iterable[str]) -> tuple[list[int], list[str]]:
        """Return the numbers of the known `ids`, each once, and the unknown ones."""
        distinct = dict.fromkeys(ids)
        known = [self.numbers[item] for item in distinct if item in self.numbers]
        return known, [item for item in distinct if item not in self.numbers]

    def restore_zeros(self, ids: Iterable[str]) -> list[str]:
        """Return `ids` with the leading zeros that a spreadsheet dropped, where unambiguous."""
        return [item if item in self.numbers else self._padded.get(item) or item for item in ids]

    @cached_property
    def _padded(self) -> dict[str, str | None]:
        """The id for each id without its zeros, or None where two ids match."""
        padded: dict[str, str | None] = {}
        for item in (item for item in self.ids if item.startswith("0")):
            digits = item.lstrip("0") or "0"
            padded[digits] = None if digits in padded else item
        return padded

    def to_parts(self) -> dict[str, Part]:
        """Return the parts to store. Every name starts with `items`."""
        header: dict[str, Any] = {"ids": self.ids, "names": list(self.columns), "used": self.used}
        header |= {"lists_missing": self.lists_missing}
        parts: dict[str, Part] = {
            "items": json.dumps(header).encode(),
            "items/readers": self.readers,
            "items/public": self.public,
            "items/by_lot": self.by_hash,
            "items/works": self.works.numbers,
            "items/has_row": self.has_row,
            "items/withdrawn": self.withdrawn,
        }
        for number, column in enumerate(self.columns.values()):
            parts |= {f"items/{number}/utf8": column.utf8, f"items/{number}/starts": column.starts}
        return parts

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any]) -> Self:
        """Return the items that `parts` stores, in any format."""
        header, readers = json.loads(parts["items"]), parts["items/readers"]
        if "columns" in header:  # Format 1 has the cells in its JSON, and only trained items.
            items = cls.from_columns(header["ids"], header["columns"], readers)
            return items._migrate(may_be_complete=True)
        columns = {
            name: TextColumn(parts[f"items/{number}/utf8"], parts[f"items/{number}/starts"])
            for number, name in enumerate(header["names"])
        }
        public, by_hash, works = (parts[f"items/{name}"] for name in ("public", "by_lot", "works"))
        # Format 2 has neither mask.
        has_row = parts.get("items/has_row", public)
        withdrawn = parts.get("items/withdrawn", np.zeros_like(public))
        masks = has_row, withdrawn
        items = cls(header["ids"], columns, readers, public, by_hash, Works(works), *masks)
        items = replace(items, used=header["used"], lists_missing=header.get("lists_missing"))
        # Without public items the catalogue was a loan log, which says nothing of withdrawals.
        return items if "items/has_row" in parts else items._migrate(bool(public.any()))

    def _migrate(self, may_be_complete: bool) -> Self:
        """Return items of format 1 or 2, which stored any column and no withdrawals."""
        if not self.columns:
            return replace(self, has_row=np.ones(len(self.ids), bool))
        filled = [np.diff(column.starts) > 0 for column in self.columns.values()]
        has_row = np.any([self.public, *filled], axis=0)
        is_whole = may_be_complete and has_row[: self.n_trained].mean() >= MIN_COVERAGE
        withdrawn = ~has_row & is_whole
        if may_be_complete:
            withdrawn[list(find_withdrawn_rows(self.columns))] = True
        allowed = find_allowed_columns(self.columns)
        columns = {name: cells for name, cells in self.columns.items() if name in allowed}
        has_volumes = not _VOLUME_FIELDS.isdisjoint(map(get_field, columns))
        return replace(
            self,
            columns=columns,
            works=find_works(columns, len(self.ids)) if has_volumes else self.works,
            has_row=has_row,
            withdrawn=withdrawn,
            used=self.used and [name for name in self.used if name in allowed],
            lists_missing=None if is_whole else True,
            omitted_columns=tuple(name for name in self.columns if name not in allowed),
        )
