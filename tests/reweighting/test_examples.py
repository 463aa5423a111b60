"""Holding targets out of a base model's data, and the examples that are made of them."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_logs import make_dated_log, make_log, to_lists

from recsweep import FitContext
from recsweep.algos.common.cross_fitting import Subset
from recsweep.algos.common.episodes import plan_episodes
from recsweep.algos.registry import build_model
from recsweep.algos.reweighting.examples import make_task
from recsweep.core.histories import UNSEEN_USER


def make_sparse_log(seed):
    """Many items have one user, and each entry's rating is its index."""
    log = make_dated_log(80, 500, (1, 25), seed).histories
    used, items = np.unique(log.items, return_inverse=True)
    marks = np.arange(len(items), dtype=np.float32)
    return replace(log, items=items.astype(np.int32), n_items=len(used), ratings=marks)


def build_task(log, split, seed=0, **settings):
    return make_task(build_model("chrl-plus", settings).config, log, FitContext(seed, split=split))


def sample_batch(examples):
    return examples.make_batch(np.random.default_rng(0))


def test_a_subset_drops_the_users_and_items_that_it_lacks():
    log = make_log([[0, 3], [1], [3, 2, 4]]).histories
    subset = Subset(log, np.array([1, 1, 0, 1, 0, 1], bool), "some")
    assert (to_lists(subset.train), subset.train.n_items) == ([[0, 1], [1, 2]], 3)
    whole = subset.renumber(log)
    assert (to_lists(whole), whole.users.tolist()) == ([[0, 1], [], [1, 2]], [0, UNSEEN_USER, 1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("split", ["leave-one-out", "time", "cold-start"])
def test_the_base_gets_a_whole_log_that_lacks_every_target(split, seed):
    log = make_sparse_log(seed)
    subset, training, held_out = build_task(log, split, seed)
    train = subset.train
    assert train.n_items < log.n_items
    assert train.item_counts().min() > 0 and train.lengths.min() > 0
    assert train.users.tolist() == list(range(len(train)))
    assert len(held_out) and not set(training.users) & set(held_out.users)
    originals = np.flatnonzero(subset.has_item)
    for batch in map(sample_batch, (training, held_out)):
        assert not set(batch.targets.ratings) & set(train.ratings)
        for part in (batch.inputs, batch.targets):
            assert part.lengths.min() > 0
            assert (originals[part.items] == log.items[part.ratings.astype(int)]).all()
        for whole, inputs, targets in zip(*map(to_lists, batch), strict=True):
            assert sorted(whole) == sorted(inputs + targets)


def test_each_split_has_examples_of_its_own_kind():
    log = make_sparse_log(0)
    following = sample_batch(build_task(log, "leave-one-out").training)
    assert to_lists(following.targets) == [row[-1:] for row in to_lists(following.whole)]
    _, earlier, later = sample_batch(build_task(log, "time").training)
    assert (earlier.times[earlier.ages == 0] < later.times[later.indptr[:-1]]).all()
    assert later.lengths.max() > 1
    subset, examples, _ = build_task(log, "cold-start")
    cold = sample_batch(examples)
    assert to_lists(cold.inputs) != to_lists(examples.make_batch(np.random.default_rng(1)).inputs)
    assert not set(cold.whole.ratings) & set(subset.train.ratings)
    assert len(cold.inputs.items) / len(cold.whole.items) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("cross_fit", [True, False])
def test_episodes_are_the_last_prefixes_of_each_history(cross_fit):
    log = make_dated_log(50, 20, (2, 9)).histories
    rng = np.random.default_rng(0)
    plan = plan_episodes(log, rng, prefixes=2, cross_fit=cross_fit, hold_out=True)
    assert plan.subset.is_whole is not cross_fit
    assert len(set(plan.validation.users)) == 12
    assert len(plan.training) + len(plan.validation) == (1 + (log.lengths >= 6)).sum()
    for episodes in (plan.training, plan.validation):
        for user, episode in zip(episodes.users, to_lists(episodes), strict=True):
            assert episode == log[user][: len(episode)].tolist()
