"""The columns of times and of ratings as numbers, with NaN for an empty cell."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.histories import Array
from recsweep.data.formats.cells import encode_column
from recsweep.data.formats.table import Table
from recsweep.data.inference.dates import DAY, is_date, parse_dates, parse_days, try_patterns
from recsweep.data.options import ReadOptions

NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
COUNTER = "plain numbers"
YEAR = 365.25 * DAY
_EXCEL_1970 = 25_569
_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_MIN_TIME, _MAX_TIME = -20 * YEAR, 180 * YEAR

Times = tuple[Array, str]
"""Seconds since 1970, and how they were written: `COUNTER` if they are no calendar dates."""


def read_ratings(table: Table, column: int, required: Array) -> Array:
    """Return `column` as float32. Only the rows in the mask `required` must be readable."""
    ratings = read_numbers(table, column)
    ratings = np.where(np.abs(ratings) > np.finfo(np.float32).max, np.nan, ratings)
    _check_parsed(
        table, column, ratings, required, "a number. Correct it, or say --read rating=none."
    )
    return ratings.astype(np.float32)


def read_times(table: Table, column: int, required: Array, options: ReadOptions) -> Times:
    seconds, form = parse_times(table, column, required, options.date_order, options.date_format)
    advice = (
        "Correct it, or say how dates are written with --read date_order= or --read date_format=."
    )
    _check_parsed(
        table, column, seconds, required, f"among the {form} that the column holds. {advice}"
    )
    return seconds, form


def parse_times(
    table: Table, column: int, required: Array, order: str | None, pattern: str | None = None
) -> Times:
    """As `read_times`, but with NaN for unreadable cells and -inf for sentinel dates."""
    values = table.columns[column]
    if pattern:
        codes, texts = table.encode(column)
        parsed = [try_patterns(text, pattern) for text in texts.to_pylist()]
        seconds = np.array([stamp.timestamp() if stamp else np.nan for stamp in parsed])[codes]
        form = f"dates ({pattern})"
        if not (np.isnan(seconds) & required & ~table.encode(column).is_blank()).any():
            return _mask_sentinels(seconds, _MIN_TIME), form
        # strptime supports few formats for a month or an hour. The pattern still gives the order.
        first = re.search("%([dmy])", pattern)
        order = first and {"d": "day-first", "m": "month-first", "y": "year-first"}[first[1]]
    sample = table.sample.encode(column)
    if 2 * sample.matches(NUMBER).sum() > np.count_nonzero(~sample.is_blank()):
        return _parse_numeric_times(read_numbers(table, column), required, order)
    for zone in (None, "UTC"):
        if (stamps := _try_cast(values, pa.timestamp("us", zone))) is not None:
            return _mask_sentinels(stamps.cast(pa.int64()).to_numpy() / 1e6, _MIN_TIME), "dates"
    texts = values.cast(pa.string()).fill_null("")
    seconds, order = parse_dates(
        texts if required.all() else pc.if_else(required, texts, ""), order
    )
    return _mask_sentinels(seconds, _MIN_TIME), f"{order} dates" if order else "dates"


def _check_parsed(table: Table, column: int, values: Array, required: Array, expected: str) -> None:
    invalid = np.isnan(values) & required
    if invalid.any():
        invalid[invalid] = ~table.encode(column, invalid).is_blank()
    table.reject_rows(column, invalid, f"is not {expected}")


def _mask_sentinels(seconds: Array, earliest: float) -> Array:
    """Replace sentinel dates such as 1900 or 9999 with -inf, unless old dates are common."""
    if earliest < 0 and (seconds < earliest).any():
        usual = np.percentile(np.unique(seconds[~np.isnan(seconds)]), 10, method="higher")
        earliest = min(earliest, usual - 20 * YEAR)
    return np.where((seconds < earliest) | (seconds > _MAX_TIME), -np.inf, seconds)


def _try_cast(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """Cast a column of only numbers or only ISO dates, as the fast path. Otherwise return None."""
    if "string" in str(values.type) and pc.any(empty := pc.equal(values, "")).as_py():
        values = pc.if_else(empty, None, values)
    with suppress(pa.ArrowException):
        # A failing cast goes through the whole column first.
        values[:100].cast(kind, safe=False)
        return values.cast(kind, safe=False)
    return None


def read_numbers(table: Table, column: int) -> Array:
    """Parse `column` with a decimal point or a decimal comma, giving NaN for anything else."""
    if (numbers := _try_cast(table.columns[column], pa.float64())) is not None:
        return np.asarray(numbers)
    cells = table.encode(column)
    numeric = pc.match_substring_regex(cells.values, NUMBER)
    texts = pc.if_else(numeric, pc.replace_substring(cells.values, ",", "."), None)
    return cells.expand_values(texts.cast(pa.float64()))


def _parse_numeric_times(numbers: Array, required: Array, order: str | None) -> Times:
    """Convert `numbers` to times, inferring the format from their digits and typical size."""
    numbers = np.where(np.isfinite(numbers) & required, numbers, np.nan)
    known = numbers[~np.isnan(numbers)]
    known = known[:: 1 + len(known) // 100]
    typical = np.median(known) if len(known) else 0
    if 25_000 < typical < 60_000 and np.percentile(known, 1) > 25_000:
        seconds = np.round((numbers - _EXCEL_1970) * DAY)
        return _mask_sentinels(seconds, _MIN_TIME), "spreadsheet day numbers"
    # A first zero may be lost. Few numbers can pass for dates with a short year by chance.
    digits = len(f"{typical:.0f}") + len(f"{typical:.0f}") % 2
    for width in (8, 6) if digits == 6 or len(set(known)) > 9 else (8,):
        texts = [f"{number:0{digits}.0f}" for number in known]
        if 0 <= digits - width <= 6 and np.mean([_is_compact(t, width) for t in texts]) > 0.9:
            seconds = _parse_compact_dates(numbers, width, 10 ** (digits - width), order)
            return seconds, "dates without separators"
    for unit, per_second in _UNITS.items():
        if 1e8 <= typical / per_second < _MAX_TIME:
            return _mask_sentinels(numbers / per_second, 1e7), f"{unit} since 1970"
    return numbers, COUNTER


def _is_compact(text: str, width: int) -> bool:
    return bool(re.fullmatch(r"(([01]\d|2[0-3])([0-5]\d)*)?", text[width:])) and is_date(
        text[:width]
    )


def _parse_compact_dates(numbers: Array, width: int, clock: int, order: str | None) -> Array:
    """Parse `numbers` as a date of `width` digits, and a time of day in those below `clock`."""
    day, time = np.divmod(np.nan_to_num(numbers), clock)
    codes, distinct = encode_column(pa.array(day))
    texts = [f"{number:0{width}.0f}" for number in distinct.to_pylist()]
    days = parse_days(texts, order)[0]
    seconds = np.array([d.timestamp() if (d := days[text]) else np.nan for text in texts])[codes]
    time *= 10**6 // clock
    seconds += time // 1e4 * 3600 + time // 100 % 100 * 60 + time % 100
    return _mask_sentinels(np.where(numbers == 0, -np.inf, seconds), _MIN_TIME)
