from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from synthetic_logs import DAY, make_dated_log, make_log, make_random_rows, seeds, to_lists

from recsweep import InputError
from recsweep.core.histories import UNSEEN_USER
from recsweep.evaluation.ranking.splits import filter_log, split_log
from recsweep.evaluation.registry import make_fold, make_protocol

COLD, TIME, SAMPLED = (
    make_protocol(split="cold-start"),
    make_protocol(split="time"),
    make_protocol(ranking="sampled"),
)


def get_contents(fold):
    parts = [(to_lists(part), part.n_items) for part in (fold.train, fold.inputs, fold.targets)]
    return parts, fold.users.tolist(), np.asarray(fold.negatives).tolist(), fold.notes


def test_leave_one_out_holds_out_the_last_item_and_validates_on_the_one_before():
    data = make_log([[0, 1, 2, 3], [1, 2, 3], [3, 2, 1, 0, 4]])
    test, validation = (make_fold(data, make_protocol(), part) for part in ("test", "validation"))
    assert test.users.tolist() == validation.users.tolist() == [0, 2]
    assert to_lists(test.train) == to_lists(test.inputs) == [[0, 1, 2], [3, 2, 1, 0]]
    assert to_lists(test.targets) == [[3], [4]]
    assert (test.train.n_items, test.targets.n_items) == (4, 5)
    assert to_lists(validation.train) == [[0, 1], [3, 2, 1]]
    assert to_lists(validation.targets) == [[2], [0]]
    assert "50% of the targets are items that training never saw" in test.notes[0]


def test_ratings_are_dropped_before_users_are_counted():
    data = make_log([[0, 1, 2, 3], [0, 1, 2, 3, 4]], ratings=[[5, 5, 5, 1], [4, 4, 4, 4, 3]])
    fold = make_fold(data, make_protocol(min_rating=4), "test")
    assert (fold.users.tolist(), to_lists(fold.targets)) == ([1], [[3]])


@pytest.mark.parametrize("protocol", [SAMPLED, COLD, TIME], ids=lambda p: p.split)
@given(seed=seeds)
def test_test_rows_reach_neither_training_nor_validation(protocol, seed):
    data = make_dated_log(seed=seed)
    data = replace(data, histories=filter_log(data.histories, protocol))
    log = data.histories
    held_out = ~split_log(log, protocol, "test", seed if protocol.varies_with_seed else 0).train
    items = np.where(held_out, log.items + log.n_items, log.items)
    changed = replace(data, histories=replace(log, items=items, n_items=2 * log.n_items))

    before, after = (make_fold(each, protocol, "test", seed) for each in (data, changed))
    assert (to_lists(after.train), after.train.n_items) == (
        to_lists(before.train),
        before.train.n_items,
    )
    assert to_lists(after.targets) != to_lists(before.targets)
    before, after = (make_fold(each, protocol, "validation", seed) for each in (data, changed))
    assert get_contents(after) == get_contents(before)


@pytest.mark.parametrize("protocol", [make_protocol(), COLD, TIME], ids=lambda p: p.split)
@pytest.mark.parametrize("part", ["validation", "test"])
@given(seed=seeds)
def test_a_fold_is_a_faithful_part_of_the_log(protocol, part, seed):
    data = make_dated_log(seed=seed)
    # Each entry's rating is its item's first number, which survives the renumbering.
    data = replace(data, histories=replace(data.histories, ratings=data.histories.items + 10.0))
    fold = make_fold(data, protocol, part, seed)
    parts = (fold.train, fold.inputs, fold.targets)
    pairs = {pair for p in parts for pair in zip(p.items, p.ratings - 10, strict=True)}
    original = dict(pairs)
    assert len(pairs) == len(original) == len(set(original.values()))
    assert fold.train.item_counts().min() > 0 and fold.train.lengths.min() > 0
    for row, user in enumerate(fold.users):
        inputs, targets = ([original[item] for item in p[row]] for p in parts[1:])
        whole = data.histories[user].tolist()
        assert inputs and targets and not set(inputs) & set(targets)
        if protocol.split == "cold-start":
            assert sorted(inputs + targets) == sorted(whole)
        else:
            assert inputs + targets == whole[: len(inputs + targets)]
            assert to_lists(fold.train)[fold.inputs.users[row]] == fold.inputs[row].tolist()


@given(seed=seeds)
def test_negatives_are_distinct_items_that_the_user_never_had(seed):
    fold = make_fold(make_log(make_random_rows(30, 110, (4, 20), seed), 110), SAMPLED, "test")
    for row, negatives in enumerate(fold.negatives):
        free = set(range(fold.inputs.n_items)) - {*fold.inputs[row], *fold.targets[row]}
        drawn = negatives[negatives >= 0].tolist()
        assert len(set(drawn)) == len(drawn) == min(99, len(free))
        assert set(drawn) <= free


def test_negatives_are_uniform():
    fold = make_fold(make_log(make_random_rows(3000, 300, (4, 5)), 300), SAMPLED, "test")
    counts = np.bincount(fold.negatives.ravel(), minlength=300)
    assert np.abs(counts - 990).max() < 4.5 * np.sqrt(3000 * 0.33 * 0.67)


