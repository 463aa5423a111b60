"""Each kind of awkward export, in several variations: read exactly, at once or after one advice."""

import io
import json
import re
import shlex
import uuid
import zipfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsweep import InputError, load_data
from recsweep.cli.options import parse_reading

RNG = np.random.default_rng(0)
START = datetime(2023, 11, 3, 9)
LOANS = [
    (f"{100 + pair // 25}", f"{500 + pair % 25}", START + timedelta(hours=37 * n, minutes=7 * n))
    for n, pair in enumerate(RNG.permutation(12 * 25)[:90].tolist())
]
NEWEST_FIRST = LOANS[::-1]
MONTHS = {
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "es": "ene feb mar abr may jun jul ago sept oct nov dic",
    "ru": "янв фев мар апр мая июн июл авг сен окт ноя дек",
}


def format_month(language, moment):
    return MONTHS[language].split()[moment.month - 1]


def make_text(header, rows, separator=","):
    return "".join(
        separator.join(map(str, row)) + "\n" for row in [header.split(","), *rows] if row != [""]
    )


def load_with_advice(source, advised):
    """Load it, which must take the first advice of a stop if, and only if, `advised`."""
    if not advised:
        return load_data(source)
    with pytest.raises(InputError) as stop:
        load_data(source)
    option = r"--read (?:'[^']+'|\w+=[^\s;]*[^\s;,.])"
    advice = shlex.split(re.search(f"{option}( {option})*", str(stop.value))[0])
    return load_data(source, parse_reading(advice[1::2]))


def assert_loans(data, unit="min", loans=LOANS):
    frame = data.to_frame()
    found = list(zip(frame.user, frame["item"], frame.time, strict=True))
    assert found == [
        (u, i, pd.Timestamp(t).floor(unit)) for u, i, t in sorted(loans, key=lambda loan: loan[0])
    ]


def to_local_time(moment, zone):
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))


DATES = {
    "p. m.": lambda t: f"{t:%d/%m/%Y %I:%M} {'p' if t.hour > 11 else 'a'}.\xa0m.",
    "abbreviated zone": lambda t: f"{to_local_time(t, 'America/New_York'):%Y-%m-%d %H:%M:%S %Z}",
    "named zone": lambda t: f"{to_local_time(t, 'Europe/Paris'):%d.%m.%Y %H:%M} EUROPE/PARIS",
    "java": lambda t: f"{to_local_time(t, 'Europe/London').isoformat()}[Europe/London]",
    "javascript": lambda t: f"{to_local_time(t, 'Europe/Rome'):%a %b %d %Y %H:%M:%S GMT%z (%Z)}",
    "year last": lambda t: f"{to_local_time(t, 'America/Denver'):%a %b %d %H:%M:%S %z %Y}",
    "nine decimals": lambda t: f"{t:%Y-%m-%d %H:%M:%S}.000000000",
    "oracle": lambda t: f"{t:%d-%b-%y %I.%M.%S.000000000 %p} +00:00".upper(),
    "db2": lambda t: f"{t:%Y-%m-%d-%H.%M.%S.%f}",
    "finnish": lambda t: f"{t.day}.{t.month}.{t.year} klo {t.hour}.{t:%M}",
    "french": lambda t: f"{t:%d/%m/%Y à %Hh%M}",
    "german": lambda t: f"{t.day}. {format_month('de', t)} {t:%Y %H:%M} Uhr",
    "spanish": lambda t: f"{t.day} de {format_month('es', t)}. de {t:%Y %H:%M}",
    "russian": lambda t: f"{t.day} {format_month('ru', t)} {t:%Y г. %H:%M}",
    "chinese": lambda t: f"{t.year}年{t.month}月{t.day}日 {'上下'[t.hour > 11]}午{t:%I:%M}",
    "korean": lambda t: f"{t:%Y. %m. %d.} 오{'전후'[t.hour > 11]} {t:%I:%M}",
    "basic iso": lambda t: f"{t:%Y%m%dT%H%M%SZ}",
    "chinese clock": lambda t: f"{t:%Y年%m月%d日 %H时%M分}",
    "24 o'clock": lambda t: f"{t - timedelta(hours=1):%d/%m/%Y} {t.hour or 24}:{t:%M}",
    "compact": lambda t: f"{t:%Y%m%d%H%M}",
    "compact day first": lambda t: f"{int(f'{t:%d%m%Y%H%M}')}",
    "compact month first": lambda t: f"{t:%m%d%Y%H%M%S}",
}


