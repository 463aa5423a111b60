import hashlib

import pandas as pd
import pytest

import recsweep
from recsweep import InputError
from recsweep.data.datasets import download

pytestmark = pytest.mark.filterwarnings("ignore:Too few items")
LOANS = (
    "Patron,ISBN,Date\nann,007,2020-01-01\nbob,007,2020-01-02\nbob,7,2020-01-03\ncat,9,2020-01-04\n"
)


@pytest.fixture
def fit(tmp_path):
    def fit_catalogue(catalogue, loans=LOANS, **options):
        (tmp_path / "loans.csv").write_text(loans)
        items = None if catalogue is None else tmp_path / "items.csv"
        if items:
            items.write_text(catalogue)
        out = tmp_path / "model"
        return recsweep.fit("popularity", tmp_path / "loans.csv", out=out, items=items, **options)

    return fit_catalogue


def get_entries(saved):
    table = saved.recommend(history=["9"], k=2, min_readers=1).set_index("item")
    return table.drop(columns=["rank", "score", "source", "reason"]).fillna("").to_dict("index")


def test_titles_and_other_columns_are_added_and_counted(fit):
    catalogue = "Record ID,Title,ISBN,score,Empty\n7,Emma,007,A,\n9,Dune,7,B,\n8,Kim,123,C,\n"
    saved = fit(catalogue, reading_items={"keep": "score"})
    assert get_entries(saved) == {
        "007": {"title": "Emma", "Record ID": "7", "catalogue score": "A"},
        "7": {"title": "Dune", "Record ID": "9", "catalogue score": "B"},
    }
    assert "The catalogue matched 2 of 3 items by its column 'ISBN'. It lacks '9'." in (
        saved.about.notes
    )
    assert saved.recommend("cat", k=1, columns="Record ID").columns[-2:].tolist() == [
        "reason",
        "Record ID",
    ]


def test_a_catalogue_without_a_header_has_ids_and_then_titles(fit):
    saved = fit("007|Emma (1815)\n7|Dune (1965)\n9|Kim (1901)\n")
    assert get_entries(saved) == {"007": {"title": "Emma (1815)"}, "7": {"title": "Dune (1965)"}}


def test_an_unclear_id_column_is_asked_for(fit):
    catalogue = "Book ID,Code,Heading\n7,007,Emma\n1,7,Dune\n2,9,Kim\n"
    with pytest.raises(InputError, match=r"'Code' matches 3 items.*--read-items item=2"):
        fit(catalogue)
    saved = fit(catalogue, reading_items={"item": "2", "title": "heading"})
    assert get_entries(saved)["007"]["title"] == "Emma"
    with pytest.raises(InputError, match="Did you mean 'Code'"):
        fit(catalogue, reading_items={"item": "Cod"})
    with pytest.raises(InputError, match="holds none of the log's items"):
        fit("ISBN,Title\n1,Emma\n", reset_options=True)


def test_a_loan_log_as_its_own_catalogue_gives_away_no_borrower(fit):
    loans = (
        "Patron ID,Patron name,ISBN,Title,Author\n"
        "p1,Ann,007,Emma,Austen\np2,Bob,007,Emma,Austen\np2,Bob,7,Dune,Herbert\np3,Cat,9,Kim,\n"
    )
    assert get_entries(fit(loans, loans))["7"] == {"title": "Dune", "Author": "Herbert"}


@pytest.mark.parametrize(
    "catalogue",
    [
        "Patron,Name,Email,ISBN,Book name\n1,Ann,,007,Emma\n2,Bob,b@x,007,Emma\n2,Bob,,7,Dune",
        "Card,Title,Surname,ISBN,Book title\n1,Dr,Ash,007,Emma\n2,Dr,Bay,7,Dune",
        "ISBN,Title,Last borrower,Phone\n007,Emma,Ann Ash,555\n7,Dune,Bob Bay,556",
        "ISBN,Title,Checked out to\n007,Emma,Ann Ash\n7,Dune,",
    ],
)
def test_nothing_about_a_reader_is_kept_from_a_catalogue(catalogue, fit):
    assert get_entries(fit(catalogue)) == {"007": {"title": "Emma"}, "7": {"title": "Dune"}}


def test_a_readers_name_is_not_taken_for_a_title(fit):
    saved = fit("Patron,Name,ISBN\nann,Ann,007\nbob,Bob,7\n")
    assert not saved.has_titles


def test_an_author_spelt_in_two_ways_is_kept(fit):
    saved = fit(
        "ISBN,Title,Author,Shelf\n007,Emma,J. Austen,A\n007,Emma,Jane Austen,B\n7,Dune,,C\n"
    )
    assert get_entries(saved)["007"] == {"title": "Emma", "Author": "J. Austen", "Shelf": "A; B"}