def test_only_cold_start_draws_a_new_split_for_each_seed():
    data = make_dated_log()
    for protocol in (SAMPLED, TIME, COLD):
        first, again, other = (
            get_contents(make_fold(data, protocol, "test", s)) for s in (1, 1, 2)
        )
        assert first == again
        assert (first != other) == (protocol is COLD)


def test_cold_start_hides_a_fifth_of_the_users_who_show_a_tenth_of_their_good_ratings():
    rows = make_random_rows(100, 80, (40, 41))
    data = make_log(rows, 80, ratings=[[2, 3, 4, 5] * 10] * 100)
    test, validation = (make_fold(data, COLD, part) for part in ("test", "validation"))
    assert (len(test.train), len(test.users)) == (80, 20)
    assert (len(validation.train), len(validation.users)) == (64, 16)
    assert not set(test.users) & set(validation.users)
    assert (set(test.inputs.lengths), set(test.targets.lengths)) == ({3}, {27})
    assert set(test.inputs.users) == {UNSEEN_USER}


def test_validation_users_are_a_fixed_sample_and_test_users_are_all():
    data, few = make_dated_log(), make_protocol(validation_users=7)
    first, second = (make_fold(data, few, "validation", seed) for seed in (0, 1))
    assert len(first.users) == 7 and get_contents(first) == get_contents(second)
    assert to_lists(first.train) == to_lists(make_fold(data, make_protocol(), "validation").train)
    assert get_contents(make_fold(data, few, "test")) == get_contents(
        make_fold(data, make_protocol(), "test")
    )


@given(seed=seeds)
def test_the_time_split_trains_on_nothing_from_the_cut_off_or_later(seed):
    data = make_dated_log(seed=seed)
    test, validation = (make_fold(data, TIME, part) for part in ("test", "validation"))
    assert validation.train.times.max() < validation.targets.times.min()
    assert validation.targets.times.max() <= test.train.times.max() < test.targets.times.min()
    times = data.histories.times
    assert len(test.train.items) == (times <= test.train.times.max()).sum()
    nearest = min(abs((times < moment).mean() - 0.8) for moment in np.unique(times))
    assert abs(len(test.train.items) / len(times) - 0.8) == pytest.approx(nearest)


def test_the_time_split_scores_short_histories_and_counts_newcomers():
    data = make_log([[0, 1], [0, 1, 2, 3], [2], [3]], days=[[1, 9], [1, 2, 9, 10], [9], [8]])
    fold = make_fold(data, make_protocol(split="time", cutoff="1970-01-10"), "test")
    assert fold.users.tolist() == [0, 1]
    assert (fold.inputs.lengths.tolist(), fold.targets.lengths.tolist()) == ([1, 2], [1, 2])
    assert fold.train.times.max() == 8 * DAY
    notes = " ".join(fold.notes)
    assert "from 1970-01-10 to 1970-01-11" in notes and "1 with 1, 1 with 2-3" in notes
    assert "nothing before the test period (1) are not scored" in notes


def test_a_counter_orders_a_time_split_but_is_no_date():
    data = replace(make_dated_log(), dated=False)
    assert "1970" not in " ".join(make_fold(data, TIME, "test").notes)
    with pytest.raises(InputError, match="times are plain numbers"):
        make_fold(data, make_protocol(split="time", cutoff="1970-01-10"), "test")


@pytest.mark.parametrize(
    ("data", "protocol", "message"),
    [
        (make_log([[0, 1, 2]]), make_protocol(), "4 or more items"),
        (make_log([[0, 1], [1, 2]]), COLD, "a fifth of the users"),
        (make_log([[0, 1]] * 9, ratings=[[1, 1]] * 9), COLD, "ratings of 3 and up .min_rating"),
        (make_log([[0, 1, 2, 3]]), TIME, "only their order"),
        (make_log([[0, 1, 2, 3]], days=[[5] * 4]), TIME, "more distinct times"),
        (make_log([[0], [1]], days=[[1], [2]]), TIME, "both sides"),
        (
            make_dated_log(),
            make_protocol(split="time", cutoff="2020-01-01"),
            "1970-01-01 to 1970-01-30",
        ),
        (
            make_dated_log(),
            make_protocol(split="time", cutoff="1960-01-01"),
            "1970-01-01 to 1970-01-30",
        ),
    ],
)
@pytest.mark.parametrize("part", ["validation", "test"])
def test_data_that_cannot_be_split_is_refused(data, protocol, message, part):
    with pytest.raises(InputError, match=f"^made: .*{message}"):
        make_fold(data, protocol, part)


def test_no_seeds_search_sees_a_cold_start_test_user_whatever_their_ratings():
    rows = make_random_rows(100, 80, (12, 13))
    data = make_log(rows, 80, ratings=[[4] * 12] * 100)
    tested = make_fold(data, COLD, "test", 0).users
    ratings = [[1 if user in tested[:5] else 4] * 12 for user in range(100)]
    changed = make_log(rows, 80, ratings=ratings)
    for seed in range(1, 6):
        assert make_fold(data, COLD, "test", seed).users.tolist() == tested.tolist()
        search = make_fold(data, COLD, "validation", seed)
        assert not set(search.users) & set(tested)
        assert get_contents(search) == get_contents(make_fold(changed, COLD, "validation", seed))
