from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsweep import InputError, load_data

MOMENTS = [datetime(2023, 12, 31, 0, 5), datetime(2024, 2, 1, 12, 0), datetime(2024, 3, 2, 15, 30)]
SECONDS = [moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS]
MIDNIGHTS = [seconds // 86_400 * 86_400 for seconds in SECONDS]
WITH_CLOCK = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%d.%m.%y, %H:%M:%S",
    "%m/%d/%Y %I:%M %p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%B %d, %Y at %I:%M%p",
    "%Y%m%d%H%M%S",
    "%Y%m%d%H%M",
]
DAYS_ONLY = ["%Y%m%d", "%d-%b-%y", "%A %d %B %Y", "%m/%d/%y", "%d-%m-%Y"]


def load_times(values, **reading):
    frame = pd.DataFrame({"user": range(len(values)), "item": "x", "date": values})
    return load_data(frame, reading).histories.times.tolist()


@pytest.mark.parametrize("form", WITH_CLOCK + DAYS_ONLY)
def test_written_dates(form):
    expected = SECONDS if form in WITH_CLOCK else MIDNIGHTS
    assert load_times([moment.strftime(form) for moment in MOMENTS]) == expected


@given(
    st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2030, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(
        ["%d/%m/%Y %H:%M:%S.%f%z", "%Y-%m-%dT%H:%M:%S.%f%z", "%d %b %y %I:%M:%S.%f %p %z"]
    ),
    st.integers(-24, 28),
)
def test_any_moment_in_any_zone(moments, form, half_hours):
    moments = [m.replace(tzinfo=timezone(timedelta(minutes=30 * half_hours))) for m in moments]
    found = load_times([moment.strftime(form) for moment in moments], date_order="day-first")
    assert found == pytest.approx([moment.timestamp() for moment in moments], abs=1e-5, rel=0)


def test_numbers_as_dates():
    for scale in (1, 10**3, 10**6, 10**9):
        assert load_times([int(seconds) * scale for seconds in SECONDS]) == SECONDS
    serials = [seconds / 86_400 + 25_569 for seconds in SECONDS]
    assert load_times(serials) == load_times([str(n).replace(".", ",") for n in serials]) == SECONDS


def test_mixed_forms():
    assert (
        load_times(["31/12/2023 0:05", "2024-02-01T13:00+01:00", "2nd Mar 2024 3:30 pm"]) == SECONDS
    )


def test_a_separate_column_for_the_time_of_day(saved):
    data = load_data(saved("user,item,Date,Time\n1,a,13/01/2024,15:00\n1,b,13/01/2024,9:00\n"))
    assert data.to_frame().time.tolist() == [datetime(2024, 1, 13, 9), datetime(2024, 1, 13, 15)]
    typed = pd.DataFrame(
        {"user": [1], "item": 1, "date": MOMENTS[2].date(), "time": MOMENTS[2].time()}
    )
    assert load_data(typed.astype({"date": "datetime64[s]"})).histories.times == SECONDS[2:]


def test_day_and_month_are_never_guessed():
    dates = ["01/02/2024", "02/03/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024' is ambiguous.*date_order=day-first or"):
        load_times(dates)
    assert load_times(dates, date_order="day-first") == MIDNIGHTS[1:]
    assert load_times(["02/01/2024", "03/02/2024"], date_order="month-first") == MIDNIGHTS[1:]


def test_a_short_year_in_front_is_not_taken_for_a_day():
    with pytest.raises(InputError, match="date_order=year-first"):
        load_times(["24-01-05", "24-01-19", "24-02-27"])


def test_a_pattern_of_ones_own():
    assert load_times([m.ctime() for m in MOMENTS], date_format="%a %b %d %H:%M:%S %Y") == SECONDS


@pytest.mark.parametrize("wrong", ["31/02/2024", "01/13/2024", "soon", "13/01/2024 25:00", "45000"])
def test_a_bad_date_is_named(wrong):
    with pytest.raises(InputError, match=f"row 3: '{wrong}' in the column 'date'"):
        load_times(["13/01/2024", "14/01/2024", wrong])


@pytest.mark.parametrize("gap", ["", None, "NULL", "0000-00-00", "1900-01-01", "9999-12-31"])
def test_a_missing_date_is_the_users_to_decide_on(gap):
    dates = ["2024-02-01", gap, "2024-03-02"]
    with pytest.raises(InputError, match=r"row 2: .*incomplete=drop"):
        load_times(dates)
    assert load_times(dates, incomplete="drop") == MIDNIGHTS[1:]


def test_mixed_units_are_refused():
    with pytest.raises(InputError, match="row 3"):
        load_times([1_700_000_000, 1_700_000_001, 1_700_000_002_000])
