"""The blend against its definitions, worked out the slow way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from revision_tasks import ITEMS, make_random_log

from recsweep import FitContext, Histories
from recsweep.algos.baselines.blend.model import (
    ENSEMBLE,
    ENSEMBLE_STEP,
    SCORERS,
    TABLES,
    Adjustment,
)
from recsweep.algos.registry import build_model
from recsweep.algos.sparse.tables import to_matrix

DAY = 86_400


def fit_blend(log, **settings):
    model = build_model("blend", {"embedding_size": 4, **settings})
    model.fit(log, FitContext())
    return model


def to_dense(table):
    return to_matrix(table).toarray().astype(float)


def make_random_adjustment(log, seed):
    rng = np.random.default_rng(seed)
    shapes = (len(log.items), len(SCORERS)), (len(log), len(ENSEMBLE))
    return Adjustment(*(torch.tensor(rng.normal(size=s), dtype=torch.float32) for s in shapes))


def compute_reference_scores(model, log, by):
    scores = []
    for row in range(len(log)):
        weights = by.log_weights[log.indptr[row] : log.indptr[row + 1]].double().softmax(0)
        ensemble, embedded = (
            ENSEMBLE + ENSEMBLE_STEP * by.ensemble[row].double(),
            model.embeddings.double(),
        )
        own = weights[:, -1] @ embedded[log[row]]
        score = (
            ensemble[4] * embedded @ own / own.norm()
            + ensemble[5] * torch.tensor(model.counts).log()
        )
        for scorer, table in enumerate(model.tables):
            votes = weights[:, scorer] @ torch.tensor(to_dense(table)[log[row]])
            score = score + ensemble[scorer] * (ensemble[6 + scorer].exp() * votes).log1p()
        scores.append(score)
    return torch.stack(scores)


@pytest.mark.parametrize(
    ("name", "gaps", "fading", "power"),
    [("next", range(1, 13), 1, 0.5), ("near", range(-20, 21), 0.5, 0.5)],
)
def test_tables_count_pairs_by_their_distance_in_places_and_in_days(name, gaps, fading, power):
    rng = np.random.default_rng(0)
    log = Histories.from_lists([rng.permutation(30)[:n] for n in (30, 25, 2, 7, 1)], 30).numbered()
    log = replace(log, times=np.cumsum(rng.integers(0, 9 * DAY, len(log.items))).astype(float))
    expected, rows = np.zeros((30, 30)), log.rows
    for a, b in np.argwhere(rows[:, None] == rows):
        if a != b and b - a in gaps:
            days = abs(log.times[b] - log.times[a]) / DAY
            damping = (log.lengths[rows[a]] * (1 + days)) ** -0.25
            expected[log.items[a], log.items[b]] += float(abs(b - a)) ** -fading * damping
    sizes = log.item_counts() + 3.0
    expected = (expected / sizes[:, None] ** 0.6 / sizes**0.3) ** power
    found = to_dense(fit_blend(log).tables[TABLES.index(name)])
    np.testing.assert_allclose(found, expected / expected.mean(), rtol=1e-4)


def test_items_that_tie_for_the_last_place_are_treated_alike():
    log = Histories.from_lists([[0, 1], [0, 1], [0, 2], [0, 3], [0, 4]], 5).numbered()
    following = to_dense(fit_blend(log, neighbours=2).tables[TABLES.index("next")])
    assert np.flatnonzero(following[0]).tolist() == [1]


@pytest.mark.parametrize("seed", range(3))
def test_scores_and_their_gradients_follow_the_formula(seed):
    log = make_random_log(40, seed)
    model, by = fit_blend(log), make_random_adjustment(log, seed)
    for part in by:
        part.requires_grad_()
    candidates = np.random.default_rng(seed).integers(ITEMS, size=(len(log), 30))  # with repeats
    whole = compute_reference_scores(model, log, by)
    np.testing.assert_allclose(model.score_adjusted(log, by=by), whole.detach(), atol=1e-4)
    slow, quick = (
        whole.gather(1, torch.tensor(candidates)),
        model.compute_logits(log, candidates, by),
    )
    torch.testing.assert_close(quick, slow.float(), atol=1e-4, rtol=1e-4)
    expected, found = (torch.autograd.grad(s.sin().sum(), by) for s in (slow, quick))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_a_historys_votes_add_up_to_its_scores_less_the_prior():
    log = make_random_log(40)
    model, history, items = fit_blend(log), log.take(slice(1)), np.arange(ITEMS)
    by = make_random_adjustment(history, 0)
    prior = float((ENSEMBLE + ENSEMBLE_STEP * by.ensemble[0])[5]) * np.log(model.counts)
    expected = model.score_adjusted(history, by=by)[0] - prior
    np.testing.assert_allclose(model.compute_votes(history, items, by).sum(0), expected, atol=1e-4)


def test_keeping_the_last_items_is_scoring_those_alone():
    log = make_random_log(40)
    expected = fit_blend(log).score(log.where(log.ages < 2))
    np.testing.assert_allclose(fit_blend(log, keep_last=2).score(log), expected, atol=1e-5)


def test_random_deletion_drops_its_share_at_every_age_and_never_everything():
    log = make_random_log(3000)
    by = Adjustment(torch.zeros(len(log.items), len(SCORERS)), None)
    weights = fit_blend(log, random_deletion=0.3).compute_weights(log, by)[:, 0].numpy()
    long = log.lengths[log.rows] > 4
    for age in range(4):
        assert (weights[long & (log.ages == age)] == 0).mean() == pytest.approx(0.3, abs=0.04)
    np.testing.assert_allclose(np.bincount(log.rows, weights), 1, rtol=1e-5)


def test_a_sparse_catalogue_scores_as_its_candidates_do():
    rng = np.random.default_rng(0)
    rows = [[*rng.choice(1000, 2, replace=False), 1000 + user] for user in range(1000)]
    log = Histories.from_lists(rows, 2000).numbered()
    model, some = fit_blend(log), log.take(slice(5))
    by, everything = make_random_adjustment(some, 0), np.tile(np.arange(2000), (5, 1))
    expected = model.score_adjusted(some, everything, by)
    np.testing.assert_allclose(model.score_adjusted(some, by=by), expected, atol=1e-5)


@pytest.mark.parametrize("users", [150, 400])
def test_scores_do_not_depend_on_how_users_and_items_are_numbered(users):
    rng = np.random.default_rng(0)
    rows = [rng.choice(200, 8, replace=False) for _ in range(users)]
    numbers, log = rng.permutation(200), Histories.from_lists(rows, 200).numbered()
    other = Histories.from_lists([numbers[row] for row in rows[::-1]], 200).numbered()
    expected, found = (fit_blend(each, embedding_size=16).score(each) for each in (log, other))
    np.testing.assert_allclose(found[::-1, numbers], expected, atol=1e-3)
