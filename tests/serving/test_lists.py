import numpy as np
import pandas as pd
import pytest
from custom_models import Constant, Table
from hypothesis import given
from hypothesis import strategies as st

import recsweep
from recsweep import Histories, InputError
from recsweep.core.histories import NO_ITEM
from recsweep.core.recommender import Reason
from recsweep.serving.contents.items import Items
from recsweep.serving.explanations.messages import ReasonFormatter
from recsweep.serving.explanations.reasons import find_reasons
from recsweep.serving.ranking.top_k import ItemPool, select_top_k

CONSTANT = "custom_models:Constant"


def log(**histories):
    rows = [(user, item) for user, items in histories.items() for item in items.split()]
    return pd.DataFrame(rows, columns=["user", "item"]).assign(time=range(len(rows)))


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_top_items_equal_a_plain_sort(seed, k):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 3, (12, 12))
    rows = [rng.permutation(12)[: rng.integers(1, 13)].tolist() for _ in range(4)]
    offered = rng.permutation(12)[: rng.integers(k, 13)]
    had = Histories.from_lists(rows, 12)
    top = select_top_k(Table(table), had, had, ItemPool.from_items(offered, 12), k)
    for row, found in zip(rows, top.items.tolist(), strict=True):
        scores = table[row].sum(0)
        plain = sorted((item for item in offered if item not in row), key=lambda i: -scores[i])
        assert found == (plain + [NO_ITEM] * k)[:k]


def test_ties_go_by_popularity_and_then_never_by_id(tmp_path):
    rare = {f"u{number}": f"{number:03}" for number in range(200)}
    data = log(**rare, u200="150 020", u201="150", u202="own")
    saved = recsweep.fit(CONSTANT, data, out=tmp_path / "m", min_readers=1)
    items = saved.recommend("u202", k=200)["item"]
    assert items[:2].tolist() == ["150", "020"]
    assert abs(np.corrcoef(items[2:].map(int), np.arange(198))[0, 1]) < 0.2


def test_ids_stay_text_and_short_histories_get_lists(tmp_path):
    data = log(**{"007": "7 007 NA", "7": "7", "NA": "9780141439518 7 NA"})
    saved = recsweep.fit(
        "popularity", data, out=tmp_path / "m", min_readers=1, reading={"keep": "NA"}
    )
    assert saved.recommend(7, k=1)["item"].tolist() == ["NA"]
    assert saved.recommend("007", k=1)["item"].tolist() == ["9780141439518"]
    assert saved.recommend_all(k=1).user.tolist() == saved.users


def test_unknown_items_are_named_and_skipped(saved):
    with pytest.warns(UserWarning, match="Skipped 2 items unknown to the model: 'x', '1'"):
        listed = saved.recommend(history=["001", "x", "005", 1, "001"])
    pd.testing.assert_frame_equal(listed, saved.recommend(history=["001", "005"]))
    assert set(listed.source) == {"model"}


def test_a_history_with_no_known_item_gets_popular_items_labelled_so(saved, board):
    with pytest.warns(UserWarning, match="no known item"):
        listed = saved.recommend(history=[], k=3, scores=True)
    most = np.sort(board.histories.item_counts())[::-1][:3]
    assert listed.reason.tolist() == [f"By popularity: {count} readers had it." for count in most]
    assert set(listed.source) == {"popular"} and listed.score.isna().all()


def test_popular_items_fill_what_the_model_leaves_empty(tmp_path):
    data = log(a="x y", b="y z", me="z")
    saved = recsweep.fit(CONSTANT, data, out=tmp_path / "m", settings={"value": "-inf"})
    listed = saved.recommend("me", k=2, explain=True, min_readers=1)
    assert listed[["item", "source"]].to_numpy().tolist() == [["y", "popular"], ["x", "popular"]]


def test_items_that_score_zero_are_labelled_popular(tmp_path):
    data = log(a="x y", b="z w", c="z", me="x")
    saved = recsweep.fit("item-knn", data, out=tmp_path / "m", min_readers=1)
    listed = saved.recommend("me", k=3)
    assert listed["item"].tolist() == ["y", "z", "w"]
    assert listed.source.tolist() == ["model", "popular", "popular"]
    assert listed.score.isna().tolist() == [False, True, True]


def test_a_model_that_scores_nan_replaces_nothing(saved, board):
    with pytest.raises(InputError, match="NaN"):
        recsweep.fit(CONSTANT, board, out=saved.folder, settings={"value": "nan"})
    assert saved.about.model == "ease"


