"""Dates as people write them, read by strptime and, for other words, by dateparser.

Timestamps seldom repeat, but days and hours do, so each text is split and each piece parsed once.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats.cells import CodedColumn, encode_column

DAY = 86_400
ORDERS = {"day-first": "%d %m %y", "month-first": "%m %d %y", "year-first": "%y %m %d"}
_HOUR = re.compile(r"(.*?)([上下]午|午[前後]|오[전후] ?)?(?<!\d)([01]?\d|2[0-4]):")
_MINUTES = r"^(?P<m>[0-5]\d):?(?P<s>[0-6]\d(?:[.,:]\d+)?)?(?P<rest>\D.*|)$"
_CLOCKS_WITHOUT_COLONS = [
    r"(\d\d[ T,-]+(?:\pL+\.? )?\d\d?)[.h](\d\d)(?:\.(\d\d))?",
    r"(^\d{8}[T ]\d\d)(\d\d)(\d\d)?",
    r"(\d)[时時](\d\d)分(?:(\d\d)秒)?",
]
_MAX_FAILURES = 5
_MIN_SWAPPED_DATES = 8

Day = datetime | None


def parse_dates(texts: pa.ChunkedArray, order: str | None) -> tuple[Array, str | None]:
    """Return Unix times, with NaN where a text is no date, and the date order if it mattered."""
    for clock in _CLOCKS_WITHOUT_COLONS:
        if pc.any(pc.match_substring_regex(texts[:10_000], clock)).as_py():
            texts = pc.replace_substring_regex(texts, clock, r"\1:\2:\3")
    heads, tails = _split_at_colon(texts)
    minutes, seconds, rest = pc.extract_regex(tails.values, _MINUTES).flatten()
    seconds = pc.replace_substring_regex(pc.ascii_lpad(seconds, 1, "0"), "[,:]", ".")
    offsets = 60 * np.asarray(minutes.cast("double")) + np.asarray(seconds.cast("double"))
    rests = encode_column(rest.fill_null(""))
    pairs = encode_column(
        pa.array(heads.codes * np.int64(len(rests.values)) + rests.codes[tails.codes])
    )
    head, rest = np.divmod(pairs.values.to_numpy(), len(rests.values))
    head, rest = heads.values.take(head).to_pylist(), rests.values.take(rest).to_pylist()
    pieces = list(map(_split_day_and_hour, head, rest))
    days, order = parse_days([day for day, _ in pieces], order)
    hours = [
        datetime.combine(day, hour).timestamp() if (day := days[text]) and hour else np.nan
        for text, hour in pieces
    ]
    next_day = [DAY * text.endswith("24:") for text in head]
    return (np.array(hours) + next_day)[pairs.codes] + offsets[tails.codes], order


def parse_days(texts: list[str], order: str | None) -> tuple[dict[str, Day], str | None]:
    """Parse `texts`. Without `order`, it is inferred from the dates that allow only one."""
    plain = {text: _parse_numeric(text, "%Y %m %d") for text in dict.fromkeys(texts)}
    failures = 0
    for text in filter(_has_month_name, plain):
        # dateparser is slow to fail, and one failure stops the reading anyway.
        plain[text] = _parse_textual(text) if failures < _MAX_FAILURES else None
        failures += not plain[text]
    pending = [text for text, day in plain.items() if not day]
    parsed = {
        form: {t: day for t in pending if (day := _parse_in_order(t, form))} for form in ORDERS
    }
    if not (max_count := max(map(len, parsed.values()))):
        return plain, None
    converted = [day.day for day in set(plain.values()) if day]
    swappable = parsed["day-first"].keys() & parsed["month-first"].keys()
    if len(converted) >= _MIN_SWAPPED_DATES and max(converted) <= 12 and not swappable:
        raise InputError(
            "a spreadsheet seems to have swapped day and month in some dates, and left others "
            f"such as {pending[0].strip()!r} as text. Use the export as it was before."
        )
    fitting = [form for form in ORDERS if len(parsed[form]) == max_count]
    spans = {form: max(parsed[form].values()) - min(parsed[form].values()) for form in fitting}
    # Most dates with a short year can be read backwards, but that scatters them over decades.
    fitting = [
        form for form in fitting if form != "year-first" or spans[form] == min(spans.values())
    ]
    for text in () if order else pending:
        if len({parsed[form].get(text) for form in fitting}) > 1:
            choices = " or ".join(f"--read date_order={form}" for form in fitting)
            raise InputError(
                f"the date {text.strip()!r} is ambiguous, and no other date settles the order of "
                f"day and month. Say {choices}."
            )
    return plain | parsed[order or fitting[0]], order or fitting[0]


def is_date(text: str) -> bool:
    days = [_parse_numeric(text, "%Y %m %d"), *(_parse_in_order(text, form) for form in ORDERS)]
    days += [_parse_textual(text)] if _has_month_name(text) else []
    return any(day and 1800 < day.year < 2100 for day in days)


def try_patterns(text: str, *patterns: str) -> Day:
    for pattern in patterns:
        with suppress(ValueError, re.error):
            stamp = datetime.strptime(text, pattern)
            return stamp.replace(tzinfo=stamp.tzinfo or UTC)
    return None


def _split_at_colon(texts: pa.ChunkedArray) -> tuple[CodedColumn, CodedColumn]:
    heads, tails = [], []
    for chunk in texts.chunks:
        parts = pc.split_pattern(chunk, ":", max_splits=1)
        starts, pieces = parts.offsets.to_numpy(), parts.flatten()
        has_colon = np.diff(starts) == 2
        colon = pc.if_else(has_colon, ":", "")
        heads.append(pc.binary_join_element_wise(pieces.take(starts[:-1]), colon, ""))
        tails.append(pc.if_else(has_colon, pieces.take(starts[1:] - 1), "00"))
    return encode_column(pa.chunked_array(heads)), encode_column(pa.chunked_array(tails))


def _split_day_and_hour(head: str, rest: str) -> tuple[str, time | None]:
    if not (match := _HOUR.fullmatch(head)):
        return head, None if ":" in head else time(tzinfo=UTC)
    # Unix tools write the year last.
    year = rest[-5:] if re.fullmatch(r" \d{4}", rest[-5:]) else ""
    return match[1] + year, _parse_hour(
        f"{match[2] or ''}{match[3].replace('24', '0')}:00 {rest.removesuffix(year)}"
    )


@lru_cache(2**12)
def _parse_hour(text: str) -> time | None:
    zone: Any = UTC
    named = re.search(r"\[?([A-Za-z]+/[\w/-]+|\b(?:[A-Z][a-z]*\.? )+Time$)\]?", text)
    if named and (
        name := _load_zones().get(re.sub("daylight|summer", "standard", named[1].lower()))
    ):
        text, zone = text.replace(named[0], ""), ZoneInfo(name)
    text = re.sub(r"(?i)\b([ap])\W*m\b\.?", r"\1m", text).strip(' "')
    stamp = try_patterns(text, "%H:%M", "%I:%M %p", "%H:%M %z", "%I:%M %p %z")
    stamp = stamp or _make_parser(strict=False).get_date_data(text).date_obj
    if stamp is None:
        return None
    return time(stamp.hour, tzinfo=stamp.tzinfo if stamp.utcoffset() else zone)


@cache
def _load_zones() -> dict[str, str]:
    from tzlocal.windows_tz import win_tz

    known = win_tz | {name: name for name in available_timezones()}
    return {name.lower(): zone for name, zone in known.items()}


def _parse_in_order(text: str, order: str) -> Day:
    return _parse_numeric(text, ORDERS[order].replace("y", "Y")) or _parse_numeric(
        text, ORDERS[order]
    )


def _parse_numeric(text: str, pattern: str) -> Day:
    """Parse a numeric date by `pattern`, ignoring surrounding words such as a weekday."""
    if match := re.fullmatch(r"\D*(\d+)[^\da-zA-Z]+(\d+)[^\da-zA-Z]+(\d+)\D*", text):
        return try_patterns(" ".join(match.groups()), pattern)
    compact = re.fullmatch(r"\W*(\d{8})\D*" if "Y" in pattern else r"\W*(\d{6})\D*", text)
    day = try_patterns(compact[1], pattern.replace(" ", "")) if compact else None
    return day if day and day.year > 1800 else None


def _has_month_name(text: str) -> bool:
    two_numbers = re.fullmatch(r"\D*(\d\d?\D+(\d\d|\d{4})|\d{4}\D+\d\d?)\D*", text)
    return bool(two_numbers and re.search(r"[^\W\d]{3}", text))


def _parse_textual(text: str) -> Day:
    words = " ".join(re.findall(r"\d+|[^\W\d]+", text))
    day = try_patterns(words, "%d %b %Y", "%d %b %y", "%b %d %Y", "%B %d %Y", "%d %B %Y")
    day = day or _make_parser(strict=True).get_date_data(text).date_obj
    return day and day.replace(tzinfo=UTC)


@cache
def _make_parser(strict: bool) -> Any:
    from dateparser.date import DateDataParser

    settings: Any = {"STRICT_PARSING": strict, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"}
    return DateDataParser(settings=settings)
