"""A catalogue's text as TF-IDF vectors, in any language."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from recsweep.core.items import LIST_SEPARATOR

STEM_LENGTH = 6
"""Truncating words merges their inflections in most languages, with no dictionary."""
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# Indic vowel signs belong to their words, though `\w` does not match them.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")


def tokenize_cell(cell: str) -> list[list[str]]:
    """The words of each element of a list, or of a plain cell, without case or accents."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", cell).casefold())
    return [words for part in plain.split(LIST_SEPARATOR) if (words := _WORD.findall(part))]


def join_words(cell: list[list[str]]) -> list[str]:
    """Tokens that two items share only if they have the same author, say, or the same subject."""
    return [" ".join(words) for words in cell]


def extract_stems(cell: list[list[str]]) -> list[str]:
    """Word stems. Text without spaces gives its characters and their neighbouring pairs."""
    tokens: list[str] = []
    for words in cell:
        for word in words:
            if word[0] > "\u0dff" and _IS_UNSPACED.match(word):
                tokens += [*word, *map(str.__add__, word, word[1:])]
            else:
                tokens.append(word[:STEM_LENGTH] if word.isalpha() else word)
    return tokens


def compute_tf_idf(tokens: Iterable[list[str]]) -> sparse.csr_array:
    """Items by tokens. A token counts once in an item, and the rows have unit length.

    Tokens that only one item has are dropped after that, as they can match nothing.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    documents = list(tokens)
    if not any(documents):
        return sparse.csr_array(np.zeros((len(documents), 0), np.float32))
    vectors = TfidfVectorizer(analyzer=list, binary=True, dtype=np.float32).fit_transform(documents)
    return sparse.csr_array(vectors[:, np.bincount(vectors.indices) > 1])
