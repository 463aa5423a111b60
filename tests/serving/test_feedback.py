"""Feedback and erasure, and how both pass through a refit."""

import numpy as np
import pandas as pd
import pytest
from custom_models import Constant

import recsweep
from recsweep import InputError
from recsweep.serving import saved as saving


def log(*rows):
    return pd.DataFrame([row.split() for row in rows], columns=["user", "item", "date"])


JANUARY = ["ann a 2020-01-05", "ann b 2020-01-06", "bob b 2020-01-07", "bob c 2020-01-08"]


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.parent.rglob("*") if path.is_file())


def test_feedback_scores_as_the_longer_history_does(saved):
    had = saved.history("reader-000")
    with pytest.warns(UserWarning, match="'typo'"):
        receipt = saved.feedback("reader-000", ["001", had[0], "typo", "005"])
    assert (receipt.added, receipt.already_had) == (["001", "005"], [had[0]])
    assert (receipt.unknown, receipt.new_user) == (["typo"], False)
    pd.testing.assert_frame_equal(
        saved.recommend("reader-000").drop(columns="user"),
        saved.recommend(history=[*had, "001", "005"]),
    )


def test_a_loaded_model_follows_another_ones_feedback(saved):
    other = recsweep.load_model(saved.folder)
    for number, item in enumerate(saved.items[: saving.MAX_PENDING_FEEDBACK + 3]):
        assert other.feedback("newcomer", item).new_user == (number == 0)
        assert saved.history("newcomer") == saved.items[: number + 1]


def test_feedback_waits_longer_in_a_larger_log(saved, board, monkeypatch):
    monkeypatch.setattr(saving, "MAX_PENDING_FEEDBACK", 2)
    monkeypatch.setattr(saving, "LOANS_PER_STEP", len(board.histories.items) // 3)
    waiting = []
    for item in saved.items[:7]:
        saved.feedback("newcomer", item)
        waiting.append(len(saving.Store(saved.folder).read_manifest().recent))
    assert waiting == [1, 2, 3, 4, 5, 0, 1]
    assert recsweep.load_model(saved.folder).history("newcomer") == saved.items[:7]


@pytest.mark.parametrize(("user", "liked"), [("new", ["typo"]), ("new", []), (" ", ["001"])])
def test_useless_feedback_is_refused_and_makes_no_user(saved, user, liked):
    with pytest.raises(InputError):
        saved.feedback(user, liked)
    assert len(saved.users) == 120


@pytest.mark.parametrize("get_pending_limit", [32, 2])
def test_a_refit_keeps_the_feedback_in_its_place_in_time(get_pending_limit, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "MAX_PENDING_FEEDBACK", get_pending_limit)
    monkeypatch.setattr(saving.time, "time", pd.Timestamp("2020-01-20").timestamp)
    saved = recsweep.fit("popularity", log(*JANUARY), out=tmp_path / "m")
    saved.feedback("ann", "c")
    saved.feedback("cat", ["c", "a"])
    saved.feedback("bob", "a")

    february = log(*JANUARY, "ann d 2020-02-03", "bob a 2020-02-04")
    for _ in range(2):
        recsweep.fit("popularity", february, out=saved.folder)
        histories = {user: "".join(saved.history(user)) for user in saved.users}
        assert histories == {"ann": "abcd", "bob": "bca", "cat": "ca"}
        assert saved.recommend(history="d", k=3, min_readers=1).score.tolist() == [3, 3, 2]

    recsweep.fit("popularity", log("dan e 2020-03-01"), out=saved.folder, replace=True)
    assert saved.history("cat") == ["c", "a"]


def test_what_arrives_during_a_refit_is_not_lost(board, saved, monkeypatch):
    def write_concurrently():
        saved.feedback("late", "001")
        saved.erase(["reader-001", "early"])
        saved.feedback("reader-001", "002")

    saved.feedback("early", "003")
    monkeypatch.setattr(Constant, "during_fit", write_concurrently)
    again = recsweep.fit("custom_models:Constant", board, out=saved.folder)
    assert (again.history("late"), again.history("reader-001")) == (["001"], ["002"])
    assert b"early" not in read_all_bytes(saved.folder)


@pytest.mark.parametrize("get_pending_limit", [32, 1])
def test_erasure_removes_the_bytes_and_holds_through_a_refit(
    get_pending_limit, saved, board, monkeypatch
):
    monkeypatch.setattr(saving, "MAX_PENDING_FEEDBACK", get_pending_limit)
    traces = [b"reader-007", board.histories[7].astype(np.int32).tobytes()]
    saved.feedback("reader-007", "000")
    assert all(trace in read_all_bytes(saved.folder) for trace in traces)
    others = saved.recommend_all(min_readers=1).query("user != 'reader-007'").reset_index(drop=True)

    saved.erase("reader-007")
    saved.erase("reader-007")
    assert not any(trace in read_all_bytes(saved.folder) for trace in traces)
    pd.testing.assert_frame_equal(saved.recommend_all(min_readers=1), others)

    recsweep.fit("ease", board, out=saved.folder, reset_options=True)
    assert not any(trace in read_all_bytes(saved.folder) for trace in traces)
    never_there = board.to_frame().query("user != 'reader-007'")
    expected = recsweep.fit("ease", never_there, out=saved.folder.with_name("other"))
    pd.testing.assert_frame_equal(saved.recommend_all(), expected.recommend_all(), atol=1e-6)


def test_an_item_that_only_the_erased_user_had_goes_at_the_refit(tmp_path):
    saved = recsweep.fit("popularity", log(*JANUARY), out=tmp_path / "m")
    saved.erase("ann")
    assert recsweep.fit("popularity", log(*JANUARY), out=saved.folder).items == ["b", "c"]
    saved.erase("bob")
    assert saved.recommend_all().empty
    with pytest.raises(InputError, match="every user was erased"):
        recsweep.fit("popularity", log(*JANUARY), out=saved.folder)


def test_a_mistyped_id_erases_nobody(saved):
    with pytest.raises(InputError, match="knows no user 'reader-7'"):
        saved.erase(["reader-001", "reader-7"])
    assert len(saved.users) == 120
