"""Which columns and rows count, and what is said where that is unclear."""

import json

import pytest

from recsweep import InputError, load_data
from recsweep.cli.app import main
from recsweep.data.options import ReadOptions


@pytest.mark.parametrize(
    ("header", "user", "item"),
    [
        ("userId,movieId", "userId", "movieId"),
        ("Card #,Item Barcode,Title", "Card #", "Item Barcode"),
        ("Student,Barcode,ISBN", "Student", "ISBN"),
        ("Patron barcode,Barcode,ISBN,Record ID", "Patron barcode", "Record ID"),
        ("borrowernumber,cardnumber,itemnumber,biblionumber", "borrowernumber", "biblionumber"),
        ("Patron,Patron ID,Patron type,Book,Book ID", "Patron ID", "Book ID"),
    ],
)
def test_usual_names(header, user, item, saved):
    row = ",".join("1" * len(header.split(",")))
    columns = load_data(saved(f"{header}\n{row}\n")).reading["columns"]
    assert (columns["user"], columns["item"]) == (user, item)


@pytest.mark.parametrize(
    ("content", "message", "cure"),
    [
        ("user,patron,item\n1,2,3\n", "--read user=user or --read user=patron", {"user": "patron"}),
        ("user,item,item\n2,1,3\n", "--read item=2 or --read item=3", {"item": 3}),
        ("who,what\n2,3\n", "'who', 'what'.*user=COLUMN", {"user": "WHO", "item": "what"}),
        ("user,item,Stamp\n2,3,2024-01-01\n", "--read time=Stamp", {"time": "Stamp"}),
        ("user,item,rating\n2,3,good\n", "line 2: 'good'.*rating=none", {"rating": "none"}),
        ("user,item,rating\n2,3,4\n5,6,\n", "line 3.*incomplete=drop", {"incomplete": "drop"}),
        ("2024-01-01,2,3\n", "no header.*user=1", {"user": 2, "item": 3}),
        ("2,3,250\n", "no header.*time column", {"time": "none"}),
        ("qui,quoi\n2,3\n", "user=COLUMN", {"user": 1, "item": 2}),
        ("2!3\n", "one column.*separator=", {"separator": "!"}),
        (
            "user,record id,book\n" + "".join(f"2,{n},3\n" for n in range(5)),
            "'record id' never repeats.*--read item=book",
            {"item": "book"},
        ),
        (
            "user,isbn,barcode\n2,1,3\n" + "2,,3\n" * 4,
            "'isbn' is often empty.*--read item=barcode",
            {"item": "barcode"},
        ),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(content, message, cure, saved):
    path = saved(content)
    with pytest.raises(InputError, match=message):
        load_data(path)
    data = load_data(path, cure)
    assert (list(data.user_ids), list(data.item_ids)) == (["2"], ["3"])


def test_words_without_a_header(saved):
    assert len(load_data(saved("ann emma\nbob emma\nann dune\n")).histories.items) == 3
    path = saved("qui quoi\nbob emma\n")
    with pytest.raises(InputError, match="header=1 if it is a header"):
        load_data(path)
    assert len(load_data(path, {"header": 0}).user_ids) == 2


def test_a_word_like_a_column_name_does_not_make_a_header(saved):
    path = saved("ann,Book,2024-01-01\nbob,Book,2024-01-02\n")
    assert list(load_data(path).user_ids) == ["ann", "bob"]


def test_rows_without_an_id_are_shown_by_line(saved):
    content = 'Loans\n\nuser,item,notes\n1,a,"two\nlines"\n,b,\n\n2\n3,#N/A,x\n4,c,\n'
    data = load_data(saved(content))
    assert data.reading["left_out"]["without an id"] == {"rows": 3, "lines": [6, 8, 9]}
    assert data.notes[:2] == (
        "Read 1 row with a line break in it (line 4).",
        "Left out 3 rows without an id (lines 6, 8, 9).",
    )
    assert list(data.user_ids) == ["1", "4"]


def test_short_rows_keep_their_places_in_a_long_file(saved):
    notes = "," + "x" * 1000
    rows = [f"1,{n * 7919 % 9001}{notes * (n % 100 > 0)}" for n in range(9001)]
    data = load_data(saved("\n".join(["user,item,notes", *rows])))
    assert data.to_frame()["item"].tolist() == [row.split(",")[1] for row in rows]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,title,item\n1,A,1\n1,B,2\n2,War, and Peace,3\n", "line 4 has 4 values"),
        ('user,title,item\n1,A,1\n1,"Big, bad,2\n2,C,3\n', "line 3 has 4 values"),
        ("user,item\n1,2,3\n4,5,6\n", "line 2.*no name in the header"),
    ],
)
def test_rows_that_would_be_misread_are_refused(content, message, saved):
    with pytest.raises(InputError, match=message):
        load_data(saved(content))


