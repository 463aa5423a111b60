"""Reading a catalogue, and what models may see of it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_logs import to_lists
from typer.testing import CliRunner

from recsweep import InputError, describe_data, load_data
from recsweep.cli.app import app
from recsweep.data.catalogue.columns import get_field

LOANS = pd.DataFrame({"Patron": list("aabb"), "item": ["1", "2", "2", "3"]})


def read(items, **options):
    return load_data(LOANS, items=items, reading_items=options)


def get_feature_columns(data):
    return {name: cells.tolist() for name, cells in data.catalogue.features.columns.items()}


def test_the_logs_items_come_first_and_then_those_that_nobody_had(saved):
    data = read(saved("item,Title\n9,Kim\n2,三体\n1,Emma\n,No id\n"))
    assert data.catalogue.ids.tolist() == ["1", "2", "3", "9"]
    assert get_feature_columns(data) == {"title": ["Emma", "三体", "", "Kim"]}
    assert data.catalogue.features.public.tolist() == [True, True, False, True]
    assert "It adds 1 item that nobody has had." in data.notes


@pytest.mark.parametrize(
    "content",
    [
        'item,tags\n1,a;b\n2,"b"\n3,\n',
        "item,tags\n3,\n2,b\n1,a|b\n",
        "item,tags\n1,\"['a', 'b']\"\n2,['b']\n3,[]\n",
        "item,tags,Checked,Loans\n1,a;\xa0b,done,4\n2,b,done,1\n3,,done,0\nTotal,,,5\n",
        "item,tags\n1,b\n1,a\n2,b\n3,\n",
        '{"1": {"tags": ["a", "b"]}, "2": {"tags": "b"}, "3": {"tags": null}}',
        '[{"id": 1, "tags": ["a", "b"]}, {"id": 2, "tags": ["b"]}, {"id": 3}]',
        '{"item": 1, "tags": ["a", "b"]}\n{"item": 2, "tags": ["b"]}\n{"item": 3, "tags": []}\n',
    ],
)
def test_every_way_to_write_lists_gives_the_same_data(content, saved):
    frame = read(pd.DataFrame({"item": [1, 2, 3], "tags": [["a", "b"], ["b"], None]}))
    assert get_feature_columns(frame) == {"tags": ["a; b", "b", ""]}
    assert read(saved(content)).digest == frame.digest


def test_ids_are_normalized_as_in_the_log_but_titles_are_not(saved):
    two, title = "\N{FULLWIDTH DIGIT TWO}", "学園\N{FULLWIDTH DIGIT ONE}"
    data = read(saved(f"item,title\n1,Emma\n{two},{title}\n-----,\n"))
    assert get_feature_columns(data) == {"title": ["Emma", title, ""]}


def test_a_long_json_map_of_attribute_ids(saved):
    content = json.dumps({str(item): [item % 7, 100] for item in range(1, 70_000)})
    assert len(content) > 2**20
    assert get_feature_columns(read(saved(content)))["attributes"][:2] == ["1; 100", "2; 100"]


@pytest.mark.parametrize(
    "content", ["{}", "[]", "[1, 2]", '{"1": [1', '{"1": "\\ud800"}', "[" * 9999]
)
def test_json_that_is_no_catalogue_gets_a_message(content, saved):
    with pytest.raises(InputError):
        read(saved(content))


def test_broken_json_is_located(saved):
    with pytest.raises(InputError, match="broken at line 2, column 6"):
        read(saved('{"1": ["a"],\n"2": b}'))


WORDS, NUMBERS = ["red fox", "blue jay", "red hen"], ["30", "11", "52"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, WORDS) for name in ("Author", "Country", "Summary", "Content rating", "作者")),
        *((name, NUMBERS) for name in ("Publication year", "Dewey", "author_id", "categoryId")),
        ("Heading", ["Heat (1995)", "Emma (1996)", "Babe (1995)"]),
        ("简介", ["共3卷", "第2版", "共4卷"]),
    ],
)
def test_what_describes_an_item_is_used(name, cells):
    assert get_feature_columns(read(pd.DataFrame({"item": [1, 2, 3], name: cells}))) == {
        name: cells
    }


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, WORDS) for name in ("Location", "Home branch", "Standort", "馆藏地")),
        *((name, NUMBERS) for name in ("Year acquired", "work_id", "ISBN-13", "Copies")),
        ("Status", ["Available", "On loan", "checked out"]),
        ("Cover", ["https://a.example/one", "https://a.example/two", ""]),
    ],
)
def test_holdings_and_identifiers_are_kept_but_are_no_features(name, cells):
    plain = pd.DataFrame({"item": [1, 2, 3], "title": WORDS})
    data = read(plain.assign(**{name: cells}))
    assert list(data.catalogue.columns) == ["title", name]
    assert data.digest == read(plain).digest
    assert f"Models that read the catalogue see 'title'. They don't see {name!r}." in data.notes


UNKNOWN_HEADERS = (
    "Last borrowed by|Author of last hold|Borrower category|Author (last hold)|Name (last hold)"
    "|Subject of request|Library number|Notes|Owner|Dernier emprunteur|Zuletzt entliehen von"
    "|Kategorie des Lesers|Ostatni czytelnik|Autor rezerwacji|最后借阅人|读者类型|Читатель"
    "|also_buy|also_view|salesRank|rank|similar_item|popular_shelves|details|Issues|Prêts|x7"
    "|average_rating|author_rating|genre_count|Loans this year|TotalCheckouts|借阅次数"
)


@pytest.mark.parametrize("name", UNKNOWN_HEADERS.split("|"))
def test_an_unknown_column_is_left_out_unless_it_is_named(name):
    plain = pd.DataFrame({"item": [1, 2, 3], "title": WORDS})
    table = plain.assign(**{name: ["Ann Ash", "Bob Bay", "Cy Cole"]})
    data = read(table)
    assert list(data.catalogue.columns) == ["title"] and data.digest == read(plain).digest
    assert any(f"Left out {name!r}" in note and "keep=" in note for note in data.notes)
    kept = read(table, keep=name).catalogue
    assert (len(kept.columns), kept.used) == (2, ("title",))
    assert len(read(table, features=["title", name]).catalogue.used) == 2


@given(st.sampled_from(["Author", "Subjects", "Category", "Branch", "作者"]), st.data())
def test_no_header_passes_by_containing_a_known_one(known, data):
    other = data.draw(st.sampled_from(["borrower", "last hold", "czytelnik", "读者", "ผู้ยืม", "by"]))
    template = data.draw(st.sampled_from(["{} {}", "{}_{}", "{} ({})", "{} [{}]", "{}: {}"]))
    assert get_field(known)
    assert get_field(template.format(*data.draw(st.permutations([known, other])))) is None


@pytest.mark.parametrize(
    "columns",
    [
        {"Status": ["Available", "With Ann Ash", "Lost"]},
        {"Location": ["Stack", "On loan to Ann Ash", "Stack"]},
        {"Tags": ["p01", "p02", "p02"]},
        {"Last borrowed by": WORDS, "Age": NUMBERS, "Category": WORDS},
        {"is_hot": list("101"), "lent_2023": list("110"), "lent_2024": list("011")},
    ],
)
def test_cells_or_neighbours_that_may_describe_a_user_exclude_a_column(columns):
    log = LOANS.assign(Patron=["p01", "p01", "p02", "p02"])
    table = pd.DataFrame({"item": [1, 2, 3], "title": WORDS, "Item category": WORDS, **columns})
    assert list(load_data(log, items=table).catalogue.columns) == ["title", "Item category"]


def test_the_name_beside_a_borrower_is_no_title():
    table = pd.DataFrame({"item": [1, 2, 3], "Name": WORDS})
    assert list(read(table).catalogue.columns) == ["title"]
    assert not read(table.assign(**{"Last borrowed by": NUMBERS})).catalogue.columns


def test_recbole_sequences_are_split_but_titles_and_names_are_not(saved):
    header = "item_id:token\tmovie_title:token_seq\tgenre:token_seq\tauthor:token_seq"
    rows = "1\tToy Story\tDrama War\tAnn Ash\t0.5 1\n2\tBig Fish\tWar\tBob Bay\t2 3\n"
    path = saved(f"{header}\tvector:float_seq\n{rows}")
    assert get_feature_columns(read(path)) == {
        "title": ["Toy Story", "Big Fish", ""],
        "genre": ["Drama; War", "War", ""],
        "author": ["Ann Ash", "Bob Bay", ""],
    }
    assert to_lists(read(path).categories) == [[0, 1], [1], []]
    assert get_feature_columns(read(path, features="vector")) == {"vector": ["0.5; 1", "2; 3", ""]}
    quoted = pd.DataFrame({"item": [1, 2], "categories:token_seq": ["'Hair Care', 'Oil'", "'Oil'"]})
    assert get_feature_columns(read(quoted)) == {"categories": ["Hair Care; Oil", "Oil", ""]}


def test_features_can_be_named():
    table = pd.DataFrame({"item": [1, 2, 3], "Title": WORDS, "x7": NUMBERS, "Loans": NUMBERS})
    assert get_feature_columns(read(table, features="x7")) == {"x7": NUMBERS}
    assert list(get_feature_columns(read(table, features=["Title", "x7"]))) == ["title", "x7"]
    assert "reveals the test data" in " ".join(read(table, features="Loans").notes)
    with pytest.raises(InputError, match="Did you mean 'Title'"):
        read(table, features="Titl")
    with pytest.raises(InputError, match="'Patron' differs between the rows of '2'"):
        read(LOANS, keep="Patron")
    assert "--read-items where applies to logs only" in " ".join(read(table, where="x7=30").notes)
    with pytest.raises(InputError, match="needs --items"):
        load_data(LOANS, reading_items={"item": "1"})


def test_a_works_branches_are_listed_but_not_used(saved):
    data = read(saved("item,Title,Branch\n1,Emma,South\n1,Emma,North\n2,Kim,North\n"))
    assert data.catalogue.columns["Branch"].tolist() == ["North; South", "North", ""]
    assert list(get_feature_columns(data)) == ["title"]


def test_in_a_loan_log_nothing_is_public_and_nothing_of_readers_is_kept():
    loans = LOANS.assign(Title=list("xyyz"), Class=["7a", "7a", "8b", "8b"], Language=list("eeff"))
    catalogue = read(loans).catalogue
    assert list(catalogue.columns) == ["title"]
    assert not catalogue.features.public.any()
    assert list(read(loans.assign(Subject=list("mmpp"))).catalogue.columns) == ["title"]
    dated = LOANS.drop(columns="Patron").assign(Issued="2024-01-31")
    assert not read(dated).catalogue.features.public.any()
    assert read(dated.drop_duplicates()).catalogue.features.public.all()
    on_loan = pd.DataFrame({"item": [1, 2, 9], "Title": WORDS, "Borrower": ["Ann", None, None]})
    assert read(on_loan).catalogue.features.public.tolist() == [True, True, False, True]


def test_the_hash_follows_the_features_and_is_as_before_without_them():
    table = pd.DataFrame({"item": [1, 2, 3], "title": WORDS})
    others = [table, table[:2], table.assign(title=WORDS[::-1]), None]
    assert len({load_data(LOANS, items=each).digest for each in others}) == 4
    assert load_data("demo").digest == "f08b8b450944d467"


def test_subjects_are_the_categories():
    table = pd.DataFrame({"item": [1, 2, 9], "Author": WORDS, "Subjects": ["b; A", "a", "c"]})
    assert to_lists(read(table).categories) == [[0, 1], [0], []]
    assert read(table.drop(columns="Subjects")).categories is None


def test_a_known_layout_brings_its_catalogue_only_when_asked(tmp_path):
    (log := tmp_path / "Toys.txt").write_text("1 1 2 3\n2 2 3\n3 1 2 3 4 5\n4 5\n")
    with pytest.raises(InputError, match=r"No catalogue comes with Toys\.txt"):
        load_data(log, items="bundled")
    (tmp_path / "Toys_item2attributes.json").write_text('{"1": [7, 8], "2": [8], "3": [9]}')
    assert load_data(log).catalogue is None
    assert get_feature_columns(load_data(log, items="bundled")) == {
        "attributes": ["7; 8", "8", "9", "", ""]
    }


def test_the_generated_catalogue_follows_the_subjects_with_noise():
    data = load_data("demo", items="bundled")
    table = pd.DataFrame(data.catalogue.columns)
    assert (len(table), data.catalogue.used) == (920, tuple(table.columns))
    first = table.subjects[:800].str.split(";").str[0]
    agreement = pd.crosstab(first, data.subjects).drop("").max().sum() / 800
    assert 0.6 < agreement < 0.9
    assert 10 < table.duplicated(["title", "author"]).sum() < 60
    assert 10 < table.title.str.endswith("volume 2").sum() < 80


def test_the_data_command_writes_files_that_read_back_the_same(tmp_path):
    log, items = str(tmp_path / "loans.csv"), str(tmp_path / "books.csv")
    done = CliRunner().invoke(app, ["data", "demo", "--export", log, "--export-items", items])
    assert done.exit_code == 0, done.output
    about = describe_data(log, items=items)
    assert about["digest"] == load_data("demo", items="bundled").digest
    assert (about["catalogue"]["matched"], about["catalogue"]["new_items"]) == (800, 120)
    again = CliRunner().invoke(app, ["data", log, "--items", items, "--export-items", items])
    assert "it is the catalogue" in str(again.exception)


@pytest.mark.parametrize(
    ("log", "items", "columns"),
    [
        ("ml-100k/u.data", "bundled", ["title", "release date", "tags"]),
        ("coat", "bundled", ["attributes"]),
        ("lastfm/LastFM.txt", "bundled", ["attributes"]),
        ("library-log/interactions_train.csv", "items.csv", "title Author Publisher Subjects"),
        (
            "goodbooks/to_read_first101k.csv",
            "books.csv",
            "authors original_publication_year original_title title language_code",
        ),
    ],
)
def test_real_catalogues(real_data, log, items, columns):
    if items != "bundled":
        items, columns = (real_data / log).with_name(items), columns.split()
    data = load_data(real_data / log, items=items)
    assert list(get_feature_columns(data)) == columns
    assert np.all(data.catalogue.features.public)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("Author", ["Anonymous", "[Unknown]; Na, Yun", "佚名"], ["", "Na, Yun", ""]),
        ("主题", ["小说、历史", "N/A", "诗"], ["小说; 历史", "", "诗"]),
        ("Genres", ["Crime, Horror", "Crime", "War"], ["Crime; Horror", "Crime", "War"]),
        ("Subjects", ["Models, Nursing", "A; B", "C"], ["Models, Nursing", "A; B", "C"]),
    ],
)
def test_lists_are_split_and_placeholders_are_empty(name, cells, expected):
    log = pd.DataFrame({"user": "ann", "item": ["1", "2", "3"]})
    data = load_data(log, items=pd.DataFrame({"item": ["1", "2", "3"], name: cells}))
    assert data.catalogue.features.columns[name].tolist() == expected


def test_a_slip_in_one_repeated_row_keeps_its_column():
    ids = [str(item) for item in range(100)]
    books = pd.DataFrame({"item": ids, "audience": "adults", "Volume": ids})
    again = pd.DataFrame({"item": ["5", "6"], "audience": "Adults", "Volume": ["v.5", "6"]})
    data = load_data(pd.DataFrame({"user": "ann", "item": ids}), items=pd.concat([books, again]))
    assert set(data.catalogue.columns["audience"]) == {"adults"}
    assert data.catalogue.columns["Volume"].tolist() == ids
    assert [note for note in data.notes if "two values" in note] == [
        "'Volume' has two values for '5'; the first counts."
    ]
