"""From a file or a DataFrame to a catalogue that is matched to a log's items."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from recsweep.core.errors import InputError
from recsweep.core.items import LIST_SEPARATOR
from recsweep.core.settings import suggest_name
from recsweep.data.catalogue.columns import (
    COPY_FIELDS,
    LIST_FIELDS,
    describe_omitted_columns,
    find_allowed_columns,
    find_withdrawn_rows,
    get_field,
    is_descriptive,
    is_user_header,
    strip_recbole_type,
)
from recsweep.data.catalogue.features import is_subject_column, split_token_sequences
from recsweep.data.catalogue.model import RESERVED_COLUMNS, Catalogue
from recsweep.data.formats.files import read_table
from recsweep.data.formats.layouts import add_known_header, read_coat_catalogue
from recsweep.data.formats.marc import read_marc
from recsweep.data.ids import normalize_id
from recsweep.data.inference.names import fold_name, is_loan_date_name, is_user_name, match_columns
from recsweep.data.inference.rows import FOOTER
from recsweep.data.interactions import Interactions
from recsweep.words import format_count, format_list

FILE_OPTIONS = {"header", "separator", "encoding", "sheet", "bad_rows"}
_FOOTER = re.compile(rf"{FOOTER}|[\W_]+$")
"""A total, or a line of punctuation such as a rule or a Markdown fence."""
MAX_CONFLICT_SHARE = 0.02
"""A column that differs between the rows of more of the items than this describes their copies."""
MIN_LOG_FILL_SHARE = 0.9
"""The share of a loan log's rows, at least, that name a reader or the date of a loan."""
MIN_USER_ID_SHARE = 0.5
"""A column holds users, whatever its header, if this share of its values are the log's user ids."""
LISTS_MISSING = {"list": True, "withdrawn": False}
"""The values of the option `missing`."""


def read_catalogue(source: Any, options: Mapping[str, Any] | None, data: Interactions) -> Catalogue:
    """Return the catalogue in `source`, with the items of `data` first and in their order.

    Args:
        source: The path of a table, of MARC 21 records or of a JSON file that maps ids to
            attributes, or a DataFrame.
        options: `item` and `title` name those columns, `keep` further ones to store, and
            `features` those that models see. `missing` says whether items without a row are
            listed. The others are options for reading a file, as for a log.
        data: The log, by whose ids the column of ids is recognised.

    Raises:
        InputError: If it can't be read, or none of its columns holds the log's items.
    """
    options = dict(options or {})
    keep, features = options.pop("keep", None), options.pop("features", None)
    missing = options.pop("missing", None)
    cells = _RawCatalogue.read(
        source, options, data, [*_split_names(keep), *_split_names(features)]
    )
    catalogue = apply_missing_option(cells.match_log(data, keep, features), missing)
    return catalogue.reindex(data.item_ids.tolist())


def apply_missing_option(catalogue: Catalogue, missing: Any) -> Catalogue:
    """Return `catalogue` with the value of the option `missing`, unless that is None."""
    if missing is None:
        return catalogue
    if str(missing) not in LISTS_MISSING:
        raise InputError(f"--read-items missing={missing}: give list or withdrawn.")
    return replace(catalogue, lists_missing=LISTS_MISSING[missing])


class _ItemRows(NamedTuple):
    """The rows of each item."""

    ids: list[str]
    first: list[int]
    repeated: dict[int, list[int]]
    """All the rows of the items that have several, by their index in `ids`."""

    @classmethod
    def from_cells(cls, cells: list[str], item_of: dict[str, str]) -> "_ItemRows":
        first: dict[str, int] = {}
        later = defaultdict(list)
        for row, cell in enumerate(cells):
            item = item_of.get(cell) or ("" if _FOOTER.match(cell) else cell)
            if item and first.setdefault(item, row) != row:
                later[item].append(row)
        ids = sorted(first)
        repeated = {n: [first[item], *later[item]] for n, item in enumerate(ids) if item in later}
        return cls(ids, [first[item] for item in ids], repeated)

    def find_withdrawn(self, withdrawn_rows: set[int]) -> frozenset[str]:
        """Return the ids of the items all of whose rows are in `withdrawn_rows`."""
        return frozenset(
            self.ids[index]
            for index, row in enumerate(self.first)
            if row in withdrawn_rows and withdrawn_rows.issuperset(self.repeated.get(index, ()))
        )

    def merge_cells(self, cells: list[str], is_list: bool) -> tuple[list[str], list[str]]:
        """Return one of `cells` for each item, and the ids of the items whose rows differ."""
        values, differing = [cells[row] for row in self.first], []
        for index, rows in self.repeated.items():
            distinct = list(dict.fromkeys(cells[row] for row in rows if cells[row]))
            values[index] = LIST_SEPARATOR.join(sorted(distinct) if is_list else distinct[:1])
            if len(set(map(str.casefold, distinct))) > 1:
                differing.append(self.ids[index])
        return values, differing


