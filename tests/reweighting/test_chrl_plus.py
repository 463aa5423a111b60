"""What `chrl-plus` learns, and when it leaves its base as it is."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from fitting import fit_and_score
from synthetic_logs import make_dated_log, make_log, make_random_rows, to_lists

from recsweep import FitContext, Histories, InputError
from recsweep.algos.baselines.blend.model import Blend
from recsweep.algos.registry import build_model
from recsweep.algos.reweighting.network import Encoder
from recsweep.algos.reweighting.trainer import compute_softmax_loss
from recsweep.evaluation.ranking.task import build_validation
from recsweep.evaluation.registry import make_fold, make_protocol

ITEMS = 20
SPLITS = ["leave-one-out", "time", "cold-start"]
QUICK = {"agent_epochs": 4, "agent_batch_size": 32, "episodes_per_epoch": 256}


def make_fitted(name, train, context=None, **settings):
    model = build_model(name, settings)
    model.fit(train, context or FitContext())
    return model


def make_random_log(users):
    return make_log(make_random_rows(users, ITEMS, (3, 9)), ITEMS).histories


def make_walks(users=400, items=120):
    """Each user goes on from their newest item, after six that mean nothing."""
    rng, rows = np.random.default_rng(0), []
    for start in rng.integers(items, size=users):
        walk = (start + np.arange(4)) % items
        rows.append([*rng.permutation(np.setdiff1d(np.arange(items), walk))[:6], *walk])
    log = Histories.from_lists(rows, items).numbered()
    return log.where(log.ages > 0), log.items[log.ages == 0]


def measure_top_one(model, train, targets):
    scores = model.score(train)
    scores[train.rows, train.items] = -np.inf
    return np.mean(scores.argmax(1) == targets)


def test_it_learns_which_items_matter():
    train, targets = make_walks()
    model = make_fitted("chrl-plus", train, **QUICK, prefixes=1)
    assert (
        measure_top_one(model.base, train, targets)
        < 0.5
        < 0.9
        < measure_top_one(model, train, targets)
    )
    (reason,) = model.explain(train.take(slice(1)), targets[:1])
    assert reason.because[0] == train[0][-1]
    assert train[0][0] in reason.set_aside


@pytest.mark.parametrize(("levels", "idle"), [("high", 0), ("low", 1)])
def test_a_level_that_is_switched_off_changes_nothing(levels, idle):
    log = make_random_log(40)
    settings = QUICK | {"agent_epochs": 1, "fallback": False, "categories": 3}
    changes = make_fitted("chrl-plus", log, **settings, levels=levels).compute_adjustment(log)
    assert not changes[idle].any() and changes[1 - idle].any()


def test_a_network_that_gains_nothing_leaves_the_base_as_it_is():
    log, settings = make_random_log(40), {"recency_decay": 0.5}
    model = make_fitted("chrl-plus", log, agent_epochs=0, base_settings=settings)
    np.testing.assert_array_equal(
        model.score(log), make_fitted("blend", log, **settings).score(log)
    )
    assert any("did not help" in note for note in model.notes())


def test_it_is_trained_against_tables_that_never_counted_the_targets(monkeypatch):
    train, seen, fit = make_random_log(30), [], Blend.fit
    monkeypatch.setattr(Blend, "fit", lambda *given: seen.append(given[1]) or fit(*given))
    make_fitted("chrl-plus", train, prefixes=1, agent_epochs=0)
    assert list(map(to_lists, seen)) == [[row[:-1] for row in to_lists(train)], to_lists(train)]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("rows", [[list(range(ITEMS))], [[0, 1], [2, 3], [4], [*range(5, ITEMS)]]])
def test_logs_with_nothing_to_learn_from_still_train(rows, split):
    train = Histories.from_lists(rows, ITEMS).numbered()
    settings = {"agent_epochs": 1, "episodes_per_epoch": 8, "fallback": False}
    model = make_fitted("chrl-plus", train, FitContext(split=split), **settings)
    assert np.isfinite(model.score(train)).all()


@pytest.mark.parametrize("split", SPLITS)
def test_a_resumed_trainer_ends_with_the_same_model(split):
    log, models = make_dated_log().histories, [build_model("chrl-plus", QUICK) for _ in range(2)]
    whole, resumed = (model.trainer(log, FitContext(1, split=split)) for model in models)
    for epoch in range(2):
        whole.train_epoch(epoch)
    resumed.load_state(pickle.loads(pickle.dumps(whole.state())))
    assert [whole.train_epoch(e) for e in (2, 3)] == [resumed.train_epoch(e) for e in (2, 3)]
    whole.update_model()
    resumed.update_model()
    np.testing.assert_equal(models[0].state(), models[1].state())


@pytest.mark.parametrize("split", SPLITS)
def test_the_gradient_is_the_slope_of_the_loss(split):
    log = make_dated_log(lengths=(15, 30)).histories
    trainer = build_model("chrl-plus").trainer(log, FitContext(split=split))
    network, rng = trainer.network, np.random.default_rng(0)

    def compute_loss():
        batch = trainer.task.training.take(slice(30)).make_batch(np.random.default_rng(0))
        return compute_softmax_loss(network, trainer.encoder, batch, np.random.default_rng(0))

    for weights in network.parameters():
        weights.data += torch.tensor(rng.normal(0, 0.3, weights.shape))
    compute_loss().backward()
    for weights in (network.low.output, network.high.output):
        size, start, losses = weights.grad.norm(), weights.data.clone(), []
        for step in (0.01, -0.01):
            weights.data = start + step * weights.grad / size
            losses.append(compute_loss().item())
        weights.data = start
        assert (losses[0] - losses[1]) / 0.02 == pytest.approx(float(size), rel=0.02)


def test_features_hold_time_gaps_but_not_dates():
    log = make_random_log(10)
    encoder, times = Encoder(make_fitted("blend", log), None), np.arange(len(log.items)) * 5e4
    first, later, slower = (
        encoder.encode(replace(log, times=t)).items for t in (times, times + 1e9, 9 * times)
    )
    assert torch.equal(first, later) and not torch.equal(first, slower)


def test_some_examples_look_like_a_history_typed_in_without_times(monkeypatch):
    seen, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *its: seen.append(its[1]) or encode(*its))
    log = make_dated_log(400).histories
    make_fitted("chrl-plus", log, agent_epochs=1, agent_batch_size=400, episodes_per_epoch=400)
    assert np.isnan(seen[0].times[seen[0].ages == 0]).mean() == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base": "ease"}, "base is a setting of chrl"),
        ({"reward": "ranking"}, "reward is a setting of chrl"),
        ({"epochs": 3}, "Did you mean 'agent_epochs'"),
        ({"trajectories": 3}, "unknown key 'trajectories'"),
        ({"base_settings": {"neighbors": 3}}, "Did you mean 'neighbours'"),
        ({"prefixes": 0}, "prefixes"),
        ({"categories": 0}, "categories: must be 1 or more"),
        ({"categories": 21}, "categories: 21 is more than the 20 items"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        build_model("chrl-plus", settings).check(make_random_log(5))


def test_patience_keeps_the_best_epoch_and_refits_for_as_many():
    protocol, data = make_protocol(), make_dated_log(100, lengths=(6, 12))
    unfitted = build_model("chrl-plus", QUICK | {"patience": 1, "fallback": False})
    _, run = fit_and_score(unfitted, make_fold(data, protocol, "validation"), protocol)
    scores = [score for _, score in run.curves["validation ndcg@10"]]
    assert run.diagnostics["best_epoch"] == 1 + np.argmax(scores)
    assert run.metrics["ndcg@10"] == pytest.approx(max(scores))
    _, refit = fit_and_score(unfitted, make_fold(data, protocol, "test"), protocol)
    assert len(refit.curves["cross-entropy"]) == refit.diagnostics["best_epoch"]


def test_for_cold_start_it_does_not_learn_to_find_the_next_item():
    """Users have runs of three books within one subject. Only a run's end tells the next."""
    rng, protocol = np.random.default_rng(0), make_protocol(split="cold-start")
    rows = [
        (3 * (20 * (user % 6) + rng.permutation(20)[:10, None]) + np.arange(3)).ravel()
        for user in range(400)
    ]
    fold, scores = make_fold(make_log(rows), protocol, "validation"), {}
    for split in ("cold-start", "leave-one-out"):
        model = make_fitted(
            "chrl-plus", fold.train, FitContext(split=split), **QUICK, fallback=False
        )
        scores[split] = build_validation(fold, "precision@30").objective.score(model)
    plain = build_validation(fold, "precision@30").objective.score(model.base)
    assert scores["leave-one-out"] + 0.01 < plain < scores["cold-start"] + 0.005
