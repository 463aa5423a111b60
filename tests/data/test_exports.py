"""Exports as library systems write them: the right columns and rows, or a question."""

from datetime import date, timedelta

import pandas as pd
import pytest

from recsweep import InputError, load_data

READERS, WORKS = 6, 8
LOANS = [(reader, work) for reader in range(READERS) for work in range(WORKS) if work != reader]
CELLS = {
    "reader": lambda reader, work: f"P{reader}",
    "work": lambda reader, work: f"{100 + work * 5 % WORKS}",
    "copy": lambda reader, work: f"3{work}{reader % 2}",
    "copy number": lambda reader, work: f"{1 + (reader + work) % 2}",
    "title": lambda reader, work: f"Book {work}",
    "class": lambda reader, work: ["Art", "Maths"][reader % 2],
    "year": lambda reader, work: f"{1990 + work}",
    "out": lambda reader, work: f"2024-01-{1 + work:02}",
    "due": lambda reader, work: f"2024-02-{1 + work:02}",
    "often null": lambda reader, work: "NULL" if work % 2 else f"{work}",
}


def export(columns):
    """From `Name=kind of cell, ...`."""
    names, kinds = zip(*(column.split("=") for column in columns.split(", ")), strict=True)
    rows = [[CELLS[kind](*loan) for kind in kinds] for loan in LOANS]
    return "".join(",".join(row) + "\n" for row in [names, *rows])


@pytest.mark.parametrize(
    "columns",
    [
        "Student ID=reader, Course=class, ISBN No=work, Date=out",
        "User Primary Identifier=reader, MMS Id=work, Barcode=copy, Loan Date=out, Due Date=due",
        "patron_record_id=reader, item_record_id=copy, bib_record_id=work, checkout_gmt=out",
        "Library Card Number=reader, Item ID=copy, Catalog Key=work, Date Charged=out",
        "Barcode (patron)=reader, Barcode (item)=work, Date (due)=due, Date (out)=out",
        "Patron=reader, Copy No=copy number, Barcode=work, Loan start date=out, Date (UTC)=due",
        "Ausweisnummer=reader, Mediennummer=work, Fällig am=due, Ausgeliehen am=out",
        "N° lecteur=reader, Code-barres=work, Titre=title, Date d'emprunt=out, Date de retour=due",
        "Usuario=reader, Código de barras=work, Fecha de préstamo=out, Fecha de devolución=due",
    ],
)
def test_other_systems_and_languages(columns, saved):
    clean = load_data(saved(export("user=reader, item=work, date=out")))
    pd.testing.assert_frame_equal(load_data(saved(export(columns))).to_frame(), clean.to_frame())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("Patron=reader, Barcode=reader, Title=title", "'Barcode' has one value for each user"),
        ("Patron=reader, Copy No=copy number, Title=title", "same value for many titles"),
        ("Patron=reader, ISBN=often null, Barcode=copy", "'ISBN' is often empty"),
        ("Patron=reader, ISBN=work, Date=year, Taken=out", "--read time=Taken"),
    ],
)
def test_a_well_named_column_with_the_wrong_values_is_asked_about(columns, message, saved):
    with pytest.raises(InputError, match=message):
        load_data(saved(export(columns)))


def test_a_return_date_in_brackets_is_not_the_time(saved):
    data = load_data(saved(export("Patron=reader, ISBN=work, Date (returned)=due")))
    assert data.histories.times is None


@pytest.mark.parametrize("dates", ["", ", Date=out"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Patron:,All,Item:,All,Date:,Any\n", ""),
        ("", "Total loans,42\n"),
        ("", "Summe,42\n"),
        ("", "P5 Count,7\nGrand Count,42\n"),
        ("", "Subtotal,7\nTOTAL:,42\n\nPrinted by,admin\n"),
    ],
)
def test_what_a_report_prints_around_its_rows_changes_nothing(above, below, dates, saved):
    clean = export("Patron=reader, ISBN=work" + dates)
    assert load_data(saved(above + clean + below)).digest == load_data(saved(clean)).digest


def test_a_dated_row_is_a_loan_whatever_its_words(saved):
    data = load_data(saved("Title,Patron,Date\nEmma,Count,2024-01-01\nSum,ann,2024-01-02\n"))
    assert data.to_frame()["item"].tolist() == ["Emma", "Sum"]


def test_the_first_account_of_a_list_is_not_lost_as_its_header(saved):
    log = saved("user,item\nILL,a\n1001,b\n1002,c\n")
    data = load_data(log, {"leave_out": saved("ILL,Other libraries\n1001,Front desk\n")})
    assert list(data.user_ids) == ["1002"]


def test_null_is_no_id_where_it_dwarfs_the_others(saved):
    data = load_data(saved(export("Patron=reader, ISBN=often null")))
    assert list(data.item_ids) == ["0", "2", "4", "6"]
    assert data.reading["left_out"]["without an id"]["rows"] == 21
    assert list(load_data(saved("user,item\n1,NULL\n2,a\n")).item_ids) == ["NULL", "a"]