@dataclass(frozen=True)
class _RawCatalogue:
    names: list[str]
    texts: list[list[str]]
    """Each column's cells; an empty one is ''."""
    named_for_ids: list[int]
    id_column: int | None
    """The column that an option or the format specifies, if any."""
    titles: list[int]
    """The columns that may hold the titles."""
    title: int | None
    """The column that an option or the format specifies, if any."""
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls, source: Any, options: dict[str, Any], data: Interactions, named: list[str]
    ) -> Self:
        item, title = options.pop("item", None), options.pop("title", None)
        try:
            marc = read_marc(source, options.get("encoding"), item, set(data.item_ids), named)
            item = item if marc is None else marc.names[0]
            table = marc or read_coat_catalogue(source) or read_table(source, options)
            table = add_known_header(table, source).convert_to_text()
            id_column = None if item is None else table.find_column(str(item), "item")
            title = None if title is None else table.find_column(str(title), "title")
        except InputError as error:
            raise InputError(_rename_option(str(error))) from error
        names = table.names
        if table.has_header:
            keys, titles = match_columns(names, "item"), _find_title_columns(names)
            keys = keys or [column for column, name in enumerate(names) if fold_name(name) == "id"]
        else:
            keys, titles = [0], [1][: len(names) - 1]
        texts = [
            split_token_sequences(name, table.get_texts(c, as_ids=False))
            for c, name in enumerate(names)
        ]
        notes = tuple(f"In the catalogue: {_rename_option(note)}" for note in table.notes)
        if ignored := sorted(options.keys() - FILE_OPTIONS):
            notes += (f"--read-items {ignored[0]} applies to logs only, so it changed nothing.",)
        return cls(names, texts, keys, id_column, titles, title, notes)

    def match_log(self, data: Interactions, keep: Any, features: Any) -> Catalogue:
        """Return a row for each id, in an order independent of the file's and the log's."""
        id_column = self._find_id_column(data) if self.id_column is None else self.id_column
        id_cells = _normalize_ids(self.texts[id_column])
        item_of = _match_ids(id_cells, set(data.item_ids))
        if not item_of:
            raise _make_no_match_error(data)
        rows = _ItemRows.from_cells(id_cells, item_of)
        notes = list(self.notes)
        if padded := [item for cell, item in item_of.items() if cell != item]:
            notes.append(
                f"{format_count(len(padded), 'id')} matched but for leading zeros, which "
                f"spreadsheets drop: {format_list(padded, 3)}."
            )
        # A loan log may serve as its own catalogue, and nothing of its readers may reach a list.
        readers = self._find_user_columns(data, id_column)
        dates = [column for column, name in enumerate(self.names) if is_loan_date_name(name)]
        # With one row for each item, `Issued` is more likely the date of publication.
        log_columns = readers + dates * bool(rows.repeated)
        is_log = any(
            _compute_fill_share(self.texts[column]) >= MIN_LOG_FILL_SHARE for column in log_columns
        )
        if is_log:
            notes.append("The catalogue is a log of loans, so it adds no items of its own.")
        user_columns = {*readers, *self._find_user_id_columns(data, id_column)}
        title = self._find_title(user_columns) if self.title is None else self.title
        if title is None and self.names != ["item", "attributes"]:
            notes.append("It has no column of titles; name one with --read-items title=COLUMN.")
        chosen = self._find_named("features", features, title, id_column)
        named = {*chosen, *self._find_named("keep", keep, title, id_column)}
        # In a loan log, a branch, a language or a subject may be the reader's.
        is_personal = bool(readers) or is_log
        kept = named | self._find_allowed(user_columns, is_personal)

        columns: dict[str, Any] = {}
        renamed, unknown, varying = {}, [], []
        for column, header in enumerate(self.names):
            cells, field = self.texts[column], get_field(header)
            if column != title and column not in chosen and (column == id_column or not any(cells)):
                continue
            if column != title and column not in kept:
                unknown.append(header)
                continue
            is_list = is_subject_column(header) or field in LIST_FIELDS
            is_list = (is_list or (column in named and not field)) and not is_personal
            values, differing = rows.merge_cells(cells, is_list and column != title)
            if is_list or column == title or field == "author":
                differing = []  # A title or an author's name may be spelt in two ways.
            if len(differing) > (0 if is_personal else MAX_CONFLICT_SHARE * len(values)):
                if column in named:
                    raise InputError(
                        f"--read-items: the column {header!r} differs between the rows of "
                        f"{format_list(differing, 3)}, so it describes a copy or a loan. Leave it "
                        "out."
                    )
                varying.append(header)
                continue
            name = "title" if column == title else _make_column_name(header, columns)
            if differing:
                notes.append(
                    f"{name!r} has two values for {format_list(differing)}; the first counts."
                )
            columns[name], renamed[column] = values, name
        if unknown:
            notes.append(describe_omitted_columns(unknown))
        if varying:
            notes.append(f"Left out {format_list(varying)}, which may describe a copy or a loan.")
        if leaky := [renamed[c] for c in chosen if not is_descriptive(renamed[c])]:
            notes.append(
                f"Models see {format_list(leaky)} only because features names them. A column that "
                "was derived from loans or sales reveals the test data, and inflates the scores."
            )
        used = None if features is None else [renamed[column] for column in chosen]
        has_loan_rows = rows.repeated or data.column("user") in self.names
        # A list of copies with the `Last borrower` of each is still the whole stock.
        is_stock = any(fold_name(self.names[c]).startswith(("last", "previous")) for c in readers)
        is_period = is_log and bool(has_loan_rows) and not is_stock
        withdrawn_rows = find_withdrawn_rows(dict(zip(self.names, self.texts, strict=True)))
        return replace(
            Catalogue.from_columns(rows.ids, columns, not is_log, used),
            id_column=self.names[id_column],
            extra_notes=tuple(notes),
            withdrawn_ids=rows.find_withdrawn(set() if is_period else withdrawn_rows),
            # An item that a period's loans lack has not been withdrawn.
            lists_missing=is_period or None,
        )

    def _find_allowed(self, user_columns: set[int], is_personal: bool) -> set[int]:
        """Return the indices of the columns that are kept without being named."""
        columns = dict(zip(self.names, self.texts, strict=True))
        allowed = find_allowed_columns(columns, is_personal or bool(user_columns))
        return {
            column
            for column, name in enumerate(self.names)
            if name in allowed
            and column not in user_columns
            # A second `Title` may be Mr or Ms.
            and not (is_personal and get_field(name) in {*COPY_FIELDS, "title"})
        }

    def _find_named(self, option: str, value: Any, title: int | None, id_column: int) -> list[int]:
        """Return the indices of the columns that `option` names, by header or by number."""
        indices = {str(column + 1): column for column in range(len(self.names))}
        indices |= {fold_name(name): column for column, name in enumerate(self.names)}
        indices |= {fold_name(_make_column_name(name, ())): c for c, name in enumerate(self.names)}
        indices |= {name: column for column, name in enumerate(self.names)}
        indices |= {} if title is None else {"title": title}
        columns = []
        for name in [value] if value in self.names else _split_names(value):
            column = indices.get(name, indices.get(fold_name(name)))
            if column is None or (column == id_column != title and option == "features"):
                names = [header for index, header in enumerate(self.names) if index != id_column]
                raise InputError(
                    f"--read-items {option}={name}: the columns to choose from are "
                    f"{format_list(names)}.{suggest_name(name, names)}"
                )
            columns.append(column)
        return list(dict.fromkeys(columns))

    def _find_user_id_columns(self, data: Interactions, id_column: int) -> list[int]:
        """Return the columns that hold user ids. A short number may as well be a year or volume."""
        users = {user for user in data.user_ids if len(user) > (4 if user.isdecimal() else 1)}
        columns = []
        for column, cells in enumerate(self.texts if users else ()):
            values = set(cells[:: 1 + len(cells) // 1000]) - {""}
            is_numeric = get_field(self.names[column]) and all(map(str.isdecimal, values))
            has_users = len(values & users) > MIN_USER_ID_SHARE * len(values)
            if has_users and not is_numeric and column != id_column:
                columns.append(column)
        return columns

    def _find_user_columns(self, data: Interactions, id_column: int) -> list[int]:
        """Return the columns named for users. Without a header, the cells must match too."""
        log_header, users = data.column("user"), set(data.user_ids)
        return [
            column
            for column, (name, cells) in enumerate(zip(self.names, self.texts, strict=True))
            if is_user_name(name)
            or (name == log_header and not name.isdecimal())
            or (name == log_header and column != id_column and not users.isdisjoint(cells))
        ]

    def _find_title(self, user_columns: set[int]) -> int | None:
        """Return the title column. Beside users, `Name` is theirs and `Title` may be Mr or Ms."""
        is_personal = user_columns or any(map(is_user_header, self.names))
        titles = [
            column
            for column in self.titles
            if column not in user_columns
            and not (is_personal and fold_name(self.names[column]) == "name")
        ]
        return max(titles, key=lambda column: len(set(self.texts[column])), default=None)

    def _find_id_column(self, data: Interactions) -> int:
        """Return the id column by header and cells, as small numbers match ids by chance."""
        ids = set(data.item_ids)
        matches = [len(_match_ids(_normalize_ids(cells), ids)) for cells in self.texts]
        if not any(matches):
            raise _make_no_match_error(data)
        log_header = fold_name(data.column("item"))
        named = [column for column, name in enumerate(self.names) if fold_name(name) == log_header]
        best = max(range(len(matches)), key=matches.__getitem__)
        for group in (named, self.named_for_ids):
            selected = max(group, key=matches.__getitem__, default=None)
            if selected is not None and 2 * matches[selected] > matches[best]:
                return selected
        raise InputError(
            f"Can't tell which of the catalogue's columns holds the item ids. "
            f"{self.names[best]!r} matches {format_count(matches[best], 'item')}; "
            f"if that is the one, add --read-items item={best + 1}."
        )


def _make_no_match_error(data: Interactions) -> InputError:
    examples = format_list(data.item_ids[:3].tolist())
    return InputError(
        f"The catalogue holds none of the log's items, whose ids look like {examples}."
    )


def _compute_fill_share(cells: list[str]) -> float:
    return 1 - cells.count("") / len(cells)


def _split_names(value: Any) -> list[str]:
    names = value if isinstance(value, list | tuple) else str(value or "").split(",")
    return [name for name in map(str.strip, map(str, names)) if name]


def _find_title_columns(headers: list[str]) -> list[int]:
    """Return the columns named for the title or, without one, for the item's name."""
    titles = [column for column, header in enumerate(headers) if get_field(header) == "title"]
    # `key` ignores brackets, but `Name (last hold)` is no title.
    names = [c for c in match_columns(headers, "title") if not re.search(r"[(\[]", headers[c])]
    return titles or names


def _make_column_name(header: str, taken: Iterable[str]) -> str:
    name = strip_recbole_type(header)
    while not name or name.isdecimal() or name in RESERVED_COLUMNS or name in taken:
        name = f"catalogue {name}".strip()
    return name


def _normalize_ids(cells: list[str]) -> list[str]:
    """Return `cells` as the log spells ids. Only text beyond ASCII can differ."""
    return [cell if cell.isascii() else normalize_id(cell) for cell in cells]


def _match_ids(cells: list[str], ids: set[str]) -> dict[str, str]:
    """Map `cells` to `ids`. Leading zeros may differ if only one pairing is possible."""
    item_of = {cell: cell for cell in ids.intersection(cells)}
    unmatched = set(cells) - ids, ids - item_of.keys()
    if not all(unmatched) or all(text[:1] != "0" for texts in unmatched for text in texts):
        return item_of
    unpadded = defaultdict(list)
    for side, texts in enumerate(unmatched):
        for text in texts:
            if text[:1].isdecimal():
                unpadded[text.lstrip("0")].append((side, text))
    pairs = (texts for texts in unpadded.values() if [side for side, _ in texts] == [0, 1])
    return item_of | dict(sorted((cell, item) for (_, cell), (_, item) in pairs))


def _rename_option(message: str) -> str:
    return re.sub("--read(?=[ :])", "--read-items", message)