@pytest.mark.parametrize("form", DATES)
@pytest.mark.parametrize("name", ["Loan date", "Aufgenommen"])
def test_dates_under_a_known_and_an_unknown_name(form, name, saved):
    rows = [(user, item, DATES[form](time)) for user, item, time in NEWEST_FIRST]
    assert_loans(
        load_with_advice(saved(make_text(f"user,item,{name}", rows, "\t")), name != "Loan date")
    )


@pytest.mark.parametrize(
    ("header", "form", "unit", "advised"),
    [
        ("Year,Month,Day", "%Y,%-m,%-d", "D", False),
        ("date_day,date_month,date_year,date_hour,date_minute", "%-d,%-m,%Y,%-H,%-M", "min", False),
        ("Tag,Monat,Jahr", "%d,%b,%Y", "D", False),
        ("loan_date,loan_time", "%Y%m%d,%-H%M%S", "min", False),
        ("Datum,Uhrzeit", "%d.%m.%Y,%H:%M", "min", False),
        ("date,timestamp", "%Y-%m-%d,%Y-%m-%d %H:%M", "min", False),
        ("Loan date,Checkout date", "%d/%m/%Y,%Y-%m-%dT%H:%M", "min", False),
        ("Date,Due,Acquired", "%Y-%m-%d %H:%M,2030-%m-01,2001-01-01", "min", False),
        ("date", "%y%m%d", "D", True),
        ("date", "%Y%m%d%H", "h", False),
        ("date", "%y%m%d%H%M", "min", True),
        ("date_key", "%Y%m%d", "D", True),
        ("date,time", "%Y-%m-%d,8692", "D", False),
        ("when", "%Y%m%d", "D", True),
        ("Date,Taken", "2025-06-30,%Y-%m-%d %H:%M", "min", True),
    ],
)
def test_times_in_several_columns(header, form, unit, advised, saved):
    rows = [(user, item, f"{time:{form}}") for user, item, time in NEWEST_FIRST]
    path = saved(make_text(f"user,item,{header}", rows))
    assert_loans(
        load_data(path, {"date_order": "year-first"})
        if "%y" in form
        else load_with_advice(path, advised),
        unit,
    )


@pytest.mark.parametrize("scale", [1, 1000, 10**9])
def test_epoch_numbers_under_an_unknown_name(scale, saved):
    rows = [(u, i, int(t.replace(tzinfo=UTC).timestamp()) * scale) for u, i, t in NEWEST_FIRST]
    assert_loans(load_with_advice(saved(make_text("user,item,logged", rows)), True))


@pytest.mark.parametrize(
    ("name", "cell"),
    [("Returned", "{:%Y-%m-%d}"), ("Note", "{:%B %Y}"), ("week", "{:%V}")],
)
def test_row_order_is_not_used_where_a_column_speaks_against_it(name, cell, saved):
    rows = [(user, item, cell.format(time)) for user, item, time in NEWEST_FIRST]
    with pytest.raises(InputError, match=f"time={name}"):
        load_data(saved(make_text(f"user,item,{name}", rows)))


def test_an_old_log_keeps_its_dates_but_not_a_stand_in(saved):
    old = [(user, item, time.replace(year=time.year - 140)) for user, item, time in LOANS]
    path = saved(make_text("user,item,date", [*old, ("100", "999", "1753-01-01 00:00:00")]))
    assert_loans(load_with_advice(path, True), loans=old)


