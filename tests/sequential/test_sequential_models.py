"""SASRec and GRU4Rec as whole models."""

import copy
import pickle

import numpy as np
import pytest
import torch
from mock_gpu import DEVICE, simulate_gpu
from synthetic_logs import make_log, make_random_rows

import recsweep
from recsweep import FitContext, Histories
from recsweep.algos.registry import build_model
from recsweep.algos.sequential.batches import pack_batches
from recsweep.algos.sequential.config import SequentialConfig
from recsweep.core.errors import InputError

both = pytest.mark.parametrize("name", ["sasrec", "gru4rec"])
LOG = Histories.from_lists(make_random_rows(40, 25, (1, 9)), 25).numbered()
SMALL = {"embedding_size": 8, "epochs": 2, "negatives": 10, "max_length": 6}


def make_fitted(name, log=LOG, device="cpu", **settings):
    torch.manual_seed(0)
    model = build_model(name, SMALL | settings)
    model.fit(log, FitContext(device=device))
    return model


@both
@pytest.mark.parametrize("loss", ["softmax", "sampled-softmax"])
def test_it_learns_a_rule_that_needs_the_order_of_two_items(name, loss):
    # Users walk round a ring in either direction, so the last item alone leaves two answers.
    rng = np.random.default_rng(0)
    ring = rng.permutation(16)
    walks = [ring[(start + way * np.arange(7)) % 16] for start in range(16) for way in (1, -1)]
    shown = Histories.from_lists([walk[:3] for walk in walks], 16)
    settings = {"embedding_size": 32, "epochs": 12, "dropout": 0, "loss": loss, "batch_size": 96}
    model = make_fitted(name, Histories.from_lists(walks * 8, 16), **settings)
    scores = model.score(shown)
    scores[shown.rows, shown.items] = -np.inf
    assert scores.argmax(1).tolist() == [walk[3] for walk in walks]


@both
def test_only_the_newest_items_count_and_an_empty_history_gets_the_popular_ones(name):
    rows = [list(range(9)), list(range(3, 9)), list(range(4, 9)), []]
    long, newest, shorter, empty = make_fitted(name).score(Histories.from_lists(rows, 25))
    np.testing.assert_allclose(long, newest, atol=1e-6)
    assert not np.allclose(long, shorter, atol=1e-6)
    np.testing.assert_allclose(
        np.exp(2 * (empty - empty[0])) * LOG.item_counts()[0], LOG.item_counts(), 1e-5
    )


@both
def test_training_resumes_exactly_from_a_pickled_state(name):
    def make_trainer():
        model = build_model(name, SMALL)
        return model, model.trainer(LOG, FitContext())

    first, second = make_trainer(), make_trainer()
    first[1].train_epoch(0)
    second[1].load_state(pickle.loads(pickle.dumps(copy.deepcopy(first[1].state()))))
    for _, each in (first, second):
        torch.manual_seed(1)
        each.train_epoch(1)
        each.update_model()
    np.testing.assert_equal(second[0].state(), first[0].state())


@pytest.mark.parametrize("span", [0, 2])
def test_the_model_has_the_last_weights_only_without_averaging(span):
    model = build_model("sasrec", SMALL | {"averaging_epochs": span})
    trainer = model.trainer(LOG, FitContext())
    for epoch in range(10):
        trainer.train_epoch(epoch)
    trainer.update_model()
    assert np.array_equal(model.state()["target_embeddings"], trainer.items.detach()) == (not span)


@pytest.mark.parametrize(
    ("users", "items", "length", "expected"),
    [
        (3, 10, 4, (1, 50, 0.5, 0.25, 32, 10)),
        (20_000, 12_000, 8, (1, 50, 0.5, 0.25, 2048, 1500)),
        (600, 1000, 81, (1, 81, 0.33, 0.15, 750, 1000)),
        (2000, 1500, 300, (2, 100, 0.1, 0, 2048, 1024)),
    ],
)
def test_unset_settings_follow_the_shape_of_the_log(users, items, length, expected):
    log = Histories.from_lists([range(length)] * users, items)
    assert SequentialConfig().resolve(log) == expected
    given = SequentialConfig(
        layers=3, max_length=7, dropout=0, item_dropout=0, batch_size=9, loss="softmax"
    )
    assert given.resolve(log) == (3, 7, 0, 0, 9, items)


@both
@pytest.mark.parametrize("rows", [[[0], [1], [1], [2]], [[0, 1], [2], [1]]], ids=["none", "one"])
def test_a_log_with_few_transitions_and_no_validation_data_can_be_fitted(name, rows, tmp_path):
    model = recsweep.fit(name, make_log(rows), out=tmp_path / "model", settings={"epochs": 3})
    assert set(model.recommend(history=["0"], k=2, min_readers=1)["item"]) == {"1", "2"}


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="multiple of heads"):
        build_model("sasrec", {"heads": 3})
    with pytest.raises(InputError, match="unknown key 'heads'"):
        build_model("gru4rec", {"heads": 2})


@both
def test_on_a_device_it_scores_as_on_the_cpu(name):
    expected = make_fitted(name).score(LOG)
    with simulate_gpu():
        scores = make_fitted(name, device=DEVICE).score(LOG)
    np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-4)


@both
def test_a_gradient_needs_no_value_from_the_device(name):
    # Tensors on torch's meta device have no values, so reading one is an error.
    trainer = build_model(name, SMALL).trainer(LOG, FitContext(device="meta"))
    trainer.compute_loss(next(pack_batches(LOG, 6, 32, trainer.rng)), np.arange(10)).backward()
    assert all(weights.grad.is_meta for weights in trainer.weights.values())
