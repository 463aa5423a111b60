"""Ranks and metrics against known targets, and against trying every order of the ties."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from odd_models import Table
from synthetic_logs import make_dated_log, make_log, make_random_rows, seeds

from recsweep import FitContext, Histories, InputError
from recsweep.algos.registry import build_model
from recsweep.evaluation.ranking.fold import RankingFold
from recsweep.evaluation.ranking.lists import ListCollector
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.evaluation.run import run_once

KINDS = ("hr", "ndcg", "precision", "recall", "mrr", "map")


def fold_of(inputs, targets, trained, items, negatives=None):
    inputs, targets = (Histories.from_lists(rows, items).numbered() for rows in (inputs, targets))
    train = Histories.from_lists([range(trained)], trained)
    return RankingFold(
        train=train, inputs=inputs, targets=targets, users=inputs.users, negatives=negatives
    )


def measure_scores(scores, fold, name):
    return compute_metric(name, rank_targets(Table(np.float32(scores)), fold), fold.targets)


def list_possible_tops(scores, negatives, k):
    """The top k under each way of breaking ties."""
    return [sorted(order, key=lambda item: -scores[item])[:k] for order in permutations(negatives)]


def compute_reference_metrics(top, targets, k):
    ranks = [rank for rank, item in enumerate(top, 1) if item in targets]
    ideal = sum(1 / np.log2(rank + 1) for rank in range(1, min(k, len(targets)) + 1))
    ndcg = sum(1 / np.log2(rank + 1) for rank in ranks) / ideal
    precisions = sum(hits / rank for hits, rank in enumerate(ranks, 1)) / min(k, len(targets))
    reciprocal = 1 / ranks[0] if ranks else 0
    return bool(ranks), ndcg, len(ranks) / k, len(ranks) / len(targets), reciprocal, precisions


def test_known_answers():
    # Item 0 is in the input history, so the targets 2 and 4 are ranked second and fourth.
    fold, scores = fold_of([[0]], [[2, 4]], 6, 6), [[9, 8, 7, 6, 5, 4]]
    expected = {"hr@1": 0, "hr@2": 1, "precision@4": 0.5, "recall@3": 0.5, "ndcg@5": 0.6509209}
    expected |= {"mrr": 0.5, "mrr@1": 0, "map": 0.5, "map@3": 0.25, "precision@100": 0.02}
    assert {name: measure_scores(scores, fold, name)[0] for name in expected} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("target", [1, 20, 40])
def test_equal_scores_are_chance_whatever_the_answers_number(target):
    fold = fold_of([[0]], [[target]], 41, 41)
    assert measure_scores(np.ones((1, 41)), fold, "hr@10") == pytest.approx(0.25)


@given(seed=seeds)
def test_full_ranking_is_the_mean_over_every_order_of_ties(seed):
    rng, items = np.random.default_rng(seed), 6
    trained, k = rng.integers(3, 7), rng.integers(1, 7)
    orders = [rng.permutation(items) for _ in range(3)]
    inputs, targets = [o[:1] for o in orders], [o[1 : rng.integers(2, 6)] for o in orders]
    scores = rng.choice([-np.inf, 0, 1, np.inf], (3, items), p=[0.2, 0.4, 0.3, 0.1])
    scores[:, trained:] = -np.inf
    fold = fold_of(inputs, targets, trained, items)
    actual = np.array([measure_scores(scores[:, :trained], fold, f"{kind}@{k}") for kind in KINDS])
    for user, order in enumerate(orders):
        tops = list_possible_tops(scores[user], order[1:], k)
        expected = np.mean([compute_reference_metrics(top, targets[user], k) for top in tops], 0)
        assert actual[:, user] == pytest.approx(expected)


@given(seed=seeds)
def test_sampled_ranking_is_the_mean_over_every_order_of_ties(seed):
    rng = np.random.default_rng(seed)
    inputs, target, *negatives = rng.permutation(8)[: rng.integers(2, 7)]
    scores = np.append(rng.choice([-np.inf, 0, 1], 6), [-np.inf] * 2)
    fold = fold_of([[inputs]], [[target]], 6, 8, np.array([[*negatives, -1, -1]]))
    tops = list_possible_tops(scores, [target, *negatives], 2)
    expected = np.mean([compute_reference_metrics(top, [target], 2) for top in tops], 0)
    assert [measure_scores([scores[:6]], fold, f"{kind}@2")[0] for kind in KINDS] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("negatives", [None, np.array([[2, 3]])], ids=["full", "sampled"])
@pytest.mark.parametrize("spoiled", [1, 3], ids=["the target's", "a negative's"])
def test_a_nan_score_is_an_error(negatives, spoiled):
    scores = np.where(np.arange(4) == spoiled, np.nan, 1)
    with pytest.raises(FloatingPointError, match="NaN"):
        measure_scores([scores], fold_of([[0]], [[1]], 4, 4, negatives), "hr@1")


def test_scores_may_be_of_any_number_type_but_must_have_the_right_shape():
    fold = fold_of([[0]], [[1]], 3, 3)
    for scores in ([[0, 5, 7]], [[False, False, True]], [[0, 1, 1 + 1e-12]]):
        assert rank_targets(Table(scores), fold) == ([1], [1])
    with pytest.raises(InputError, match=r"shape \(1, 2\), not \(1, 3\)"):
        rank_targets(Table([[1, 2]]), fold)


def test_batches_change_nothing():
    fold = make_fold(make_log(make_random_rows(50, 30, (4, 9)), 30), make_protocol(), "test")
    whole, batched = (Table(np.random.default_rng(0).random((50, 30))) for _ in range(2))
    batched.scores_per_batch = 7 * 30
    np.testing.assert_equal(rank_targets(batched, fold), rank_targets(whole, fold))


@given(seed=seeds)
def test_coverage_and_novelty_are_means_over_every_order_of_ties(seed):
    rng = np.random.default_rng(seed)
    k, scores = rng.integers(1, 7), np.float32(rng.choice([-np.inf, 0, 1], (2, 5)))
    scores[0, 4] = 0
    lists = ListCollector(Histories.from_lists([range(5), range(4), range(2), [0]], 5), k)
    lists.add(scores, Histories.from_lists([[0], [1]], 5))

    def list_tops(user):
        return list_possible_tops(
            scores[user], set(np.flatnonzero(scores[user] > -np.inf)) - {user}, k
        )

    both = [first + second for first in list_tops(0) for second in list_tops(1)]
    bits = -np.log2(np.array([4, 3, 2, 2, 1]) / 4)
    expected = {
        "coverage": np.mean([len(set(listed)) / 5 for listed in both]),
        "novelty": np.mean([bits[listed].mean() for listed in both]),
        "popularity": np.mean([np.array([4, 3, 2, 2, 1])[listed].mean() for listed in both]),
    }
    assert {kind: lists.compute_metric(kind) for kind in expected} == pytest.approx(expected)
    assert lists.items[lists.items >= 0].tolist() in both


def test_gini_and_diversity_of_known_lists():
    # Items 0 and 1 have the same users, and item 2 has one of theirs and two others.
    lists = ListCollector(Histories.from_lists([[0, 1, 2], [0, 1], [2, 3], [2]], 4), 2)
    lists.add(np.float32([[2, 1, 0, 0], [2, 0, 1, 0]]), Histories.from_lists([[], []], 4))
    assert lists.items.tolist() == [[0, 1], [0, 2]]
    assert lists.compute_metric("diversity") == pytest.approx((0 + 1 - 1 / np.sqrt(6)) / 2)
    counts = np.array([2, 1, 1, 0])
    mean_gap = np.abs(counts[:, None] - counts).mean()
    assert lists.compute_metric("gini") == pytest.approx(mean_gap / (2 * counts.mean()))


def test_the_time_split_reports_each_length_of_history():
    protocol = make_protocol(split="time")
    fold = make_fold(make_dated_log(users=200, lengths=(1, 9)), protocol, "test")
    run = run_once(build_model("popularity"), fold, protocol, FitContext())
    lengths, values = fold.inputs.lengths, run.per_user["ndcg@10"]
    groups = {"1": lengths == 1, "2-3": np.isin(lengths, [2, 3]), "4-9": lengths >= 4}
    assert {name: value for name, value in run.metrics.items() if "ndcg@10/" in name} == {
        f"ndcg@10/history={name}": values[mask].mean() for name, mask in groups.items()
    }