@pytest.mark.parametrize(
    ("name", "loan", "others"),
    [
        ("Kind", "Check Out", ["Check In", "Place hold"]),
        ("Code", "CKO", ["CKI"]),
        ("Vorgang", "Ausleihe", ["Rückgabe", "Vormerkung"]),
        ("类型", "借书", ["还书"]),
        ("Status", "Issued", ["Hold cancelled"]),
        ("Command", "Charge Item Part B", ["Discharge Item"]),
        ("is_hold", "0", ["1"]),
        ("clicked", "True", ["False"]),
        ("rating", "1", ["0"]),
    ],
)
def test_other_events_are_not_loans(name, loan, others, saved):
    rows = [(*row, loan) for row in LOANS]
    rows += [(user, "999", START, other) for other in others for user in ("100", "101")]
    assert_loans(load_with_advice(saved(make_text(f"user,item,date,{name}", rows)), True))


def test_events_in_unknown_words_are_shown(saved):
    path = saved(
        make_text(
            "user,item,date,Action,Branch",
            [(*row, "AB"[n % 2], "XYZ"[n % 3]) for n, row in enumerate(LOANS)],
        )
    )
    with pytest.raises(InputError, match=r"'A' \(45\), 'B' \(45\).*where=Action="):
        load_data(path)
    assert_loans(load_data(path, {"where": "none"}))
    both = parse_reading(["where=action=a", "where=Branch!=Y,Z"])
    assert_loans(load_data(path, both), loans=LOANS[::6])
    with pytest.raises(InputError, match="no row has that"):
        load_data(path, {"where": "Action=C"})


def test_a_loans_status_and_renewals_are_no_other_events(saved):
    rows = [
        (*row, ["Checked out", "Returned"][n % 2], ["Loan", "Renewal"][n % 2])
        for n, row in enumerate(LOANS)
    ]
    assert_loans(load_data(saved(make_text("user,item,date,Status,Transaction", rows))))


@pytest.mark.parametrize(
    ("accounts", "loans"), [(["4711"], 600), (["ANON"], 40), (["77"], 50), (["0", "ILL"], 200)]
)
def test_a_placeholder_is_no_reader(accounts, loans, saved):
    theirs = [(account, n, START) for account in accounts for n in range(loans)]
    path = saved(make_text("user,item,date", LOANS + theirs))
    assert_loans(load_with_advice(path, True))
    assert set(accounts) < set(load_data(path, {"keep": ",".join(accounts)}).user_ids)


@pytest.mark.parametrize("heading", [False, True])
@pytest.mark.parametrize("by", [0, 1])
def test_a_grouped_report(by, heading, saved):
    rows, last = [], None
    for loan in sorted(LOANS, key=lambda loan: loan[by]):
        row = list(loan)
        if heading and loan[by] != last:
            rows.append([loan[by] if column == by else "" for column in range(3)])
        row[by] = "" if heading or loan[by] == last else loan[by]
        rows.append(row)
        last = loan[by]
    assert_loans(load_with_advice(saved(make_text("user,item,date", rows)), True))


def test_columns_without_a_header(saved):
    rows = [(f"978000000{item}0", user, time) for user, item, time in LOANS]
    assert len(load_with_advice(saved(make_text("", rows)), True).user_ids) == 12
    with pytest.raises(InputError, match="user column is unclear"):
        load_data(saved(make_text("", [(n, *row) for n, row in enumerate(LOANS)])))
    assert "user=1, item=2, time=3" in load_data(saved(make_text("", LOANS))).notes[0]


def test_equal_times_are_said_to_give_no_order(saved):
    data = load_data(saved(make_text("user,item,date", [(u, i, START) for u, i, _ in LOANS])))
    assert "all times are equal" in data.notes[0]


def split_by_month():
    months = {}
    for loan in LOANS:
        months.setdefault(f"{loan[2]:%B %Y}", []).append(loan)
    return {
        name: pd.DataFrame(rows, columns=["user", "item", "date"]) for name, rows in months.items()
    }