def test_an_assumed_encoding_is_named_before_a_garbled_column(saved):
    chinese = saved("读者证号,题名,借书日期\n1,红楼梦,2024-01-08\n".encode("gbk"))
    assert load_data(chinese).item_ids[0] == "红楼梦"
    path = saved("讀者,題名\n1,紅樓夢\n".encode("big5"))
    with pytest.raises(InputError, match=r"csv: its text encoding.*encoding=big5"):
        load_data(path)
    assert load_data(path, {"encoding": "big5", "user": 1, "item": 2}).item_ids[0] == "紅樓夢"
    western = load_data(saved("user,item\nÉ0,1\n".encode("cp1252")))
    assert western.user_ids[0] == "É0"
    assert "Assumed the encoding cp1252" in western.notes[0]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ('[{"user": 1, "item": 2}]', "a JSON array"),
        ('{"loans": [1,', "JSON"),
        ("<?xml version='1.0'?>\n<loans>1, 2</loans>\n", "XML"),
        (b"SQLite format 3\0\x10", "a SQLite database"),
    ],
)
def test_other_kinds_of_file_are_called_by_name(content, kind, saved):
    with pytest.raises(InputError, match=f"it is {kind}"):
        load_data(saved(content))


def test_dates_of_which_a_spreadsheet_swapped_half_are_refused(saved):
    days = [date(2024, 1, 1) + timedelta(5 * n) for n in range(40)]

    def log(form):
        rows = (f"1,{day:%j},{day:{form if day.day <= 12 else '%d/%m/%Y'}}\n" for day in days)
        return saved("user,item,date\n" + "".join(rows))

    with pytest.raises(InputError, match="swapped day and month"):
        load_data(log("%Y-%d-%m"))
    assert load_data(log("%d/%m/%Y")).to_frame().time.dt.date.tolist() == days


def make_typed_log(name, kind):
    return pd.DataFrame([(*loan, kind(*loan)) for loan in LOANS], columns=["user", "item", name])


@pytest.mark.parametrize(
    ("name", "kinds"), [("Type", "LH"), ("event_id", (50, 61)), ("Status", ("On loan", "On hold"))]
)
def test_kinds_that_describe_neither_the_reader_nor_the_book_are_events(name, kinds):
    frame = make_typed_log(name, lambda reader, work: kinds[(reader + work) % 3 == 0])
    with pytest.raises(InputError, match=f"where={name}="):
        load_data(frame)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Type", lambda reader, work: ["BK", "CD"][work % 2]),
        ("Type", lambda reader, work: "AJ"[reader % 2]),
        ("Collection", lambda reader, work: ["Loan", "Reserve"][work % 2]),
        ("Activity", lambda reader, work: ["Issue", "Self-issue"][(reader + work) % 2]),
    ],
)
def test_other_kinds_are_no_events(name, kind):
    assert len(load_data(make_typed_log(name, kind)).to_frame()) == len(LOANS)


def test_periods_and_intervals_of_a_data_frame_are_text():
    days = pd.period_range("2024-01-01", periods=2, freq="D")[::-1]
    frame = pd.DataFrame({"user": "a", "item": ["y", "x"], "date": days, "age": pd.cut([1, 9], 2)})
    assert list(load_data(frame).to_frame().item) == ["x", "y"]


def test_a_json_document_is_named_as_such(saved):
    with pytest.raises(InputError, match="one JSON document"):
        load_data(saved('{"loans": [{"user": 1, "item": 2}]}'))


@pytest.mark.parametrize(
    ("names", "cells", "moment"),
    [
        ("date", "1/31/2024 3:30 PM Eastern Standard Time", "2024-01-31 20:30"),
        ("date", "2024-07-31 15:30 W. Europe Daylight Time", "2024-07-31 13:30"),
        ("dd,mm,yyyy", "31,1,2024", "2024-01-31"),
        ("loan_yr,loan_mon,loan_day", "2024,1,31", "2024-01-31"),
    ],
)
def test_windows_zones_and_short_names_for_a_date_in_pieces(saved, names, cells, moment):
    data = load_data(saved(f"user,item,{names}\n1,2,{cells}\n"))
    assert data.to_frame().time[0] == pd.Timestamp(moment)


@pytest.mark.parametrize("cell", ["31Jan2024:15:30:00", "2024-W05"])
def test_a_date_that_cannot_be_read_is_not_passed_over(saved, cell):
    with pytest.raises(InputError, match="time=when"):
        load_data(saved(f"user,item,when\n1,2,{cell}\n"))


@pytest.mark.parametrize("user", ["MZ1", "ID3", "1\0\0\0"])
def test_plain_text_that_resembles_a_binary_file(saved, user):
    assert list(load_data(saved(f"{user},20\n{user},21\n" * 9)).item_ids) == ["20", "21"]