def test_an_assumed_encoding_is_shown_with_the_option_for_the_catalogue(fit, tmp_path):
    fit(None)
    path = tmp_path / "books.csv"
    path.write_text("ISBN,Title\n007,Война и мир\n7,Мёртвые души\n", "cp1251")
    arguments = {"data": tmp_path / "loans.csv", "out": tmp_path / "model", "items": path}
    assert "--read-items encoding=" in " ".join(recsweep.fit("popularity", **arguments).about.notes)
    assert get_entries(recsweep.load_model(tmp_path / "model"))["007"]["title"] == "Война и мир"
    saved = recsweep.fit("popularity", **arguments, reading_items={"encoding": "cp1251"})
    assert get_entries(saved)["007"]["title"] == "Война и мир"


def test_an_id_is_found_in_either_unicode_form(fit):
    typed = "Zoe\N{COMBINING DIAERESIS}"
    saved = fit(None, f"Patron,ISBN\n{typed},1\nann,2\n")
    assert not saved.feedback(typed, "2").new_user
    assert saved.history(typed) == ["1", "2"]


def test_a_refit_keeps_the_titles(fit):
    before = get_entries(fit("ISBN,Title,Author\n007,Emma,Austen\n7,Dune,\n9,Kim,Kipling\n"))
    saved = fit(None, LOANS + "cat,10,2020-02-01\nbob,9,2020-02-01\nann,7,2020-02-01\n")
    assert get_entries(saved) == before
    assert any("matched 3 of 4 items" in note for note in saved.about.notes)


def test_available_items_are_found_under_the_logs_column_name(fit):
    shelf = pd.DataFrame({"Record ID": ["007"], "ISBN": ["7"]})
    assert fit(None).recommend("cat", k=1, available=shelf, min_readers=1)["item"].tolist() == ["7"]


def test_a_public_data_set_brings_its_titles_where_it_can(tmp_path, monkeypatch):
    def cache_file(role, name, text):
        (tmp_path / name).write_text(text)
        return download.RemoteFile(
            role, f"md5:{hashlib.md5(text.encode()).hexdigest()}", f"/{name}"
        )

    files = (
        cache_file("log", "log.csv", LOANS),
        cache_file("catalogue", "titles.csv", "ISBN,Title\n007,Emma\n7,Dune\n"),
    )
    monkeypatch.setenv("RECSWEEP_CACHE", str(tmp_path))
    monkeypatch.setitem(download.DATA_SETS, "goodbooks", files)
    assert get_entries(recsweep.fit("popularity", "goodbooks", out=tmp_path / "a"))["7"]["title"]
    (tmp_path / "titles.csv").write_text("damaged")
    notes = recsweep.fit("popularity", "goodbooks", out=tmp_path / "b").about.notes
    assert any("no titles" in note for note in notes)


@pytest.mark.parametrize(
    ("log", "catalogue", "count"),
    [
        ("library-log/interactions_train.csv", "library-log/items.csv", "15,109"),
        ("ml-100k/u.data", "ml-100k/u.item", "1,682"),
        ("goodbooks/to_read_first101k.csv", "goodbooks/books.csv", "6,978"),
    ],
)
def test_real_catalogues_match_in_full(real_data, log, catalogue, count, tmp_path):
    saved = recsweep.fit("popularity", real_data / log, out=tmp_path, items=real_data / catalogue)
    assert any(f"matched {count} of {count} items" in note for note in saved.about.notes)
    assert saved.recommend(saved.users[0]).title.notna().all()


def test_ids_that_lost_their_zeros_match_where_only_one_pairing_is_possible(fit):
    loans = "Patron,ISBN\nann,0041\nbob,007\nbob,07\ncat,9\n"
    saved = fit("ISBN,Title\n41,Emma\n7,Dune\n9,Kim\n", loans)
    notes = " ".join(saved.about.notes)
    assert "matched 2 of 4 items" in notes
    assert "1 id matched but for leading zeros" in notes


def test_a_bad_row_can_be_skipped(fit):
    catalogue = "ISBN,Title\n007,Emma\n7,War, and Peace\n9,Kim\n"
    with pytest.raises(InputError, match=r"line 3.*--read-items bad_rows=drop"):
        fit(catalogue)
    saved = fit(catalogue, reading_items={"bad_rows": "drop"})
    assert get_entries(saved) == {"007": {"title": "Emma"}}
    assert "Left out 1 row with too many values (line 3)" in " ".join(saved.about.notes)
