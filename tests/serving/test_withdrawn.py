"""Items that the catalogue no longer has, and the columns of model directories saved earlier."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recsweep
from recsweep import InputError
from recsweep.serving.contents.items import Items

pytestmark = pytest.mark.filterwarnings("ignore:Too few items", "ignore:The model found too few")
RELEASED = Path(__file__).parents[1] / "released"
IDS = list("abcdef")
LOANS = pd.DataFrame(
    [(f"p{user}", item, "2024-01-01") for user in range(4) for item in IDS],
    columns=["user", "item", "date"],
)
BOOKS = pd.DataFrame({"item": IDS, "title": [f"Book {item}" for item in IDS]})
BOOKS["subjects"] = ["Sea", "Art"] * 3


@pytest.fixture
def fit(tmp_path):
    def fit_model(items, loans=LOANS, model="item-knn", append=False, **reading_items):
        options = {"append": True} if append else {}
        options |= {"items": items, "reading_items": reading_items}
        return recsweep.fit(model, loans, out=tmp_path / "model", **options)

    return fit_model


def list_items(saved, **options):
    return "".join(sorted(saved.recommend(history=["a"], **options)["item"]))


@pytest.mark.parametrize("model", ["popularity", "item-knn", "hybrid"])
@pytest.mark.parametrize("min_readers", [1, 3])
def test_an_item_without_a_row_is_not_listed_and_a_refit_remembers(fit, model, min_readers):
    for items in (BOOKS[:4], None):
        saved = fit(items, model=model)
        assert list_items(saved, min_readers=min_readers) == "bcd"
        assert list_items(saved, min_readers=min_readers, where="subjects!=Sea") == "bd"
        assert sorted(saved.history("p0")) == IDS
    assert set(saved.similar_all().similar_to) == set("abcd")
    with pytest.warns(UserWarning, match="1 available item that the catalogue no longer has"):
        assert list_items(saved, available=["b", "f"]) == "b"
    assert list_items(fit(BOOKS, model=model)) == "bcdef"


@pytest.mark.parametrize(
    ("column", "current", "withdrawn"),
    [("Status", "On loan", "Withdrawn"), ("withdrawn", "0", "1"), ("Date withdrawn", "", "2/1/24")],
)
def test_an_item_is_withdrawn_if_all_its_rows_say_so(fit, column, current, withdrawn):
    books = pd.concat([BOOKS, BOOKS[-1:]])
    books[column] = [current] * 4 + [withdrawn, withdrawn, current]
    assert list_items(fit(books)) == list_items(fit(None)) == "bcdf"


def test_the_fit_counts_the_withdrawn_items(fit):
    saved = fit(BOOKS[:4])
    assert "Lists leave out 2 items that the catalogue no longer has" in " ".join(saved.about.notes)


def test_a_list_of_copies_with_their_last_borrowers_is_no_loan_log(fit):
    copies = pd.concat([BOOKS[:4]] * 2).assign(**{"Last borrower": "Ann Ash"})
    assert list_items(fit(copies)) == "bcd"


def test_a_catalogue_of_few_of_the_items_needs_the_option_missing(fit):
    with pytest.raises(InputError, match=r"only 2 of the log's 6 items.*missing=list"):
        fit(BOOKS[:2])
    assert list_items(fit(BOOKS[:2], missing="withdrawn")) == "b"
    for saved in (fit(BOOKS[:2], missing="list"), fit(None)):
        assert list_items(saved) == "bcdef"
        assert list_items(saved, where="subjects!=Sea") == "b"
    with pytest.raises(InputError, match="give list or withdrawn"):
        fit(BOOKS, missing="drop")


def test_a_periods_loans_as_the_catalogue_withdraw_nothing_and_keep_the_titles(fit):
    loans = LOANS.merge(BOOKS)
    first, second = loans[loans["item"] < "f"], loans[loans["item"] == "f"]
    fit(first, first)
    second = second.assign(date="2024-02-01")
    listed = fit(second, second, append=True).recommend(history=["a"])
    assert sorted(listed.title) == BOOKS.title[1:].tolist()


def test_an_appended_extract_does_not_bring_withdrawn_items_back(fit):
    fit(BOOKS[:4])
    later = LOANS[LOANS["item"] == "e"].assign(date="2024-02-01")
    assert list_items(fit(BOOKS[4:5], later, append=True, missing="list")) == "bcde"
    assert list_items(fit(None)) == "bcde"


@pytest.mark.parametrize(("row_count", "expected"), [(4, "ef"), (2, "")])
def test_withdrawals_and_volumes_are_found_in_older_formats(row_count, expected):
    empty = [None] * (len(IDS) - row_count)
    columns = {
        "title": ["Sea Saga"] * row_count + empty,
        "Call number": [f"ROE v.{number}" for number in range(row_count)] + empty,
    }
    format_1 = {"items": json.dumps({"ids": IDS, "columns": columns}), "items/readers": np.ones(6)}
    format_2 = Items.from_columns(IDS, columns, np.ones(6)).to_parts()
    format_2 |= {"items/public": np.arange(6) < row_count, "items/works": np.zeros(6, int)}
    del format_2["items/has_row"], format_2["items/withdrawn"]
    for items in map(Items.from_parts, (format_1, format_2)):
        assert "".join(np.array(IDS)[items.withdrawn]) == expected
        assert items.has_row.sum() == row_count and not items.works.has_editions


@pytest.mark.parametrize("erase", [False, True])
def test_a_format_2_model_writes_no_unknown_column_and_then_deletes_it(erase, tmp_path):
    def count_files_with_names():
        return sum(b"Surnameb" in path.read_bytes() for path in files.rglob("*") if path.is_file())

    with tarfile.open(RELEASED / "format-2/models/item-knn.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    saved = recsweep.load_model(files := tmp_path / "model")
    with pytest.warns(UserWarning, match="'Total loans', 'Last borrowed by'"):
        assert saved.similar_all().columns[-2:].tolist() == ["author", "subjects"]
    with pytest.raises(InputError, match="keep=COLUMN"):
        saved.similar_all(columns=["Last borrowed by"])
    assert count_files_with_names() == 1
    if erase:
        saved.erase("P1")
    else:
        saved = recsweep.fit("item-knn", RELEASED / "loans.csv", out=files)
    assert count_files_with_names() == 0 and saved.has_titles
