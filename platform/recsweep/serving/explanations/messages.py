"""Formatting reasons and notices. A reason can name items only, so never another reader."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from recsweep.core.histories import Array
from recsweep.core.recommender import Reason
from recsweep.data.inference.names import match_columns
from recsweep.serving.contents.items import Items
from recsweep.serving.explanations.reasons import MAX_NAMED_ITEMS
from recsweep.words import format_count, format_list

MAX_TITLE_LENGTH = 70


def describe_skipped(unknown: Sequence[str]) -> str:
    """Return the notice about the `unknown` ids."""
    count = format_count(len(unknown), "item")
    return f"Skipped {count} unknown to the model: {format_list(unknown)}."


class ReasonFormatter:
    """Formats reasons as sentences.

    Args:
        items: The items, with their titles.
        readers: For each item, the count of readers that may be shown, or 0 for none. With None,
            no sentence has a count of readers.
        nameable: A mask of the items that may be named. None means all.
    """

    def __init__(self, items: Items, readers: Array | None, nameable: Array | None = None) -> None:
        self._items, self._readers, self._nameable = items, readers, nameable
        self._names: dict[int, str] = {}

    def format_popular(self, item: int) -> str:
        """Return the reason for an `item` that fills up a list."""
        if self._readers is None:
            return "By popularity."
        return f"By popularity: {format_count(int(self._readers[item]), 'reader')} had it."

    def format_reason(self, item: int, reason: Reason, subject: int | None = None) -> str:
        """Return the sentences for the `reason` why `item` is listed.

        If `reason` is empty, they name `subject`, the one item that the list is for.
        """
        sentences = []
        if because := self._filter_nameable(reason.because):
            sentences.append(f"Because of {self._format_items(because[:MAX_NAMED_ITEMS])}.")
        if shared := self._format_matches(reason.same):
            sentences.append(f"It has {shared}.")
        if reason.group:
            others = [member for member in self._filter_nameable(reason.group) if member != item]
            reader_text = (
                "readers" if self._readers is None else format_count(reason.readers, "reader")
            )
            sentences.append(
                f"In a group of {format_count(len(reason.group), 'item')} shared by {reader_text}"
                + (f", with {self._format_items(others)}." if others else ".")
            )
        if not sentences and subject is not None and self._filter_nameable([subject]):
            sentences.append(f"Suggested for readers of {self._format_items([subject])}.")
        if not sentences:
            # With items withheld, one sentence serves both cases, so that it reveals none of them.
            cause = "No one item of the history stands out"
            cause = cause if self._nameable is None else "No item of the history is named"
            if self._readers is not None and (readers := int(self._readers[item])):
                cause += f"; {format_count(readers, 'reader')} had it"
            sentences.append(f"{cause}.")
        if set_aside := self._filter_nameable(reason.set_aside):
            sentences.append(f"Set aside: {self._format_items(set_aside)}.")
        return " ".join(sentences)

    def _filter_nameable(self, items: list[int]) -> list[int]:
        return items if self._nameable is None else [i for i in items if self._nameable[i]]

    def _format_matches(self, same: Mapping[str, int]) -> str:
        nouns = defaultdict(list)
        # An older model may have matched a column that identifies a reader.
        allowed = [match for match in same.items() if match[0] not in self._items.omitted_columns]
        for column, item in allowed[:MAX_NAMED_ITEMS]:
            if self._filter_nameable([item]):
                nouns[item].append(_singularize_column(column))
        clauses = []
        for item, item_nouns in nouns.items():
            if equal := [noun for noun in item_nouns if noun != "title"]:
                clauses.append(f"the same {_join_words(equal)} as {self._format_items([item])}")
            else:
                clauses.append(f"a title like that of {self._format_items([item])}")
        return ", and ".join(clauses[:2])

    def _format_items(self, items: Sequence[int]) -> str:
        names = [
            self._names.get(item) or self._format_name(item) for item in items[:MAX_NAMED_ITEMS]
        ]
        if len(items) > MAX_NAMED_ITEMS:
            names.append(f"{len(items) - MAX_NAMED_ITEMS:,} more")
        return _join_words(list(dict.fromkeys(names)))  # Two editions have one name.

    def _format_name(self, item: int) -> str:
        titles = self._items.columns.get("title")
        # Library catalogues end a title with the punctuation that leads to its next field.
        title = " ".join(titles[item].split()).rstrip(" /:;") if titles else ""
        if len(title) > MAX_TITLE_LENGTH:
            title = title[:MAX_TITLE_LENGTH].rstrip() + "..."
        self._names[item] = f"“{title}”" if title else f"item {self._items.ids[item]}"
        return self._names[item]


def _join_words(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]


@lru_cache
def _singularize_column(column: str) -> str:
    """Return the noun for one value of `column`, such as `subject` for `Subjects`."""
    if match_columns([column], "author"):
        return "author"
    name = column.replace("_", " ").lower().replace("categories", "category")
    return re.sub(r"(?<![siu])(?<!ie)s$", "", name)
