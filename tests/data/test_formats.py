"""One small log, saved in many ways, must always give the same interactions."""

import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from recsweep import InputError, load_data
from recsweep.data.formats.files import read_table
from recsweep.data.id_files import read_ids
from recsweep.data.inference.names import match_columns

HEADER = ["Patron", "Book ID", "Loan date"]
LOANS = [
    ["007", "9780000000002", "2024-01-13"],
    ["7", "9780000000019", "2024-01-02"],
    ["NA", "9780000000002", "2024-02-01"],
    ["007", "0123", "2024-01-05"],
    ["Zoë", "9780000000019", "2024-03-20"],
    ["007", "0123", "2024-01-19"],
]
EXPECTED = [
    ("007", "0123", "2024-01-05"),
    ("007", "9780000000002", "2024-01-13"),
    ("7", "9780000000019", "2024-01-02"),
    ("NA", "9780000000002", "2024-02-01"),
    ("Zoë", "9780000000019", "2024-03-20"),
]


def make_text(rows=(HEADER, *LOANS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def load_loans(source, **reading):
    frame = load_data(source, reading).to_frame()
    return list(zip(frame.user, frame["item"], frame.time.dt.strftime("%Y-%m-%d"), strict=True))


def make_zip(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("loans.csv", content)
    return out.getvalue()


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


CLEAN = make_text()
TITLED = [["Loans, spring term"], ["User:", "admin", "Date:", "today"], [], HEADER, *LOANS]
SAVED = {
    "clean": CLEAN,
    "semicolons": make_text(delimiter=";"),
    "tabs": make_text(delimiter="\t"),
    "pipes": make_text(delimiter="|"),
    "colons": make_text(LOANS).replace(",", "::"),
    "aligned": make_text(LOANS).replace(",", "   "),
    "sep line": "sep=;\n" + make_text(delimiter=";"),
    "crlf": make_text(lineterminator="\r\n"),
    "cr": make_text(lineterminator="\r"),
    "no last newline": CLEAN.rstrip(),
    "quoted": make_text(quoting=csv.QUOTE_ALL),
    "spaces": CLEAN.replace(",", " , "),
    "protected": make_text([HEADER, *([f'="{u}"', f'="{i}"', t] for u, i, t in LOANS)]),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n   \n"),
    "titles": make_text(TITLED),
    "titles and semicolons": make_text(TITLED, delimiter=";"),
    "total": CLEAN + "Total,6,\n",
    "footer": CLEAN + "6 rows selected\n",
    "two exports joined": make_text([HEADER, *LOANS[:3]])
    + "\ufeff"
    + make_text([HEADER, *LOANS[3:]]),
    "trailing separator": make_text([HEADER, *([*row, ""] for row in LOANS)]),
    "no header": make_text(LOANS),
    "upper case": make_text([["BORROWER_NO", "ISBN", "CHECKOUT DATE"], *LOANS]),
    "recbole": make_text(
        [["user_id:token", "item_id:token", "timestamp:float"], *LOANS], delimiter="\t"
    ),
    "extra columns": make_text(
        [["Due date", "Title", *HEADER[::-1], "Notes"]]
        + [["2025-01-01", 'A, "B";\nC', *row[::-1]] for row in LOANS]
    ),
    "decomposed": CLEAN.replace("ë", "e\u0308"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": make_text(delimiter="\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "quick bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": make_zip(CLEAN),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(form, saved):
    assert load_loans(saved(SAVED[form])) == EXPECTED


def test_workbook_with_numbers_dates_a_title_and_other_sheets(tmp_path):
    typed = [[u, i if i[0] == "0" else int(i), datetime.fromisoformat(t)] for u, i, t in LOANS]
    path = write_workbook(
        tmp_path / "x.xlsx", About=[["Notes", 1]], Loans=[["Loans"], [], HEADER, *typed]
    )
    assert load_loans(path) == EXPECTED
    assert load_data(path).reading["header"] == 3


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", HEADER)
        sheet.merge_range("B3:B4", "007")
        sheet.write_row("C3", LOANS[0][1:])
        sheet.write_row("C4", LOANS[3][1:])
    assert load_loans(tmp_path / "x.xlsx") == EXPECTED[:2]


def test_two_likely_sheets_need_a_choice(tmp_path):
    path = write_workbook(tmp_path / "x.xlsx", Old=[HEADER, LOANS[0]], New=[HEADER, *LOANS])
    with pytest.raises(InputError, match=r"'Old', 'New'.*--read sheet="):
        load_data(path)
    assert load_loans(path, sheet="new") == load_loans(path, sheet=2) == EXPECTED


def test_frames_and_parquet(tmp_path):
    frame = pd.DataFrame(LOANS, columns=HEADER)
    typed = frame.astype({"Patron": "category", "Loan date": "datetime64[ns]"}).assign(
        tags=[[1]] * 6
    )
    typed.to_parquet(tmp_path / "x.parquet")
    days = frame.assign(**{"Loan date": typed["Loan date"].dt.date})
    sources = [frame, typed, days, frame.set_index("Patron"), pd.DataFrame(LOANS)]
    for source in [*sources, tmp_path / "x.parquet", load_data(frame).to_frame()]:
        assert load_loans(source) == EXPECTED


def test_ids_that_became_floats_are_whole_numbers_again(saved):
    frame = pd.DataFrame({"user": [1, "x", 3], "item": [9780000000002, 5, None]})
    for source in (frame, saved(frame.to_csv())):
        data = load_data(source)
        assert (list(data.user_ids), list(data.item_ids)) == (["1", "x"], ["5", "9780000000002"])
    assert list(load_data(saved("user,item\n1,5.0\n2,5\n")).item_ids) == ["5", "5.0"]


def test_ids_that_lost_digits_are_refused(saved):
    with pytest.raises(InputError, match=r"line 3: '9.78044E\+12'.*rounded"):
        load_data(saved("user,isbn\n1,2\n1,9.78044E+12\n"))
    with pytest.raises(InputError, match="rounded"):
        load_data(pd.DataFrame({"user": [1], "item": [12345678901234567.0]}))


def test_parquet_with_string_views_and_a_blank_row(tmp_path):
    columns = [pa.array([*column, None], pa.string_view()) for column in zip(*LOANS, strict=True)]
    pq.write_table(pa.table(columns, HEADER), tmp_path / "x.parquet")
    assert load_loans(tmp_path / "x.parquet") == EXPECTED


def test_each_file_of_a_directory_has_its_own_encoding(saved, tmp_path):
    saved("user,item,date\nZoë,1,2024-01-01\n")
    saved("user,item,date\nZoë,2,2024-02-01\n".encode("cp1252"))
    assert list(load_data(tmp_path).user_ids) == ["Zoë"]


def test_the_data_command_does_without_pandas(saved):
    script = (
        "import atexit, sys; from recsweep.cli.app import main;"
        "atexit.register(lambda: print('pandas' in sys.modules)); main()"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "data", saved(CLEAN)], text=True
    )
    assert "2024-01-02" in printed and printed.endswith("False\n")


def test_a_named_encoding(saved):
    path = saved("Читатель;Книга\r\n1;Шинель".encode("cp1251"))
    data = load_data(path, {"encoding": "cp1251", "user": "читатель", "item": "Книга"})
    assert list(data.item_ids) == ["Шинель"]


IDS = st.text(st.characters(categories=["Lu", "Ll", "Nd"], max_codepoint=0x52F), min_size=1)
TITLES = st.text('ab ,;|"\n\té', max_size=12)


@given(st.lists(st.tuples(IDS, IDS, TITLES), min_size=1), st.sampled_from(",;\t|"))
def test_any_ids_survive_beside_any_text(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("ids") / "log.csv"
    path.write_text(make_text([["user", "item", "notes"], *rows], delimiter=separator), "utf-8")
    frame = load_data(path).to_frame()
    assert set(zip(frame.user, frame["item"], strict=True)) == {row[:2] for row in rows}


def test_catalogues(saved):
    movies = read_table(saved('1::"Up": A Tale::Comedy|Drama\n2::Léon::Crime\n'.encode("latin-1")))
    assert not movies.has_header
    assert movies.get_texts(1) == ['"Up": A Tale', "Léon"]
    books = read_table(saved("Title,Author,i\nEmma,Austen,007\n"))
    assert [match_columns(books.names, role) for role in ("title", "author", "item")] == [
        [0],
        [1],
        [2],
    ]
    assert books.get_texts(2) == ["007"]


@pytest.mark.parametrize(
    "content",
    ["007\nA 1\n", "Item ID\n007\n\nA 1", "007,A 1", "Shelf,Book\nx,007\ny,A 1\n"],
)
def test_lists_of_ids(content, saved):
    assert read_ids(saved(content), "item") == ["007", "A 1"]


@pytest.mark.parametrize(
    ("file", "counts", "shuffled", "timed"),
    [
        ("goodbooks/to_read.csv", (912_705, 48_871, 9_986), True, False),
        ("goodbooks/to_read_first101k.csv", (101_169, 10_485, 6_978), False, False),
        ("ml-100k/u.data", (100_000, 943, 1_682), False, True),
        ("ml-1m/ratings_order.dat", (1_000_209, 6_040, 3_706), False, False),
        ("library-log/interactions_train.csv", (64_003, 7_838, 15_109), False, True),
    ],
)
def test_public_files_need_no_options(real_data, file, counts, shuffled, timed):
    data = load_data(real_data / file)
    assert (len(data.histories.items), len(data.user_ids), len(data.item_ids)) == counts
    assert (data.reading["shuffled"], data.histories.times is not None) == (shuffled, timed)
