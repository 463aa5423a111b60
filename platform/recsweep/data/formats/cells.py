"""A column's values as clean text. The work is done once for each distinct value."""

import string
import unicodedata
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.histories import Array
from recsweep.data.ids import PADDING, normalize_unicode

_NO_VALUE = r"(?i)^(|na|n/a|#n/a|nan|nat|null|none|\\n|-+|0000-00-00( 00:00:00)?)$"
_SORT_KEY_DIGITS = 24


class CodedColumn(NamedTuple):
    """Row `r` holds `values[codes[r]]`."""

    codes: Array
    values: pa.Array

    def matches(self, pattern: str) -> Array:
        """Return a mask of the rows whose value matches `pattern`."""
        return self.expand_values(pc.match_substring_regex(self.values, pattern))

    def is_in(self, texts: list[str]) -> Array:
        return self.expand_values(pc.is_in(self.values, pa.array(texts, self.values.type)))

    def expand_values(self, per_value: pa.Array) -> Array:
        values = per_value.to_numpy(zero_copy_only=False)
        # Most checks find nothing.
        return values[self.codes] if values.any() else np.zeros(len(self.codes), values.dtype)

    def is_blank(self) -> Array:
        """Return a mask of missing dates or numbers. Not for ids, where `NA` is valid."""
        return self.matches(_NO_VALUE)


def encode_column(column: pa.Array | pa.ChunkedArray) -> CodedColumn:
    encoded = column.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return CodedColumn(encoded.indices.to_numpy(), encoded.dictionary)


def clean_values(values: pa.Array, as_ids: bool = True) -> pa.Array:
    if pa.types.is_floating(values.type):
        # A column of whole numbers with one gap arrives as floats. Past a float's precision
        # they keep their exponent, so that they are refused as ids.
        digits = 15 if values.type == pa.float64() else 7
        texts = ["" if n is None or n != n else f"{n:.{digits}g}" for n in values.to_pylist()]
        return pa.array(texts, pa.string())
    texts = pc.utf8_trim(values.cast(pa.string()).fill_null(""), PADDING)
    if pc.any(pc.ends_with(texts, '"')).as_py():
        # ="007" is how exports protect ids from spreadsheets; quotes after a space stay unparsed.
        texts = pc.replace_substring_regex(texts, '^=?"([^"]*)"$', r"\1")
        texts = pc.replace_substring_regex(texts, r'^(\d\w{7,})"$', r"\1")  # not an inch mark
    if (is_float := pc.ends_with(texts, ".0")).true_count:
        # The same floats, once saved as text. All lose the suffix, so no two ids become one.
        others = texts.filter(pc.invert(is_float))
        if pc.all(pc.match_substring_regex(others, _NO_VALUE), min_count=0).as_py():
            texts = pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1")
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    normalize = normalize_unicode if as_ids else partial(unicodedata.normalize, "NFC")
    return pa.array([normalize(text) for text in texts.to_pylist()])


def sort_codes(column: CodedColumn) -> CodedColumn:
    """Return `column` with only its used values, distinct and in natural order: 2 before 10."""
    used = np.flatnonzero(np.bincount(column.codes, minlength=len(column.values)))
    merged, values = encode_column(column.values.take(used))
    digits = pc.ascii_ltrim(values, string.ascii_letters + "-_")
    if pc.all(pc.ascii_is_decimal(digits)).as_py():
        # Most ids are a number after a prefix: the same keys as below, without patterns.
        prefixes = pc.ascii_rtrim(values, string.digits)
        keys = pc.binary_join_element_wise(
            prefixes, pc.ascii_lpad(digits, _SORT_KEY_DIGITS, "0"), ""
        )
    else:
        padded = pc.replace_substring_regex(values, r"\d+", "0" * _SORT_KEY_DIGITS + r"\0")
        keys = pc.replace_substring_regex(padded, rf"0*(\d{{{_SORT_KEY_DIGITS},}})", r"\1")
    table = pa.table({"key": keys, "text": values})
    order = pc.sort_indices(table, [("key", "ascending"), ("text", "ascending")]).to_numpy()
    numbers = np.empty(len(column.values), np.int32)
    numbers[used] = np.argsort(order)[merged]
    return CodedColumn(numbers[column.codes], values.take(order))