def test_a_fit_that_diverges_replaces_nothing(saved, board, monkeypatch):
    def raise_divergence():
        raise FloatingPointError("Lower learning_rate.")

    monkeypatch.setattr(Constant, "during_fit", raise_divergence)
    with pytest.raises(InputError, match=r"nothing was saved\. Lower learning_rate"):
        recsweep.fit(CONSTANT, board, out=saved.folder)
    assert saved.about.model == "ease"


def test_lists_are_held_to_available_items(saved, tmp_path):
    whole = saved.recommend(history=["001"], k=55)
    expected = whole["item"][whole["item"].isin(["005", "006", "009"])].tolist()
    (tmp_path / "shelf.csv").write_text("Title,Item\nA,006\nB,001\nC,005\nD,009\nE,new\n")
    for available in (tmp_path / "shelf.csv", {"006", "001", "005", "009", "new"}):
        with pytest.warns(UserWarning) as notices:
            listed = saved.recommend(history=["001"], available=available)
        assert listed["item"].tolist() == expected
        assert "'new'" in str(notices[0].message) and "Too few" in str(notices[1].message)


def test_a_user_who_has_everything_gets_an_empty_list(saved):
    with pytest.warns(UserWarning, match="Too few items"):
        assert saved.recommend(history=saved.items, explain=True).empty


def test_low_ratings_are_left_out_of_lists_but_teach_nothing(tmp_path):
    data = log(a="x y", b="x y z", c="z w", d="x").assign(rating=[5, 5, 5, 5, 5, 5, 5, 1])
    saved = recsweep.fit("ease", data, out=tmp_path / "m", min_rating=3, min_readers=1)
    listed = saved.recommend("d", k=3)
    assert set(listed["item"]) == {"y", "z", "w"} and set(listed.source) == {"popular"}
    saved.feedback("d", "w")
    assert saved.recommend("d", k=1)[["item", "source"]].to_numpy().tolist() == [["z", "model"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a user or a history"),
        ({"user": "reader-000", "history": ["001"]}, "either a user or a history"),
        ({"user": "nobody"}, "knows no user 'nobody'"),
        ({"user": ""}, "knows no user ''"),
        ({"history": [1.0]}, "text or a whole number"),
        ({"history": ["001"], "min_readers": 0}, "min_readers must be"),
        ({"history": ["001"], "min_readers": 2.5}, "min_readers must be"),
        ({"history": ["001"], "k": 0}, "1 or more"),
        ({"history": ["001"], "available": ["x"]}, "knows none of"),
        ({"history": ["001"], "columns": ["Author"]}, "no column 'Author'"),
    ],
)
def test_bad_requests_name_their_cause(saved, arguments, message):
    with pytest.raises(InputError, match=message):
        saved.recommend(**arguments)


@pytest.mark.parametrize("length", [1, 8, 300])
def test_reasons_are_the_items_that_add_most(length):
    rng = np.random.default_rng(length)
    table = rng.normal(size=(400, 400)) if length > 1 else rng.random((400, 400))
    rows = [rng.permutation(390)[:size].tolist() for size in (length, 0, 5, length)]
    items = np.array([[390, 391], [-1, -1], [392, -1], [393, 390]])
    found = find_reasons(Table(table), Histories.from_lists(rows, 400), items)
    assert list(map(len, found)) == [2, 0, 1, 2]
    for row, own, reasons in zip(rows, items, found, strict=True):
        for item, reason in zip(own, reasons, strict=False):
            adds = table[:, item]
            strong = [had for had in row if adds[had] > max(0, 0.1 * adds[row].max())]
            assert reason.because == sorted(strong, key=lambda had: -adds[had])[:3]


def test_reasons_in_words():
    titles = {"title": ["Emma /", None, "Dune", "Ulysses", "Beloved", "Kim"]}
    words = ReasonFormatter(Items.from_columns(list("abcdef"), titles, np.arange(6)), np.arange(6))
    assert words.format_reason(5, Reason(because=[0, 1], set_aside=[2])) == (
        "Because of “Emma” and item b. Set aside: “Dune”."
    )
    without_counts = ReasonFormatter(Items.from_columns(list("abcdef"), titles, np.arange(6)), None)
    assert without_counts.format_reason(2, Reason(group=[0, 2], readers=12)) == (
        "In a group of 2 items shared by readers, with “Emma”."
    )
    assert without_counts.format_reason(2, Reason()) == "No one item of the history stands out."
    assert words.format_reason(2, Reason(group=[0, 1, 2, 3, 4, 5], readers=12)) == (
        "In a group of 6 items shared by 12 readers, with “Emma”, item b, “Ulysses” and 2 more."
    )
