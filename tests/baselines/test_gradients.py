"""FISM and LightGCN, against autograd on plain readings of their papers' losses."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from synthetic_logs import make_log, make_random_rows, to_lists
from torch.nn.functional import softplus

from recsweep import FitContext, Histories
from recsweep.algos.baselines.fism.config import FismConfig
from recsweep.algos.baselines.fism.learning import compute_gradients
from recsweep.algos.baselines.lightgcn import learning
from recsweep.algos.baselines.lightgcn.config import LightGcnConfig
from recsweep.algos.common.blocks import iter_blocks
from recsweep.algos.registry import build_model
from recsweep.core.histories import UNSEEN_USER

ITEMS = 9
TRAIN = make_log([[3], list(range(ITEMS)), *make_random_rows(8, ITEMS, (2, 7))], ITEMS).histories
USERS = len(TRAIN)


def make_random_tensor(*shape):
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return torch.tensor(values, requires_grad=True)


def smooth_densely(table, layers):
    x = torch.tensor(TRAIN.matrix().toarray())
    edges = torch.block_diag(x, x.T).roll(USERS, 1)
    edges = edges / torch.outer(edges.sum(1), edges.sum(1)).sqrt()
    return sum(edges.matrix_power(layer) @ table for layer in range(layers + 1)) / (layers + 1)


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_fism_gradients_with_each_target_left_out_of_its_own_history(alpha):
    config = FismConfig(alpha=alpha, regularization=0.1)
    tables = p, q, b = *make_random_tensor(2, ITEMS, 4), make_random_tensor(ITEMS)
    for block in iter_blocks(TRAIN, "all", 2, 12, np.random.default_rng(0)):
        log_loss = penalty = 0
        for user in range(len(block.history)):
            history = block.history[user][block.history_weight[user] > 0]
            penalty += p[history].square().sum()
            for column in block.candidate_weight[user].nonzero()[:, 0]:
                item = block.candidates[user, column]
                others = history[history != item]
                score = b[item] + p[others].sum(0) @ q[item] / max(1, len(others)) ** alpha
                log_loss += softplus(-score if item in history else score)
                penalty += q[item].square().sum()
        expected = torch.autograd.grad(log_loss + 0.1 / 2 * penalty, tables)

        with torch.no_grad():
            loss, *gradients = compute_gradients(tables, block, config)
        torch.testing.assert_close(loss, log_loss)
        entries = (block.history, block.candidates, block.candidates)
        for rows, gradient, whole in zip(entries, gradients, expected, strict=True):
            summed = torch.zeros_like(whole).index_add(0, rows.flatten(), gradient.flatten(0, 1))
            torch.testing.assert_close(summed, whole, atol=1e-4, rtol=1e-4)


def test_fism_scores_by_its_formula_and_gives_nais_its_start():
    model = build_model("fism", {"epochs": 3, "embedding_size": 5})
    model.fit(TRAIN, FitContext())
    p, q, b = map(model.state().get, ("history_embeddings", "target_embeddings", "item_bias"))
    assert (p.shape, q.shape, b.shape) == ((ITEMS, 5), (ITEMS, 5), (ITEMS,))
    scores = model.score(Histories.from_lists([[1, 2], []], ITEMS))
    np.testing.assert_allclose(scores, [b + q @ (p[1] + p[2]) / np.sqrt(2), b], atol=1e-6)


@pytest.mark.parametrize("layers", [1, 3])
def test_lightgcn_gradient(layers, monkeypatch):
    monkeypatch.setattr(learning, "TRIPLES_PER_PASS", 7)
    table = make_random_tensor(USERS + ITEMS, 4)
    triples = learning.sample_triples(TRAIN, np.random.default_rng(0))
    user, positive, negative = smooth_densely(table, layers)[triples.T]
    losses = -torch.sigmoid((user * positive).sum(1) - (user * negative).sum(1)).log()
    (losses.mean() + 0.1 / 2 * table[triples].square().sum() / len(triples)).backward()

    config = LightGcnConfig(layers=layers, regularization=0.1)
    graph = learning.Graph(TRAIN, "cpu")
    loss, gradient = learning.compute_gradient(graph, table.detach(), triples, config)
    torch.testing.assert_close(loss, losses.sum())
    torch.testing.assert_close(gradient, table.grad)


def test_an_epoch_has_each_interaction_once_with_an_item_that_the_user_lacks():
    triples = learning.sample_triples(TRAIN, np.random.default_rng(0)).numpy() - [0, USERS, USERS]
    rows = to_lists(TRAIN)
    expected = [[user, item] for user, row in enumerate(rows) for item in row if len(row) < ITEMS]
    assert sorted(triples[:, :2].tolist()) == sorted(expected)
    assert all(0 <= item < ITEMS and item not in rows[user] for user, _, item in triples)


def test_lightgcn_scores_from_a_history_as_the_whole_graph_does():
    table, model = make_random_tensor(USERS + ITEMS, 4).detach(), build_model("lightgcn")
    model.load_state(learning.export_arrays(learning.Graph(TRAIN, "cpu"), table, TRAIN, 3))
    final = smooth_densely(table, 3)
    np.testing.assert_allclose(model.score(TRAIN), final[:USERS] @ final[USERS:].T, atol=1e-5)

    as_strangers = model.score(replace(TRAIN, users=np.full(USERS, UNSEEN_USER)))
    model.forget(2)
    assert (model.score(TRAIN) == as_strangers).all(1).nonzero()[0].tolist() == [2]


@pytest.mark.parametrize("name", ["fism", "lightgcn"])
def test_the_seed_alone_decides_the_fit_and_the_loss_falls(name):
    states, contexts = [], [FitContext(seed) for seed in (1, 1, 2)]
    for context in contexts:
        model = build_model(name, {"epochs": 10})
        model.fit(TRAIN, context)
        states.append(model.state()["target_embeddings"])
    assert (states[0] == states[1]).all() and (states[0] != states[2]).all()
    (curve,) = contexts[0].curves.values()
    assert curve[-1][1] < 0.8 * curve[0][1]


@pytest.mark.parametrize("name", ["fism", "lightgcn"])
def test_users_who_all_have_every_item_can_be_fitted(name):
    train, model = make_log([[0, 1], [1, 0]]).histories, build_model(name, {"epochs": 2})
    model.fit(train, FitContext())
    assert np.isfinite(model.score(train)).all()
