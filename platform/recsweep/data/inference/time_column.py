"""Which column gives the time, and which others complete it."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats.table import Table
from recsweep.data.inference.dates import DAY
from recsweep.data.inference.names import (
    find_roles,
    fold_name,
    is_later_date_name,
    is_loan_date_name,
    is_other_date_name,
    match_columns,
)
from recsweep.data.inference.values import COUNTER, NUMBER, YEAR, parse_times, read_numbers

_MIDNIGHT = r"[ T]00:00:00(\.0+)?$"
_COMPONENTS = ["year|yr|yyyy|jahr|annee|ano|年份?", "month|mon|mm|monat|mois|mes|月份?"]
_COMPONENTS += ["day|dd|tag|jour|dia|日", "hour|时", "minute|分", "second|秒"]
_NO_TIME = r"^(?!.*(date|time)).*(id|no|nr|number|code|key|count|号)$|zip|phone|price"
_ORDER = r"day|week|month|period|step|position|seq(uence)?|order|.*(date|stamp|日期)"
_FINER = (
    r"time|stamp|offset|elapsed|millis|seq|时间"
    r"|^(event|click|action|item|session|view)?(ts|t?ms|t|hour|minute|seconds?|step|pos(ition)?"
    r"|order|ordinal)(no|num|number|idx|index|insession)?$|^(event|click|action)(no|num|number|idx|index)$"
)
_DURATION = r"duration|length|dwell|watch|play|spent|total|times$|runtime|zone|read(ing)?time"
_CLOCK = r"^\d?\d:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp]\.?[Mm]\.?)?$"
_DATE_LIKE = (
    r"^\D{0,12}(\d{4}\D\d\d?\D\d\d?|\d\d?\D\d\d?\D\d{4}|\d\d?[-/]\pL{3}[-/]\d\d+)(\D|$)"
    r"|^(\pL\p{Ll}+\.? (19|20)\d\d|(19|20)\d\d-([01]|W\d)\d)$|^\d\d\p{Lu}\pL\pL(19|20)\d\d\b"
)


def find_time_column(table: Table, unused: list[int]) -> int | None:
    """Return the time column among `unused`, or None only if no column could be the time."""
    names, sample = table.names, table.sample
    named = [unused[index] for index in match_columns([names[column] for column in unused], "time")]
    named = named or [column for column in unused if _find_components(table, column)]
    if named == unused and len(named) == 1:
        return named[0]
    possible = [c for c in unused if find_roles([names[c]]) <= {"time"}]
    possible = [c for c in possible if not re.search(_NO_TIME, fold_name(names[c]))]
    parsed = {
        column: detect_dates(merge_time_columns(sample, column)[0], column) for column in possible
    }
    dates = {column: times for column, times in parsed.items() if times is not None}
    possible = [c for c in possible if c in named or not is_other_date_name(names[c])]
    choices = [column for column in possible if column in dates]
    if set(named) & set(choices):
        choices = _narrow_candidates(names, named, {column: dates[column] for column in choices})
        if len(choices) == 1:
            return choices[0]
    elif not choices and len(named) == 1:
        return named[0]
    # A due date is never taken for the time, but it shows rows that are not oldest first.
    steps = {c: np.diff(times) for c, times in dates.items() if is_later_date_name(names[c])}
    backwards = [c for c, step in steps.items() if np.sum(step < 0) > 0.7 * np.sum(step > 0)]
    counters = [c for c in possible if re.fullmatch(_ORDER, fold_name(names[c]))]
    counters = [column for column in counters if len(set(sample.get_texts(column))) > 1]
    if choices := choices or named or backwards or counters:
        raise InputError(
            f"the time column is unclear. Say {table.format_choices('time', choices)}; "
            "to go by the order of the rows, --read time=none."
        )
    return None


def _narrow_candidates(names: list[str], named: list[int], dates: dict[int, Array]) -> list[int]:
    """Return any columns that may be better, then the best-named one or a finer one that agrees."""
    best = next(column for column in named if column in dates)
    offsets = {column: np.nan_to_num(dates[best] - times) for column, times in dates.items()}
    distinct = {column: len(np.unique(times)) for column, times in dates.items()}
    known = [column for column in dates if find_roles([names[column]])]
    agreeing = [column for column in dates if np.abs(offsets[column]).max() < DAY]
    # `Date` may be that of the export, and `timestamp` that of the row's last change.
    better = [c for c in dates if c in named or distinct[best] == 1 < distinct[c]]
    if not is_loan_date_name(names[best]):
        better += [c for c in dates if c not in known + better and 0 < np.median(offsets[c]) < YEAR]
    equivalent = [best, *(column for column in agreeing if column in known)]
    finest = max(equivalent, key=lambda column: (distinct[column], np.any(dates[column] % DAY > 0)))
    return [column for column in better if column not in agreeing] + [finest]


def find_finer_times(
    table: Table, time: int | None, unused: list[int], is_given: bool
) -> dict[int, Array]:
    """Return the values of each column that could order a user's rows of equal time.

    Args:
        table: The log.
        time: Its time column, if any.
        unused: The columns to consider.
        is_given: Whether the user chose `time`, and so rejected the other columns of dates.
    """
    sample, result = table.sample, {}
    for column in unused:
        name, cells = fold_name(table.names[column]), sample.encode(column)
        if re.search(_DURATION, name) or is_other_date_name(name) or cells.is_blank().all():
            continue
        is_filled = ~cells.is_blank()
        is_finer = bool(re.search(_FINER, name) and cells.matches(NUMBER)[is_filled].all())
        is_finer |= bool(time is not None and cells.matches(_CLOCK)[is_filled].all())
        if not (is_finer or is_given or time is None or re.search(_NO_TIME, name)):
            times = detect_dates(sample, column)
            base_times = None if times is None else detect_dates(sample, time)
            if times is not None and base_times is not None:
                is_finer = bool(np.mean(np.abs(times - base_times) < DAY) > 0.5)
        if is_finer:
            with suppress(InputError):
                result[column] = read_order(table, column, np.zeros(len(table), bool))
    return result


def read_order(table: Table, column: int, required: Array) -> Array:
    """Return numbers that sort as a column of numbers, dates or times of day does.

    Args:
        table: The log.
        column: The column to read.
        required: A mask of the rows that must have a value. The others may be NaN.
    """
    if table.sample.encode(column).matches(_CLOCK).any():
        clocks = table.columns[column].cast(pa.string())
        table = table.replace_column(column, pc.binary_join_element_wise("2000-01-01", clocks, " "))
    if table.sample.encode(column).matches(NUMBER).any():
        values = read_numbers(table, column)
    else:
        values = parse_times(table, column, np.ones(len(table), bool), None)[0]
    table.reject_rows(column, ~np.isfinite(values) & required, "is not a number or a time.")
    return values


def detect_dates(sample: Table, column: int) -> Array | None:
    """Return Unix times, with NaN for unreadable cells, or None if `column` holds no dates."""
    cells, all_rows = sample.encode(column), np.ones(len(sample), bool)
    filled = np.count_nonzero(~cells.is_blank())
    for order in (None, "day-first") if filled else ():
        with suppress(InputError):
            seconds, time_format = parse_times(sample, column, all_rows, order)
            # Numbers can be read as times from 1980 to 2040.
            fits = np.abs(seconds - 40 * YEAR) < (
                30 * YEAR if "dates" not in time_format else np.inf
            )
            if time_format != COUNTER and fits.sum() > 0.8 * (filled - np.isinf(seconds).sum()):
                return np.where(fits, seconds, np.nan)
            break
    return np.full(len(sample), np.nan) if 2 * cells.matches(_DATE_LIKE).sum() > filled else None


def merge_time_columns(table: Table, time: int) -> tuple[Table, list[int]]:
    """Merge date components or a time of day into `time`. Return the table and their columns."""
    if not (others := _find_components(table, time) or _find_clock_column(table, time)):
        return table, []
    texts = [table.columns[column].cast(pa.string()).fill_null("") for column in (time, *others)]
    day, *pieces = map(pc.utf8_trim_whitespace, texts)
    if time in others:
        day = pc.binary_join_element_wise(*pieces[:3], "-")
        clock = [pc.ascii_lpad(piece, 2, "0") for piece in pieces[3:]]
        clock = pc.binary_join_element_wise(*[*clock, "00", "00", "00"][:3], ":")
    else:
        day, clock = pc.replace_substring_regex(day, _MIDNIGHT, ""), pieces[0]
        if ":" not in (longest := max(table.sample.get_texts(others[0]), key=len)):
            digits = pc.ascii_lpad(clock, len(longest) + len(longest) % 2, "0")
            clock = pc.replace_substring_regex(pc.ascii_rpad(digits, 6, "0"), r"^(..)", r"\1:")
    dated = pc.match_substring_regex(day, "[1-9]")
    joined = pc.if_else(dated, pc.binary_join_element_wise(day, clock, " "), day)
    return table.replace_column(time, joined), [column for column in others if column != time]


def _find_components(table: Table, day: int) -> list[int]:
    """Return the columns from the year to the second that are named like the column `day`."""
    keys, columns = list(map(fold_name, table.names)), list[int]()
    prefix = re.sub(f"({_COMPONENTS[2]})$", "", keys[day])
    for pattern in _COMPONENTS if prefix != keys[day] and not is_other_date_name(prefix) else ():
        matches = [c for c, name in enumerate(keys) if re.fullmatch(f"{prefix}({pattern})", name)]
        if not matches:
            break
        columns.append(matches[0])
    return columns if len(columns) >= 3 else []


def _find_clock_column(table: Table, time: int) -> list[int]:
    """Return the column with the time of day, written as 15:20 or, if named for that, as 1520."""
    dates = [re.sub(_MIDNIGHT, "", date) for date in table.sample.get_texts(time)]
    if any(re.search(r":|^(\d{1,5}([.,]\d+)?|\d{9,})$", date) for date in dates):
        return []
    paired = re.sub("date|日期", "(time|hour|时间)", fold_name(table.names[time]))
    for column in (column for column in table.list_text_columns() if column != time):
        named = re.fullmatch(
            f"time(ofday)?|uhrzeit|heure|hora|时间|{paired}", fold_name(table.names[column])
        )
        clocks = [text for text in table.sample.get_texts(column) if re.search(r"\d", text)]
        if clocks and (named or not table.has_header):
            width = max(map(len, clocks))
            digits = [clock.zfill(width + width % 2) for clock in clocks]
            bare = named and all(re.fullmatch(r"([01]\d|2[0-3])([0-5]\d){1,2}", d) for d in digits)
            if bare or all(re.match(r"\d?\d:\d\d", clock) for clock in clocks):
                return [column]
    return []
