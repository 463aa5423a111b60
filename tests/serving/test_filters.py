"""`--where`, `--exclude`, withholding items from reasons, `--columns` and `similar`."""

import json
from importlib.metadata import version

import pandas as pd
import pytest

import recsweep
from recsweep import InputError
from recsweep.cli.app import main

pytestmark = pytest.mark.filterwarnings("ignore:Too few items", "ignore:The model found too few")
SUBJECTS = ["Français (langue)--[Dictionnaires]; Art", "Art déco|Poetry.", "Poetry; Art", ""]


@pytest.fixture(scope="module")
def saved(board, tmp_path_factory):
    numbers = list(map(int, board.item_ids))
    books = {
        "item": board.item_ids,
        "title": [f"Book {min(n, 54)}" for n in numbers],  # 054 and 055 are one work.
        "Language": [["fr", "de", "EN", "fr, de", "it"][n % 5] for n in numbers],
        "Subjects": [SUBJECTS[n // 4 % 4] for n in numbers],
        "Author": ["Camus, Albert, 1913-1960" if n < 8 else "Sand, George" for n in numbers],
        "Age": [["12+", "12", "120"][n % 3] for n in numbers],
        "Year": [f"{2000 + n % 2}.0" for n in numbers],
    }
    out = tmp_path_factory.mktemp("filters") / "model"
    return recsweep.fit("ease", board, out=out, items=pd.DataFrame(books))


@pytest.fixture
def run(saved, capsys):
    def run_command(command, *options, code=0):
        with pytest.raises(SystemExit) as ending:
            main([command, str(saved.folder), *map(str, options)])
        printed = capsys.readouterr()
        assert ending.value.code == code, printed.err
        return printed.err if code else printed.out

    return run_command


@pytest.mark.parametrize(
    ("where", "meets"),
    [
        ("Language=fr", lambda n: n % 5 in (0, 3)),
        ("language = en", lambda n: n % 5 == 2),
        ("Language=fr,de", lambda n: n % 5 in (0, 1, 3)),
        (["Language=fr", "Language=de"], lambda n: n % 5 == 3),
        ({"Language": ["it", "en"], "Year": 2001}, lambda n: n % 5 in (2, 4) and n % 2),
        ("Subjects=art", lambda n: n // 4 % 2 == 0),
        ("Subjects=Poetry", lambda n: n // 4 % 4 in (1, 2)),
        ("Subjects!=dictionnaires", lambda n: n // 4 % 4 > 0),
        ("Subjects~DECO", lambda n: n // 4 % 4 == 1),
        ("Subjects!~art", lambda n: n // 4 % 4 == 3),
        ("Author=Camus, Albert", lambda n: n < 8),
        ("Age=12", lambda n: n % 3 == 1),
        ("Age=12+", lambda n: n % 3 == 0),
    ],
)
@pytest.mark.parametrize("least", [1, 3])
def test_a_filtered_list_is_the_best_of_the_items_that_meet_it(saved, where, meets, least):
    asked = {"history": ["001"], "min_readers": least, "all_editions": True}
    expected = [item for item in saved.recommend(k=60, **asked)["item"] if meets(int(item))]
    for k in (3, 60):
        assert saved.recommend(k=k, where=where, **asked)["item"].tolist() == expected[:k]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Langage=fr", "no column 'Langage'. Did you mean 'Language'"),
        ("Subjects=Poetrie", "No item has 'Poetrie' in the column 'Subjects'. Did you mean"),
        ("Language!=es", "No item has 'es'.*commonest values are 'fr'"),
        ("Language=fr,es", "No item has 'es'"),
        ("Language=", "No item has ''"),
        ("Subjects~.*", "No item contains"),
        ({"Language": []}, "No item meets"),
        (["Language=it", "Language=en"], "write COLUMN=A,B"),
        ("French", "Write COLUMN=VALUE"),
    ],
)
def test_a_bad_condition_names_its_cause(saved, where, message):
    with pytest.raises(InputError, match=message):
        saved.recommend("reader-000", where=where)


def test_excluded_items_and_their_editions_are_neither_listed_nor_named(saved, run, tmp_path):
    path = tmp_path / "reference.csv"
    path.write_text("item\n054\n3\n7\n")  # A spreadsheet has dropped some zeros.
    asked = ["--history", "003,011", "--explain", "--json"]
    plain, held = (
        pd.DataFrame(json.loads(run("recommend", *asked, *more))["items"])
        for more in (["-k", 60, "--all-editions"], ["--exclude", path, "-k", 20])
    )
    assert (
        held["item"].tolist() == [i for i in plain["item"] if i not in ("054", "055", "007")][:20]
    )
    assert plain.reason.str.contains("Book 3”").any()
    assert not held.reason.str.contains("Book 3”").any()
    assert "would replace" in run("recommend", *asked, "--exclude", path, "--out", path, code=2)
    with pytest.warns(UserWarning, match="doesn't know 1 excluded item: 'x'"):
        saved.recommend("reader-000", exclude=["x", "001"])
    with pytest.raises(InputError, match="knows none of the 1 excluded item"):
        saved.recommend("reader-000", exclude=["x"])
    assert len(saved.recommend("reader-000", exclude=[])) == 10
    (other := tmp_path / "other.csv").write_text("item\n9\n")
    listed = saved.recommend(history=["001"], k=60, exclude=[path, other])["item"]
    assert {"007", "009"}.isdisjoint(listed) and "005" in set(listed)


@pytest.mark.parametrize("options", [{"reasons_exclude": ["003"]}, {"reasons_where": "Age!=12+"}])
def test_withholding_items_from_reasons_changes_nothing_else(saved, options):
    plain, held = (
        saved.recommend(history=["003", "011"], explain=True, **o) for o in ({}, options)
    )
    pd.testing.assert_frame_equal(plain.drop(columns="reason"), held.drop(columns="reason"))
    assert plain.reason.str.contains("Book 3”").any()
    assert set(held.reason) == {"Because of “Book 11”."}
    alone = saved.recommend(history=["003"], explain=True, **options)
    assert alone.reason.str.startswith("No item of the history is named").all()


def test_the_terminal_shows_the_columns_that_are_asked_for(run):
    asked = ["--history", "001", "--where", "Language=it", "-k", 2]
    assert "Language" not in run("recommend", *asked)
    assert run("recommend", *asked, "--columns", "language,Age").count("  Language: it\n") == 2


def test_similar_items_are_the_list_for_a_history_of_one(saved, run):
    options = ["--json", "--where", "Year=2001"]
    similar, recommended = (
        [row["item"] for row in json.loads(run(*command, "005", *options))["items"]]
        for command in (["similar", "--item"], ["recommend", "--history"])
    )
    assert similar and similar == recommended
    everything = saved.similar_all(k=4).set_index("similar_to")
    assert everything.index.unique().tolist() == sorted(saved.items)
    for item in ("000", "054"):
        own = everything.loc[item].reset_index(drop=True)
        pd.testing.assert_frame_equal(own, saved.similar(item, k=4))
    assert "Similar to 001\n" in run("similar", "--all")
    assert "knows no item 'x'" in run("similar", "--item", "x", code=2)
    assert "either --item" in run("similar", code=2)


def test_a_website_can_read_the_similar_items_unless_the_threshold_is_low(saved, run, tmp_path):
    (usual := tmp_path / "usual").touch()
    printed = run("similar", "--all", "--json", "--out", tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == json.loads(printed)
    assert (tmp_path / "a.json").stat().st_mode == usual.stat().st_mode
    run("similar", "--all", "--min-readers", 1, "--out", tmp_path / "b.csv")
    assert (tmp_path / "b.csv").stat().st_mode & 0o077 == 0
    assert "file of the model" in run(
        "similar", "--all", "--out", saved.folder / "model.json", code=2
    )


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"recsweep {version('recsweep')}\n"
