"""Models that the released code saved open whole, and give the lists that they gave."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import recsweep

HERE = Path(__file__).parent
NAMES = sorted(
    f"{path.parts[-3].removeprefix('format-')}/{path.name.removesuffix('.tar.xz')}"
    for path in HERE.glob("format-*/models/*")
)
FORMAT_1, FORMAT_2 = ([name for name in NAMES if name[0] == version] for version in "12")
HISTORY = ["B3", "B7", "B11"]

pytestmark = pytest.mark.filterwarnings("ignore:The model directory holds the columns")


def assert_same_lists(table, expected):
    found, expected = json.loads(table.to_json(orient="records")), pd.DataFrame(expected)
    found = pd.DataFrame(found).astype({"score": float})
    # The release credited the model with items that scored 0, and that popularity had ordered.
    filler = expected.score == 0
    expected.loc[filler, ["score", "source"]] = None, "popular"
    expected.loc[filler, "reason"] = found.reason[filler]
    pd.testing.assert_frame_equal(found, expected.astype({"score": float}), rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Too few items")
@pytest.mark.parametrize("name", FORMAT_2)
def test_it_gives_the_second_releases_lists(unpack, name):
    directory = unpack("models", name)
    expected = json.loads((directory / "expected.json").read_text())
    saved = recsweep.load_model(directory / "model")
    assert {user: saved.history(user) for user in saved.users} == expected["histories"]
    options = {"k": 5, "scores": True}
    # Each list of `gridworld-online` takes seconds, since it relearns for every subset of turns.
    users = saved.users[:1] if name == "2/gridworld-online" else saved.users
    expected["all"] = [row for row in expected["all"] if row["user"] in users]
    tables = {"all": saved.recommend(users, **options)}
    tables["history"] = saved.recommend(history=HISTORY, **options)
    for key, table in tables.items():
        assert "Surname" not in table.to_csv()
        released = pd.DataFrame(expected[key]).drop(columns="reason").astype({"score": float})
        actual = pd.DataFrame(json.loads(table[released.columns].to_json(orient="records")))
        actual = actual.astype({"score": float})
        if name == "2/hybrid-used":  # after an erasure, its embedding now has a new seed
            keys = list(released.columns.intersection(["user", "item"]))
            assert len(actual.merge(released, on=keys)) >= 0.8 * len(released)
        else:
            pd.testing.assert_frame_equal(actual, released, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", FORMAT_1)
def test_it_gives_the_released_lists(unpack, name):
    directory = unpack("models", name)
    expected = json.loads((directory / "expected.json").read_text())
    saved = recsweep.load_model(directory / "model")
    assert {user: saved.history(user) for user in saved.users} == expected["histories"]
    asked = {"k": 5, "explain": True, "min_readers": 1}
    assert_same_lists(saved.recommend_all(**asked), expected["all"])
    assert_same_lists(saved.recommend(history=HISTORY, **asked), expected["history"])


@pytest.mark.parametrize("name", NAMES)
def test_it_takes_feedback_and_an_erasure(unpack, name):
    directory = unpack("models", name) / "model"
    saved = recsweep.load_model(directory)
    liked = saved.recommend("P3", k=2)["item"].tolist()
    saved.feedback("P3", liked)
    saved.erase("P4")
    saved.feedback("latecomer", HISTORY)

    again = recsweep.load_model(directory)
    assert again.history("P3")[-2:] == liked
    assert again.history("latecomer") == HISTORY
    assert "P4" not in again.users
    users = ["latecomer"] if name == "2/gridworld-online" else saved.users
    assert again.users == saved.users
    pd.testing.assert_frame_equal(again.recommend(users, k=5), saved.recommend(users, k=5))


@pytest.mark.parametrize("name", ["1/item-knn-used", "2/item-knn-used"])
def test_a_refit_keeps_the_released_feedback_erasure_and_titles(unpack, name):
    directory = unpack("models", name) / "model"
    saved = recsweep.fit("popularity", HERE / "loans.csv", out=directory)
    assert "P1" not in saved.users
    assert saved.history("first-newcomer") == ["B1", "B2", "B3"]
    assert saved.history("second-newcomer") == ["B4", "B9"]
    assert saved.has_titles


@pytest.mark.filterwarnings("ignore:Too few items")
@pytest.mark.parametrize("name", FORMAT_1)
def test_by_default_its_lists_rest_on_three_other_readers(unpack, name):
    saved = recsweep.load_model(unpack("models", name) / "model")
    loans = pd.read_csv(HERE / "loans.csv").query("user in @saved.users")
    readers = loans.groupby("item").user.agg(set)
    lists = saved.recommend_all(explain=True)
    assert set(lists.user) == set(saved.users) and (lists.source == "model").mean() > 0.2
    for row in lists.itertuples():
        supported = {
            had
            for had in saved.history(row.user)
            if len(readers.get(had, set()) & readers[row.item]) >= 3
        }
        because = re.match(r"Because of (.*?)\.", row.reason)
        assert len(readers[row.item]) >= 3
        assert supported or row.source == "popular" or name[2:] in ("popularity", "global-average")
        assert not because or set(re.findall(r"B\d+", because[1])) <= supported
        assert all(int(count) >= 3 for count in re.findall(r"(\d+) reader", row.reason))

    rare, popular = readers.map(len).sort_values().index[[0, -1]]
    probed, plain = (saved.recommend(history=h, explain=True) for h in ([popular, rare], popular))
    pd.testing.assert_frame_equal(probed, plain)
