"""No model can learn anything about the targets: checked for every registered one."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from fitting import fit_and_score
from odd_models import Table
from synthetic_logs import make_log, make_random_rows

from recsweep.algos.registry import MODELS, build_model
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.evaluation.registry import make_fold, make_protocol

USERS, ITEMS, LENGTH = 1500, 220, 6
SAMPLED = make_protocol(ranking="sampled")
_NAIS = {"epochs": 3, "learning_rate": 0.2, "embedding_size": 8}
_REVISER = {**_NAIS, "agent_epochs": 2, "joint_epochs": 1}
_GRID = {"grid_size": 4, "candidates": 200, "epochs": 3}
_SEQUENTIAL = {"epochs": 3, "embedding_size": 16, "batch_size": 512}
QUICK = {
    "fism": {"epochs": 3},
    "lightgcn": {"epochs": 3, "embedding_size": 8},
    "nais": _NAIS,
    "sasrec": _SEQUENTIAL,
    "gru4rec": _SEQUENTIAL,
    "hrl": _REVISER,
    "chrl": {**_REVISER, "categories": 8},
    "chrl-plus": {"agent_epochs": 2, "episodes_per_epoch": 128, "fallback": False},
    "gridworld": _GRID,
    "gridworld-plus": {**_GRID, "simulated_users": 100},
}
ROWS = make_random_rows(USERS, ITEMS, (LENGTH, LENGTH + 1))


@pytest.fixture(scope="module")
def fit(request):
    def fit_rows(name, rows, n_items):
        model = build_model(name, QUICK.get(name, {}))
        if model.needs_ray:
            request.getfixturevalue("ray_running")
        data = make_log(rows, n_items)
        fold = make_fold(data, SAMPLED, "test")
        model, run = fit_and_score(model, fold, SAMPLED, seed=5)
        return SimpleNamespace(model=model, data=data, fold=fold, run=run)

    return SimpleNamespace(on=fit_rows, on_noise=cache(lambda name: fit_rows(name, ROWS, ITEMS)))


def is_at_chance(hits, chance):
    return abs(hits.mean() - chance) < 4 * np.sqrt(chance * (1 - chance) / len(hits))


@pytest.mark.parametrize("name", MODELS)
def test_a_log_without_structure_scores_at_chance(fit, name):
    fitted = fit.on_noise(name)
    assert is_at_chance(fitted.run.per_user["hr@10"], 10 / 100)
    full = make_fold(fitted.data, make_protocol(), "test")
    if name in ("hrl", "chrl"):  # they revise the history for each of 200 candidates
        full = replace(
            full, inputs=full.inputs.take(slice(400)), targets=full.targets.take(slice(400))
        )
    hits = compute_metric("hr@10", rank_targets(fitted.model, full), full.targets)
    assert is_at_chance(hits, 10 / (ITEMS - LENGTH + 1))


def test_the_chance_check_catches_a_leak_to_one_user_in_twenty():
    fold = make_fold(make_log(ROWS, ITEMS), SAMPLED, "test")
    scores = np.zeros((USERS, ITEMS), np.float32)
    scores[np.arange(0, USERS, 20), fold.targets.items[::20]] = 1
    assert not is_at_chance(
        compute_metric("hr@10", rank_targets(Table(scores), fold), fold.targets), 0.1
    )


@pytest.mark.parametrize("name", MODELS)
def test_changing_test_rows_changes_no_fitted_model(fit, name):
    # Half of the targets become one of two new items, and the rest another old item.
    changed = [
        [*row[:-1], ITEMS + user % 4 // 2 if user % 2 else min(set(range(9)) - set(row))]
        for user, row in enumerate(ROWS)
    ]
    first, second = fit.on_noise(name), fit.on(name, changed, ITEMS + 2)
    assert first.run.metrics != second.run.metrics
    np.testing.assert_equal(second.model.state(), first.model.state())


@pytest.mark.parametrize("name", MODELS)
def test_no_score_depends_on_which_candidate_is_the_target(fit, name):
    fitted, rows = fit.on_noise(name), np.arange(30)
    inputs, targets = fitted.fold.inputs.take(rows), fitted.fold.targets.take(rows)
    candidates = np.column_stack([targets.items, fitted.fold.negatives[rows, :7]])
    scores = fitted.model.score_candidates(inputs, candidates)
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(scores[:, :, None] - scores[:, None, :])
    margin = 1e-5 * np.abs(scores[np.isfinite(scores)]).max(initial=0)

    # Each candidate in turn is named the target, and must get the rank that those scores give it.
    for column in range(candidates.shape[1]):
        fold = replace(
            fitted.fold,
            inputs=inputs,
            targets=replace(targets, items=candidates[:, column].copy()),
            negatives=np.delete(candidates, column, 1),
        )
        above = rank_targets(fitted.model, fold).above
        assert ((gaps[:, :, column] > margin).sum(1) <= above).all()
        assert (above <= (gaps[:, :, column] >= -margin).sum(1) - 1).all()


def test_a_model_is_asked_the_same_whichever_candidate_is_the_target():
    asked = []

    class Spy(Table):
        def score_candidates(self, histories, candidates):
            asked.append((histories.items, histories.indptr, candidates))
            return np.zeros(candidates.shape, np.float32)

    fold = make_fold(make_log(ROWS, ITEMS), SAMPLED, "test")
    swapped = replace(
        fold,
        targets=replace(fold.targets, items=fold.negatives[:, 0].copy()),
        negatives=np.column_stack([fold.targets.items, fold.negatives[:, 1:]]),
    )
    for each in (fold, swapped):
        rank_targets(Spy([]), each)
    np.testing.assert_equal(asked[0], asked[1])


@pytest.mark.parametrize("name", MODELS)
def test_a_user_who_has_every_item_has_the_target_as_the_only_candidate(fit, name):
    fitted = fit.on(name, [list(range(24)), *make_random_rows(100, 24, (5, 9))], 24)
    full = make_fold(fitted.data, make_protocol(), "test")
    assert fitted.run.per_user["ndcg@10"][0] == 1
    assert compute_metric("ndcg@10", rank_targets(fitted.model, full), full.targets)[0] == 1