def test_copies_of_a_work_are_one_item(saved):
    log = saved("user,barcode\n1,01\n1,03\n1,02\n2,02\n2,04\n")
    assert "--read works=" in load_data(log).notes[-1]
    for table in ("01,W1\n02,W1\n03,W2\n", "Record ID,Title,Barcode\nW1,A,01\nW1,A,02\nW2,B,03\n"):
        data = load_data(log, {"works": saved(table)})
        assert data.to_frame()["item"].tolist() == ["W1", "W2", "W1", "04"]
        assert (data.reading["repeats"], data.reading["works"]["unlisted"]) == (1, 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [("1,7\n1,8\n", "line 2 puts '1'"), ("5,7\n", "none of the log's"), ("1,2\n", "'2' is the id")],
)
def test_a_table_of_works_that_does_not_fit(table, message, saved):
    with pytest.raises(InputError, match=message):
        load_data(saved("user,item\n1,1\n1,2\n"), {"works": saved(table)})


def test_accounts_to_leave_out(saved):
    log = saved("user,item\n007,a\n7,b\nMain desk,c\n")
    for accounts in ("007, Main desk", ["007", "Main desk"], str(saved("007\nMain desk\nother\n"))):
        options = ReadOptions(leave_out=accounts)
        data = load_data(log, options.model_dump(mode="json"))
        assert (list(data.user_ids), list(data.item_ids)) == (["7"], ["b"])
    with pytest.raises(InputError, match=r"'staf.txt' is neither a file nor an account"):
        load_data(log, {"leave_out": "staf.txt"})
    with pytest.raises(InputError, match="in quotes"):
        load_data(log, {"leave_out": [7]})


def test_the_data_command(saved, capsys):
    rows = ["1;a;5", "1;c;1", "1;b;4", "1;d;4,5", "1;a;2", "2;e;3", ";e;3"]
    path = saved(
        "no;book;stars;date\n"
        + "".join(f"{row};2024-01-0{day}\n" for day, row in enumerate(rows, 1))
    )
    for flags in (["--json"], []):
        with pytest.raises(SystemExit, match="0"):
            main(["data", str(path), "--read", "user=no", *flags])
        if flags:
            about = json.loads(capsys.readouterr().out)
    assert (about["users"], about["items"], about["interactions"], about["sparsity"]) == (
        2,
        5,
        5,
        0.5,
    )
    assert about["time_span"] == {"first": "2024-01-01T00:00:00", "last": "2024-01-06T00:00:00"}
    assert [list(its["removes"].values()) for its in about["filters"]] == [[1, 1, 1], [0, 1, 1]]
    printed = capsys.readouterr().out
    assert "separated by semicolon" in printed
    assert "1 repeats and renewals merged" in printed
    assert "1 row without an id (line 8)" in printed


def test_the_help_lists_every_option(capsys):
    with pytest.raises(SystemExit):
        main(["data", "--help"])
    assert ", ".join(ReadOptions.model_fields) in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("command", ["data", "evaluate", "tune"])
def test_every_command_shows_the_name_and_what_was_assumed(command, saved, tmp_path, capsys):
    loans = load_data("demo").to_frame()[["user", "item"]][:400]
    data = f"Ours={saved(loans.to_csv(header=False, index=False))}"
    (config := tmp_path / "sweep.yaml").write_text("models: [popularity]\n")
    arguments = {
        "data": [data],
        "evaluate": ["popularity", "--data", data],
        "tune": [str(config), "--data", data, "--dry-run", "--local"],
    }
    with pytest.raises(SystemExit, match="0"):
        main([command, *arguments[command]])
    printed = "".join(capsys.readouterr())
    assert "Ours" in printed and "Assumed user=1, item=2" in printed
    assert "--read user=1 --read item=2" in " ".join(printed.split())
