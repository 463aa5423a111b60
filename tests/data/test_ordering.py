"""Order comes from time, or else from the rows, and never from the items' ids."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsweep import load_data
from recsweep.data.inference.ordering import sort_indices


def load_histories(source, **reading):
    frame = load_data(source, reading).to_frame()
    return frame.groupby("user")["item"].agg(list).to_dict()


def make_random_log(users=300, length=6):
    rng = np.random.default_rng(0)
    items = [rng.choice(200, length, replace=False) for _ in range(users)]
    return pd.DataFrame({"user": np.repeat(range(users), length), "item": np.concatenate(items)})


def measure_ascending(source):
    log = load_data(source).histories
    return np.mean(np.diff(log.items)[np.diff(log.rows) == 0] > 0)


def test_ties_keep_the_order_of_the_rows_and_repeats_their_first_date(saved):
    path = saved(
        "user,item,date,rating\n1,c,2024-01-09,1\n1,b,2024-01-02,2\n1,d,2024-01-02,3\n"
        "1,a,2024-01-02,4\n1,c,2024-01-01,5\n"
    )
    data = load_data(path)
    frame = data.to_frame()
    assert frame["item"].tolist() == ["c", "b", "d", "a"]
    assert (frame.time[0].day, frame.rating[0], data.reading["repeats"]) == (1, 5, 1)
    assert load_histories(path, time="none") == {"1": ["c", "b", "d", "a"]}


@given(st.lists(st.tuples(*[st.integers(0, top) for top in (3, 8, 4)]), min_size=1))
def test_agrees_with_a_plain_reading(rows):
    # These rise and fall, so that no sample is sorted by id.
    rows = [(9, item, 0) for item in (1, 3, 2, 5, 4, 7, 6)] + rows
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    frame["time"] += 1_700_000_000
    plain = frame.sort_values("time", kind="stable").drop_duplicates(["user", "item"]).astype(str)
    assert load_histories(frame) == plain.groupby("user")["item"].agg(list).to_dict()


@pytest.mark.parametrize("by", [["user", "item"], ["item"]])
@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize("ascending", [True, False])
def test_rows_sorted_by_item_id_are_shuffled_in_one_way(by, kind, ascending):
    log = make_random_log()
    export = log.astype(kind).sort_values(by, ascending=ascending)
    assert measure_ascending(export) == pytest.approx(0.5, abs=0.04)
    assert "shuffled" in load_data(export).notes[0]
    assert load_histories(export) == load_histories(log.sort_values("item"))


def test_one_dates_rows_are_shuffled_among_themselves():
    log = make_random_log()
    log["date"] = np.tile(["2024-01-01"] * 4 + ["2024-01-02"] * 2, 300)
    data = load_data(log.sort_values(["date", "item"]))
    found = data.histories.items.reshape(300, 6)
    assert np.mean(np.diff(found[:, :4]) > 0) == pytest.approx(0.5, abs=0.04)
    assert (
        np.sort(data.item_ids[found[:, 4:]].astype(int))
        == np.sort(log["item"].to_numpy().reshape(300, 6)[:, 4:])
    ).all()
    assert "rows of one date" in data.notes[0]


def test_a_few_rows_in_id_order_by_chance_keep_their_order(saved):
    data = load_data(saved("user,item,date\n1,a,2024-01-02\n1,b,2024-01-02\n1,c,2024-01-01\n"))
    assert (data.to_frame()["item"].tolist(), data.notes) == (["c", "a", "b"], ())


def test_a_users_shuffle_depends_on_no_other_row():
    log = make_random_log().sort_values("item")
    whole, part = load_histories(log), load_histories(log[log.user >= 100])
    assert part == {user: whole[user] for user in part}


def test_ids_that_track_first_appearance_leave_a_true_order_alone():
    log = load_data("demo").to_frame().sort_values("time")[["user", "item"]]
    log["item"] = pd.factorize(log["item"])[0].astype(str)
    assert load_histories(log) == log.groupby("user")["item"].agg(list).to_dict()


def test_the_order_of_a_timed_file_changes_nothing():
    data = load_data("demo")
    again = load_data(data.to_frame().sample(frac=1, random_state=0))
    assert again.digest == data.digest


@pytest.mark.parametrize("others", [[], ["B1.2", "B1.10", "C"]])
def test_ids_are_numbered_in_natural_order(others):
    ids = ["2", "07", "7", "10", "A2", "A10", "B1", *others]
    assert list(load_data(pd.DataFrame({"user": "1", "item": ids[::-1]})).item_ids) == ids


def test_positions_order_a_history_but_are_not_times(saved):
    data = load_data(saved("1::30::4::2\n1::10::5::3\n1::20::3::1\n2::10::1::2\n2::30::2::1\n"))
    assert data.to_frame()["item"].tolist() == ["20", "30", "10", "30", "10"]
    assert data.histories.times is None
    assert "positions" in data.notes[-1]


def test_a_counter_that_all_users_share_is_a_time():
    log = make_random_log()
    data = load_data(log.assign(time=np.random.default_rng(0).integers(365, size=len(log))))
    assert data.histories.times.max() == 364
    assert not data.dated


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 1, 2**40, 2**61, 2**62 + 1]))))
def test_stable_order_is_lexsort(pairs):
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T
    assert sort_indices(first, second).tolist() == np.lexsort([second, first]).tolist()
