"""Formatting of counts, lists and lines for messages."""

import re
from collections.abc import Sequence

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(values: Sequence[str], limit: int = 20) -> str:
    suffix = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(repr, values[:limit])) + suffix


def sanitize_line(text: str) -> str:
    """Replace control characters, which terminals interpret and XML and LaTeX reject."""
    return _UNPRINTABLE.sub(" ", text)
