"""Which of a catalogue's columns models may see.

A column that was made from the log, such as a count of loans, would tell a model the test data.
So would an id or a date of purchase, as both follow the order in which items first appear.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from recsweep.core.histories import Array
from recsweep.core.items import LIST_SEPARATOR
from recsweep.data.catalogue.columns import find_flag_columns, get_field, is_descriptive

# These patterns match whole words of a column's name; Chinese has no spaces between its words.
_SUBJECT = re.compile(
    r"\b((subject|genre|topic|tag|keyword|theme|attribute|sujet|matiere|materia|tema)s?"
    r"|categor\w+|kategorien?|schlagw\w+)\b|主题|类别|类型|关键词|标签"
)
_NUMERIC_FEATURE = re.compile(
    r"\b(authors?|artists?|brand|publisher|series|volume|edition|language|year|pub(lication)?"
    r"|published|pubdate|release|dewey|ddc|udc|lcc|class\w*|call|callnumber|shelfmark|signatur"
    r"|cote|age|grade|level|jahr|annee)\b|分类|索书|出版|年份"
)
PLACEHOLDER = re.compile(
    r"\W*(anon(ym(e|ous)?)?|unknown|various( authors)?|collectif|n\Wa|none|佚名|无)\W*",
    re.IGNORECASE,
)
"""What catalogues write where there is no author, say. Two such items have nothing in common."""
_TEXT_FIELDS = {"title", "other_title", "subtitle", "summary", "series", "edition"}
_TEXT_FIELDS |= {"author", "contributor", "publisher", "call_number"}
_WORD = re.compile(r"\b[^\W\d]+\b")
_LIST_DELIMITER = re.compile("[|;\N{FULLWIDTH SEMICOLON}、]")
_COMMA = re.compile("[,\N{FULLWIDTH COMMA}]")
_NUMBER_OR_CODE = re.compile(
    r"[\W\d_]+|(?=.*\d)[!-~]+|\w+://.*|[\W\d]*[^\W\d]{3,9}[\W\d]*\d{4}[\W\d]*([AP]M)?(?<!\))"
    r"|(?i:y|n|yes|no|true|false|oui|non|ja|nein|si|是|否)"
)
"""A number, a code such as B0017, an address, a date such as 3 May 2021, or a yes or no."""


def is_subject_column(name: str) -> bool:
    """Return whether a column of this name holds subjects, genres or tags."""
    return get_field(name) == "subject" or bool(_SUBJECT.search(_split_words(name)))


def choose_feature_columns(columns: dict[str, Array]) -> list[str]:
    """Return the names of the `columns` that describe the item itself, by header and cells."""
    allowed = {name: cells for name, cells in columns.items() if is_descriptive(name)}
    flags = find_flag_columns(allowed)
    return [
        name
        for name, cells in allowed.items()
        if name in flags or (get_field(name) and _is_informative(name, cells))
    ]


def split_token_sequences(header: str, cells: list[str]) -> list[str]:
    """Return `cells` as lists if `header` has RecBole's type `token_seq` or `float_seq`."""
    if not header.endswith((":token_seq", ":float_seq")) or any(map(_LIST_DELIMITER.search, cells)):
        return cells
    # RecBole gives this type to running text and to names too, whose spaces separate no values.
    if get_field(header) in _TEXT_FIELDS and any(map(_WORD.search, cells)):
        return cells
    # Its Amazon and Yelp files have values of several words, with commas between them.
    separator = "," if any("," in cell for cell in cells) else None
    values = ((value.strip(" '\"") for value in cell.split(separator)) for cell in cells)
    return [LIST_SEPARATOR.join(filter(None, tokens)) for tokens in values]


def build_features(columns: dict[str, Array], used: Sequence[str]) -> dict[str, Array]:
    """Return the `used` ones of `columns`, with lists normalized and flags merged into tags."""
    flags = find_flag_columns({name: columns[name] for name in used})
    features = {name: _normalize_feature(name, columns[name]) for name in used if name not in flags}
    if flags:
        marked, names = np.column_stack([columns[name] == "1" for name in flags]), np.array(flags)
        tags = np.array([LIST_SEPARATOR.join(names[row]) for row in marked], object)
        features["more tags" if "tags" in features else "tags"] = tags
    return features


def _normalize_feature(name: str, cells: Array) -> Array:
    if name == "title":
        return _map_distinct(cells, _normalize_spaces)
    # Beside another separator, a comma is part of a heading, as in `Models, Nursing`.
    by_commas = is_subject_column(name) and not any(map(_LIST_DELIMITER.search, cells))
    return _map_distinct(
        cells, partial(_normalize_list, separator=_COMMA if by_commas else _LIST_DELIMITER)
    )


def _split_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFC", name))
    letters = unicodedata.normalize("NFKD", spaced).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _is_informative(name: str, cells: Array) -> bool:
    """Return whether `cells` are words or lists. Numbers and codes need a known `name`."""
    if name == "title" or is_subject_column(name) or _NUMERIC_FEATURE.search(_split_words(name)):
        return True
    filled = cells[cells != ""]
    if len(cells) > 1 and (cells == cells[0]).all():
        return False
    sample = _map_distinct(filled[:: 1 + len(filled) // 1000], _normalize_list)
    values = [value for cell in sample for value in cell.split(LIST_SEPARATOR)]
    if len(values) > 1.5 * max(len(sample), len(set(values))):
        return True
    return 2 * sum(bool(_NUMBER_OR_CODE.fullmatch(value[:80])) for value in values) < len(values)


def _map_distinct(cells: Array, function: Callable[[str], str]) -> Array:
    results = {cell: function(cell) for cell in set(cells.tolist())}
    return np.array([results[cell] for cell in cells.tolist()], object)


def _normalize_spaces(cell: str) -> str:
    return " ".join(cell.split())


def _normalize_list(cell: str, separator: re.Pattern[str] = _LIST_DELIMITER) -> str:
    """Normalize `a|b`, `a;b` and `['a', 'b']`, which is how pandas saves a list, to `a; b`."""
    cell = _normalize_spaces(cell)
    if re.fullmatch(r"""\[(['"].*['"]|[\d, ]*)\]""", cell):
        values = re.split(r"""['"], ?['"]""" if cell[1] in "'\"" else ",", cell[1:-1].strip("'\""))
    else:
        values = separator.split(cell)
    return LIST_SEPARATOR.join(
        v for v in map(str.strip, values) if v and not PLACEHOLDER.fullmatch(v)
    )
