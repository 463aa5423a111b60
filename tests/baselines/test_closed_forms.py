"""EASE, the neighbour models and the global average, against plain readings of their formulas."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_logs import make_log, make_random_rows, seeds

from recsweep import FitContext, Histories, InputError
from recsweep.algos.baselines import ease
from recsweep.algos.registry import build_model


def make_fitted(name, train, threads=1, **settings):
    model = build_model(name, settings)
    model.fit(train, FitContext(threads=threads))
    return model


def train_of(users, items, seed=0, lengths=(1, 9)):
    return make_log(make_random_rows(users, items, lengths, seed), items).histories


def to_dense(histories, decay=1.0):
    matrix = np.zeros((len(histories), histories.n_items))
    for row in range(len(histories)):
        matrix[row, histories[row][::-1]] = decay ** np.arange(histories.lengths[row])
    return matrix


def compute_similarities(overlaps, own_sizes, sizes, asymmetry, shrinkage):
    norms = np.outer(own_sizes ** (1 - asymmetry), sizes**asymmetry) + shrinkage
    return np.divide(overlaps, norms, out=np.zeros_like(norms), where=overlaps > 0)


@pytest.mark.parametrize(("users", "items"), [(60, 12), (9, 25)], ids=["by items", "by users"])
@given(seed=seeds, penalty=st.sampled_from([1, 30]))
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(users, items, seed, penalty):
    train = train_of(users, items, seed)
    x, expected = to_dense(train), np.zeros((items, items))
    for item in range(items):
        others = np.arange(items) != item
        gram = x[:, others].T @ x[:, others] + penalty * np.eye(items - 1)
        expected[others, item] = np.linalg.solve(gram, x[:, others].T @ x[:, item])
    model = make_fitted("ease", train, regularization=penalty, recency_decay=0.6)
    np.testing.assert_allclose(model.weights, expected, atol=1e-5)
    np.testing.assert_allclose(model.score(train), to_dense(train, 0.6) @ expected, atol=1e-5)


@pytest.mark.parametrize("users", [30, 500], ids=["by users", "by items"])
def test_ease_in_strips_equals_the_whole_product(users, monkeypatch):
    monkeypatch.setattr(ease, "SMALL_PRODUCT", 0)
    monkeypatch.setattr(ease, "BLOCK_WIDTH", 32)
    train = train_of(users, 150, lengths=(1, 90))
    model = make_fitted("ease", train, threads=2, recency_decay=0.7)
    inverse = np.linalg.inv(to_dense(train).T @ to_dense(train) + 500 * np.eye(150))
    expected = to_dense(train, 0.7) @ (np.eye(150) - inverse / inverse.diagonal())
    np.testing.assert_allclose(model.score(train), expected, atol=1e-6)


def test_ease_refuses_a_matrix_that_would_not_fit_before_making_it():
    train = Histories.from_lists([range(2_000_000)], 2_000_000)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"16000.0 GB .* 2,000,000 items.*Use item-knn"):
        make_fitted("ease", train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8


@given(seed=seeds, k=st.integers(1, 25), damping=st.sampled_from([0, 0.5]))
def test_item_knn_keeps_the_most_similar_voters_for_each_item(seed, k, damping):
    train = train_of(30, 20, seed)
    settings = {"shrinkage": 2, "asymmetry": 0.7}
    model = make_fitted(
        "item-knn", train, neighbours=k, user_damping=damping, recency_decay=0.8, **settings
    )
    x = to_dense(train)
    weights = x.sum(1) ** -damping
    weights /= np.average(weights, weights=x.sum(1))
    expected = compute_similarities(x.T * weights @ x, weights @ x, weights @ x, **settings)
    np.fill_diagonal(expected, 0)

    kept = model.score(Histories.from_lists([[item] for item in range(20)], 20)).T
    np.testing.assert_allclose(kept, np.where(kept > 0, expected, 0), rtol=1e-5)
    np.testing.assert_allclose(np.sort(kept)[:, -k:], np.sort(expected)[:, -k:], rtol=1e-5)
    assert (kept > 0).sum(1).max() <= k
    np.testing.assert_allclose(model.score(train), to_dense(train, 0.8) @ kept.T, rtol=1e-5)


def test_item_knn_breaks_ties_among_neighbours_without_regard_to_ids():
    model = make_fitted("item-knn", Histories.from_lists([range(400)], 400), neighbours=40)
    kept = model.score(Histories.from_lists([[item] for item in range(400)], 400)) > 0
    assert set(kept.sum(0)) == {40}
    assert np.abs(kept.sum(1).reshape(4, 100).mean(1) - 40).max() < 3


@given(seed=seeds, k=st.integers(1, 35), decay=st.sampled_from([1, 0.5]))
def test_user_knn_sums_the_nearest_other_users_and_shares_tied_places(seed, k, decay):
    train = train_of(30, 12, seed)
    settings = {"shrinkage": 1, "asymmetry": 0.3}
    x, query = to_dense(train), to_dense(train, decay)
    near = compute_similarities(query @ x.T, query.sum(1), x.sum(1), **settings)
    np.fill_diagonal(near, 0)
    above = (near[:, None, :] > near[:, :, None]).sum(2)
    tied = (near[:, None, :] == near[:, :, None]).sum(2)
    expected = near * np.clip((k - above) / tied, 0, 1) @ x
    model = make_fitted("user-knn", train, neighbours=k, recency_decay=decay, **settings)
    np.testing.assert_allclose(model.score(train), expected, rtol=1e-5)


def test_a_user_is_never_their_own_neighbour():
    train = Histories.from_lists([[0, 1, 2], [0, 3, 4, 5]], 6).numbered()
    model, asked = make_fitted("user-knn", train, neighbours=1), Histories.from_lists([[0, 1]], 6)
    assert np.flatnonzero(model.score(asked)).tolist() == [0, 1, 2]
    assert np.flatnonzero(model.score(asked.numbered())).tolist() == [0, 3, 4, 5]


def test_user_knn_after_learning_and_forgetting_equals_a_fresh_fit():
    rows, asked = make_random_rows(20, 10, (1, 6)), train_of(8, 12, seed=1)
    model = make_fitted("user-knn", make_log(rows, 12).histories, neighbours=4)
    rows.append([])
    for user, row in [(3, [*rows[3], 10]), (20, [1, 11]), (5, []), (5, [2]), (7, [11])]:
        model.score(asked)
        if row:
            model.learn(user, Histories.from_lists([row], 12), np.array(row[-1:]))
        else:
            model.forget(user)
        rows[user] = row
        fresh = make_fitted("user-knn", make_log(rows, 12).histories, neighbours=4)
        np.testing.assert_array_equal(model.score(asked), fresh.score(asked))
    np.testing.assert_equal(model.state(), fresh.state())


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_threads_change_no_score(name):
    train = train_of(600, 400)
    one, three = (
        make_fitted(name, train, threads, neighbours=9).score(train) for threads in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("name", ["ease", "item-knn"])
def test_reasons_name_the_items_that_add_most(name):
    train = train_of(80, 15)
    model, history = make_fitted(name, train), [4, 9, 2, 7, 11]
    alone = model.score(Histories.from_lists([[item] for item in history], 15))
    reasons = model.explain(Histories.from_lists([history], 15), np.array([0, 1]))
    for item, reason in enumerate(reasons):
        strongest = np.argsort(-alone[:, item])
        assert reason.because == [history[at] for at in strongest if alone[at, item] > 0]


def test_global_average_is_the_mean_rating_drawn_towards_the_overall_mean():
    train = make_log([[0, 1], [1, 2], [1]], ratings=[[5, 4], [3, np.nan], [4]]).histories
    plain, drawn = (
        make_fitted("global-average", train, shrinkage=n).score(train)[0] for n in (0, 1)
    )
    assert plain == pytest.approx([5, 11 / 3, 4])
    assert drawn == pytest.approx([4.5, 3.75, 4])


@pytest.mark.parametrize("ratings", [None, np.ones(4)], ids=["none", "all equal"])
def test_global_average_is_popularity_without_ratings(ratings):
    train = replace(make_log([[0, 1], [1], [1]]).histories, ratings=ratings)
    model = make_fitted("global-average", train)
    assert model.score(train)[0].tolist() == [1, 3]
    assert "popularity" in model.notes()[0]
