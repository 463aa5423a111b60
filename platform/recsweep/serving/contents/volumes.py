"""Volume numbers in call numbers and other columns, which tell a set's volumes from editions."""

import re
from collections import defaultdict
from collections.abc import Sequence

from recsweep.serving.contents.texts import fold_text

_ROMAN_NUMERALS = [
    tens + units
    for tens in ("", "x", "xx", "xxx")
    for units in ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
]
_ROMAN = "|".join(_ROMAN_NUMERALS[1:])
_VOLUME_WORD = "vol(?:ume)?|tom[eo]?|band|teil|deel|heft|part|pt|book|bk|livre|episode|season|disc"
# Without a full stop, `BD` is a shelf of comics and `T45` a Cutter number.
VOLUME_MARK = re.compile(
    rf"(?:(?<![\w.])(?:(?:{_VOLUME_WORD})\.? ?|(?:v|t|bd|no|nr)\. ?|[vt] )|#|第)"
    rf"(\d+(?:-\d+)?|(?<=[ .])(?:{_ROMAN})\b)"
)
_COPY_MARK_OR_YEAR = re.compile(
    r"(?<![\w.])(?:(?:c|cop|copy|ex|exemplar|expl|ej|ed)\.? ?\d{1,2}|(?:1[5-9]|20)\d\d[a-z]?"
    r"|\d+(?:st|nd|rd|th|e|\.)? ?(?:ed|aufl)\w*)\b\.?|[=+]\d+$"
)
_ENDS_IN_BOOK_NUMBER = re.compile(r".*\.[a-z]\d+|.* [a-suw-z]\d\d+|[a-z]+[\d.-]+/\d+")
"""A Cutter number or a Chinese shelving number, which may differ between editions."""
# Longer numbers are accession numbers, and digits after a decimal point belong to the class.
_TRAILING_NUMBER = re.compile(
    rf"(.*?\w.*?)[ .,:;/(-]*(?:(?<!\d)(?<!\d\.)(\d{{1,3}})|\b({_ROMAN}|[a-z]+-[a-z]+))[.)]?"
)


def find_volume_marks(text: str) -> set[str]:
    """Return the volume numbers that `text` states, as in `BD ROE v.2` or `(tome II)`."""
    return set(map(_normalize_number, VOLUME_MARK.findall(fold_text(text))))


def find_trailing_numbers(cells: Sequence[str]) -> list[set[str]]:
    """Return the numbers in which call numbers or series of one title differ, as in `ROE/2`.

    `cells` has one entry for each item of the title, which may list several values.
    """
    parsed = [
        [_split_number(value) for value in re.split(r";(?! *\d+\.? *(?:;|$))", fold_text(cell))]
        for cell in cells
    ]
    numbers_by_stem = defaultdict(set)
    for stem, number in (value for values in parsed for value in values):
        numbers_by_stem[stem].add(number)
    return [
        {number for stem, number in values if number and len(numbers_by_stem[stem]) > 1}
        for values in parsed
    ]


def _split_number(value: str) -> tuple[str, str]:
    value = " ".join(_COPY_MARK_OR_YEAR.sub("", value).split()).strip(" ,()")
    if not _ENDS_IN_BOOK_NUMBER.fullmatch(value) and (parts := _TRAILING_NUMBER.fullmatch(value)):
        return parts[1], _normalize_number(parts[2] or parts[3])
    return value, ""


def _normalize_number(number: str) -> str:
    if number in _ROMAN_NUMERALS:
        return str(_ROMAN_NUMERALS.index(number))
    return re.sub(r"\b0+(?=\d)", "", number)