def test_monthly_exports(tmp_path):
    (directory := tmp_path / "loans").mkdir()
    (directory / "README.txt").write_text("Loans, by month, as\nexported")
    (directory / "books.csv").write_text("item,title\n500,Emma\n")
    with (
        zipfile.ZipFile(tmp_path / "all.zip", "w") as archive,
        pd.ExcelWriter(tmp_path / "all.xlsx") as book,
    ):
        pd.DataFrame({"Month": ["May"], "Total": [3]}).to_excel(book, sheet_name="Summary")
        for number, (name, frame) in enumerate(split_by_month().items()):
            frame = frame.iloc[:, ::-1].assign(branch="A") if number % 2 else frame
            path = directory / f"Loans {name}.{['csv', 'parquet', 'xlsx'][number % 3]}"
            getattr(frame, f"to_{path.suffix[1:].replace('xlsx', 'excel')}")(path, index=False)
            archive.write(path, f"export/{path.name}")
            frame.to_excel(book, sheet_name=name, index=False)
    for source in (directory, f"{directory}/Loans*", tmp_path / "all.zip", tmp_path / "all.xlsx"):
        assert_loans(load_data(source))
    (directory / "Loans May 2024.csv").write_text("user,item,date\n1,2,2024-05-01\n1,3,soon\n")
    with pytest.raises(InputError, match=r" 3 of Loans May 2024.csv: 'soon'"):
        load_data(directory)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("holds-2.csv", "user,item,date"),
        ("loans-2.csv", ""),
        ("loans-2.csv", "user,book,date"),
        ("loans-2.csv", "who,item,date,branch"),
    ],
)
def test_files_that_are_not_alike_are_neither_joined_nor_dropped(name, header, tmp_path):
    (tmp_path / "loans-1.csv").write_text(make_text("user,item,date", LOANS[:40]))
    (tmp_path / name).write_text(make_text(header, LOANS[40:]))
    with pytest.raises(InputError, match="not alike"):
        load_data(tmp_path)


def test_pasted_exports_with_columns_in_another_order(saved):
    pasted = make_text("user,item,date", LOANS[:30]) + make_text(
        "item,user,date", [(i, u, t) for u, i, t in LOANS[30:60]]
    )
    assert_loans(
        load_data(saved(pasted + make_text("date,item,user", [row[::-1] for row in LOANS[60:]])))
    )


def test_a_fixed_split(tmp_path):
    (tmp_path / "x.test.csv").write_text("user,item\n1,a\n1,c\n2,b\n")
    (tmp_path / "x.train.csv").write_text("user,item\n2,d\n1,c\n1,b\n")
    (tmp_path / "x.valid.csv").write_text("user,item\n1,d\n")
    data = load_data(tmp_path)
    frame = data.to_frame()
    assert ("".join(frame["item"]), data.parts.tolist()) == ("cbdadb", [0, 0, 1, 2, 0, 2])
    frame["fold"] = np.array(["train", "val", "TEST"])[data.parts]
    assert load_data(frame, {"part": "fold"}).digest == data.digest == load_data(frame).digest
    assert load_data(frame, {"part": "none"}).parts is None
    with pytest.raises(InputError, match="is not train, validation or test"):
        load_data(frame.assign(fold="x"), {"part": "fold"})


def test_json_lines_and_web_pages(saved):
    records = [{"user": int(u), "item": i, "date": str(t), "tags": [1]} for u, i, t in LOANS]
    assert_loans(load_data(saved("\n".join(map(json.dumps, records)))))
    page = pd.DataFrame(LOANS, columns=["user", "item", "date"]).to_html(index=False)
    assert_loans(load_data(saved(f"<html><body><h1>Loans</h1>{page}</body></html>")))


def test_uuids_and_decimals_in_parquet(saved):
    id_ = uuid.UUID(int=12345)
    items = pa.array([Decimal(0), Decimal(10**20)], pa.decimal128(38, 10))
    for kind in (pa.uuid(), pa.binary(16)):
        pq.write_table(
            pa.table({"user": pa.array([id_.bytes] * 2, kind), "item": items}), out := io.BytesIO()
        )
        data = load_data(saved(out.getvalue()))
        assert (list(data.user_ids), list(data.item_ids)) == ([str(id_)], ["0", str(10**20)])


