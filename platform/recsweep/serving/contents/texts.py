"""A catalogue's text: how it is stored, and how spellings are compared."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import Array

# Latin accents and invisible marks. The marks of Japanese and Indian scripts make other letters.
_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u202a-\u202e\ufe20-\ufe2f\ufeff]")
_LETTERS = {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "\u2019": "'", "\u02bc": "'"}


def fold_text(text: str) -> str:
    """Return `text` without case, accents, wide forms and repeated spaces."""
    if not text.isascii():
        text = _IGNORED.sub("", unicodedata.normalize("NFKD", text)).casefold()
        for letter, replacement in _LETTERS.items():
            text = text.replace(letter, replacement)
    return " ".join(text.lower().split())


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Cells as one array of UTF-8, so that loading a model decodes none of them."""

    utf8: Array
    starts: Array
    """Where each cell starts, and where the last one ends."""

    @classmethod
    def from_cells(cls, cells: Iterable[str | None]) -> Self:
        """Return a column of `cells`, in which None becomes ''."""
        encoded = [(cell or "").encode() for cell in cells]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), compute_offsets(lengths))

    def __getitem__(self, row: int) -> str:
        return str(self.utf8.data[self.starts[row] : self.starts[row + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        utf8 = self.utf8.tobytes()
        return (utf8[start:end].decode() for start, end in pairwise(self.starts.tolist()))
