"""Normalization of ids, shared by files, commands and erasures."""

import re
import unicodedata

# Besides spaces: zero-width marks, and the BOM of a second file joined to the first.
PADDING = " \t\r\n\x00\xa0\u2007\u200b\u200e\u200f\u202f\u3000\ufeff"
_NUMBER = re.compile(r"(\d+)(?:\.0+)?")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def normalize_id(text: str) -> str:
    """Return an id without padding or quotes, as in a log. Leading zeros and case are kept."""
    return normalize_unicode(re.sub(r'^=?"([^"]*)"$', r"\1", text.strip(PADDING)))


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC, with full-width forms and digits as ASCII unless it is a title."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    folded = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text.translate(_FULL_WIDTH))
    return folded if folded.isascii() or re.fullmatch(r"[\w-]*\d", folded) else text


def fold_id(text: str) -> str:
    """Return an id without its case, character width, leading zeros and trailing `.0`.

    Erasures store a hash of the result, so a change to it needs a migration.
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    if not (number := _NUMBER.fullmatch(folded)):
        return folded
    digits = number[1] if folded.isascii() else "".join(str(int(digit)) for digit in number[1])
    return digits.lstrip("0") or "0"