TITLES = [
    "Emma",
    '"Untitled draft',
    'Atlas 12"',
    '"Quoted" band',
    'The "lost" map',
    "C:\\maps",
    "Zoë",
    "红楼梦",
    "It's",
]
QUOTED_ONLY = ["War, and; Peace", "two\nlines", 'a "b", c', "x\ty|z"]
WRITERS = {
    "bare": lambda cell: cell,
    "doubled": lambda cell: '"' + cell.replace('"', '""') + '"',
    "escaped": lambda cell: (
        '"' + cell.replace("\\", "\\\\" * ('"' in cell) or "\\").replace('"', '\\"') + '"'
    ),
}


@pytest.mark.parametrize("seed", range(120))
def test_random_tables_with_awkward_cells_are_read_exactly(seed, saved):
    rng = np.random.default_rng(seed)
    writer, separator = rng.choice(list(WRITERS)), rng.choice(list(",;\t|"))
    date = DATES[rng.choice(["p. m.", "nine decimals", "db2", "compact", "finnish"])]
    titles = TITLES + QUOTED_ONLY * (writer != "bare")
    loans = [(user, f"{rng.choice(titles)}", time) for user, _, time in LOANS]
    loans = sorted({loan[:2]: loan for loan in loans}.values(), key=lambda loan: loan[2])
    rows = [["Patron", "Title", "Loan date", "Shelf"]]
    rows += [
        [u, title, date(t), str(rng.choice(["", "A 1", "B"]))]
        for u, title, t in rng.permutation(np.array(loans, object))
    ]
    order = rng.permutation(4)
    lines = [separator.join(WRITERS[writer](row[column]) for column in order) for row in rows]
    lines.insert(rng.integers(1, len(lines)), rng.choice(["", lines[0]]))
    content = rng.choice(["", "Loans of this term\n\n"]) + "\n".join(lines) + rng.choice(["", "\n"])
    content = content.replace("\n", rng.choice(["\n", "\r\n"]))
    assert_loans(
        load_data(saved(content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))), loans=loans
    )


def test_a_type_is_an_event_only_if_it_differs_for_one_pair(saved):
    of_books = [(*row, "LR"[int(row[1]) % 2]) for row in LOANS]
    assert_loans(load_data(saved(make_text("user,item,date,Type", of_books))))
    with pytest.raises(InputError, match="where=Type="):
        load_data(saved(make_text("user,item,date,Type", [(*r, k) for r in LOANS for k in "LR"])))


def test_stray_quotes_swallow_no_short_rows_and_no_cells(saved):
    ends = {5: '"Big\tx', 60: 'Atlas 12"\tx'}
    rows = [(*row, ends.get(n, "Emma")) for n, row in enumerate(LOANS)]
    assert_loans(load_data(saved(make_text("user,item,date,title,note", rows, "\t"))))
    rows = [(user, '"Big', item, time, '12"') for user, item, time in LOANS[:1]]
    rows += [(user, "Emma", item, time, 9) for user, item, time in LOANS[1:]]
    assert_loans(load_data(saved(make_text("user,note,item,date,size", rows, "\t"))))


def test_prose_over_two_lines_is_not_taken_for_rows(saved):
    rows = [("Big Ann", '"line one\nline two"', item) for item in "312"]
    assert load_data(saved(make_text("user,note,item", rows))).to_frame()["item"].tolist() == [
        *"312"
    ]


def test_sequences_with_one_test_item_each(tmp_path):
    (tmp_path / "train.txt").write_text("u-1 i-3 i-1\nu-2 i-2 i-4 i-1 i-5\nu-3 i-4\n")
    (tmp_path / "test.txt").write_text("u-1 i-2\nu-2 i-3\n")
    assert load_data(tmp_path).parts.tolist() == [0, 0, 2, 0, 0, 0, 0, 2, 0]
