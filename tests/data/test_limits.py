"""Files that can't be used get one message."""

import gzip
import zipfile

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from recsweep import InputError, load_data
from recsweep.data.formats import limits

LOG = b"user,item,date\n1,2,2024-01-13\n3,4,2024-01-14\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"user,item\n", "no rows"),
        (b"user,item\n1,\n", "1 without an id"),
        (gzip.compress(LOG)[:-9], "cut short"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\3\4 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "workbook"),
        (bytes(range(256)), "not a table"),
        (b"1," * 5000, "2,000 columns"),
        (b"user,item" + b",x" * 1500 + b"\n" * 10**6, "000 cells"),
    ],
    ids=range(11),
)
def test_unreadable_files(content, message, saved):
    with pytest.raises(InputError, match=rf"file-0\.csv: .*{message}"):
        load_data(saved(content))


def test_wrong_names(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'ml-100k'"):
        load_data("ml100k")
    with pytest.raises(InputError, match="no rows"):
        load_data(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'date_order'"):
        load_data("demo", {"dateorder": "day-first"})


@given(st.integers(0, len(LOG)), st.integers(0, 9), st.text('019,;"\n\r\t:/-. aé\0', max_size=9))
def test_a_damaged_log_is_read_or_refused(tmp_path_factory, start, length, junk):
    path = tmp_path_factory.mktemp("damaged") / "log.csv"
    path.write_bytes(LOG[:start] + junk.encode() + LOG[start + length :])
    try:
        assert 1 <= len(load_data(path).histories.items) <= 2 + len(junk)
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(("size", "message"), [(2**30, "on one line"), (2**33, "4,294,967,296")])
def test_huge_files(size, message, saved):
    path = saved(LOG)
    with path.open("rb+") as file:
        file.truncate(size)
    with pytest.raises(InputError, match=message):
        load_data(path)


def test_decompression_bombs(saved, tmp_path):
    megabyte = b"1,2\n" * 2**18
    with pytest.raises(InputError, match="100 times its size"):
        load_data(saved(gzip.compress(megabyte) * 10_000))
    with zipfile.ZipFile(tmp_path / "x.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(limits.EXEMPT_BYTES + 1))
    with pytest.raises(InputError, match="100 times its size"):
        load_data(tmp_path / "x.xlsx")


def test_a_stray_cell_in_a_sheets_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item"])
        sheet.write(60_000, 1_000, "x")
    with pytest.raises(InputError, match="cells in a sheet"):
        load_data(tmp_path / "x.xlsx")


def test_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    pd.DataFrame({"user": [1, 2, 3], "item": 1}).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(InputError, match="limit of 2 rows"):
        load_data(tmp_path / "x.parquet")
