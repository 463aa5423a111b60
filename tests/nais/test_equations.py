"""NAIS against a plain reading of its equations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recsweep import FitContext, Histories
from recsweep.algos.baselines.nais import network as networks
from recsweep.algos.baselines.nais.learning import compute_gradients
from recsweep.algos.baselines.nais.network import ARRAYS, Network, make_initial_state
from recsweep.algos.common.blocks import iter_blocks
from recsweep.algos.registry import build_model

ITEMS = 12
logs = st.lists(
    st.lists(st.integers(0, ITEMS - 1), unique=True, min_size=1, max_size=ITEMS),
    min_size=1,
    max_size=5,
)


def make_random_network(scale=0.5, beta=0.5):
    rng = np.random.default_rng(0)
    shapes = make_initial_state(ITEMS, 4, 3, rng)
    state = {name: rng.normal(0, scale, a.shape).astype(np.float32) for name, a in shapes.items()}
    return Network.from_state(state, beta)


def compute_reference_score(weights, beta, history, item):
    p, q, bias, hidden, output = weights
    if not history:
        return bias[item]
    layer, offset = hidden[:, :-1], hidden[:, -1]
    attention = [torch.exp(output @ torch.relu(layer @ (p[j] * q[item]) + offset)) for j in history]
    votes = sum(a * (p[j] @ q[item]) for a, j in zip(attention, history, strict=True))
    return votes / sum(attention) ** beta + bias[item]


def get_reference_weights(network):
    return [getattr(network, name).double().requires_grad_() for name in ARRAYS]


@given(logs, st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([7, 2**15]))
def test_both_ways_of_scoring_follow_the_equation(rows, beta, pairs):
    rows = [*rows, []]
    network, histories = make_random_network(beta=beta), Histories.from_lists(rows, ITEMS).to()
    weights = get_reference_weights(network)
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setitem(networks.PAIRS_PER_PASS, "cpu", pairs)
        expected = [
            [compute_reference_score(weights, beta, row, i) for i in range(ITEMS)] for row in rows
        ]
        everything = torch.arange(ITEMS).expand(len(rows), -1)
        for scores in (
            network.score_catalogue(histories),
            network.score_candidates(histories, everything),
        ):
            np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_a_catalogue_wider_than_one_table_is_scored_whole():
    rng = np.random.default_rng(1)
    network = Network.from_state(make_initial_state(700, 4, 3, rng), 0.5)
    rows = [rng.permutation(700)[:size].tolist() for size in (600, 3)]
    histories = Histories.from_lists(rows, 700).to()
    expected = network.score_candidates(histories, torch.arange(700).expand(2, -1))
    torch.testing.assert_close(network.score_catalogue(histories), expected, atol=1e-7, rtol=1e-3)


@pytest.mark.parametrize("pairs", [ITEMS, 2**15])
def test_units_that_never_cross_zero_are_merged_without_changing_a_score(pairs, monkeypatch):
    monkeypatch.setitem(networks.PAIRS_PER_PASS, "cpu", pairs)
    rng = np.random.default_rng(2)
    state = {
        name: rng.normal(0, 0.5, a.shape).astype(np.float32)
        for name, a in make_initial_state(ITEMS, 4, 8, rng).items()
    }
    state["hidden"][:, -1] = [4, 4, 4, 4, -4, 0, 0.3, -0.3]
    state["output"][:4] = [0.5, 0.2, -0.3, -0.4]
    state["history"][:4] *= 0.1
    network = Network.from_state(state, 0.5)
    settled = network._find_stable_units(network.history)
    assert settled[:, :5].all() and 0 < settled[:, 6].sum() < ITEMS
    assert len(network._merge_units(settled.all(0)).output) == 2 + 3

    rows = [[7, 0, 9], [3], list(range(ITEMS))]
    with torch.no_grad():
        weights = get_reference_weights(network)
        expected = [
            [compute_reference_score(weights, 0.5, row, i) for i in range(ITEMS)] for row in rows
        ]
    scores = network.score_catalogue(Histories.from_lists(rows, ITEMS).to())
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_attention_is_even_where_every_unit_stays_off():
    network = make_random_network(beta=1.0)
    network.hidden[:, -1] = -100
    scores = network.score_catalogue(Histories.from_lists([[1, 5]], ITEMS).to())
    expected = network.target @ network.history[[1, 5]].mean(0) + network.bias
    torch.testing.assert_close(scores[0], expected)


@pytest.mark.parametrize("targets", ["all", "last"])
@pytest.mark.parametrize("pairs", [20, 2**15])
@pytest.mark.parametrize("revised", [False, True])
def test_gradients_equal_autograd_on_the_plain_loss(targets, pairs, revised, monkeypatch):
    monkeypatch.setitem(networks.PAIRS_PER_PASS, "cpu", pairs)
    rows = [[3], [1, 5], [2, 7, 4, 0, 9], [8, 6, 1, 3, 10, 11], list(range(ITEMS))]
    train, rng = Histories.from_lists(rows, ITEMS), np.random.default_rng(0)
    network = make_random_network()
    for block in iter_blocks(train, targets, 2, 100, rng):
        kept = block.history_weight[:, :, None].expand(-1, -1, block.candidates.shape[1])
        kept = kept * torch.tensor(rng.random(kept.shape) < (0.6 if revised else 1))
        weights, expected = get_reference_weights(network), 0
        for user, place in block.candidate_weight.nonzero():
            item = block.candidates[user, place]
            history = [j for j in block.history[user][kept[user, :, place] > 0] if j != item]
            chance = compute_reference_score(weights, 0.5, history, item).sigmoid()
            expected -= torch.log(chance if block.labels[place] else 1 - chance)
        wanted = torch.autograd.grad(expected, weights, materialize_grads=True)

        loss, found = compute_gradients(network, block, kept if revised else None)
        assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
        owners = (block.history, block.candidates, block.candidates, None, None)
        for gradient, items, want in zip(found, owners, wanted, strict=True):
            if items is not None:
                table = torch.zeros(want.shape)
                gradient = table.index_add(0, items.flatten(), gradient.flatten(0, 1))
            np.testing.assert_allclose(gradient, want, atol=2e-5)


@pytest.mark.parametrize("beta", [0.0, 0.5, 1.0])
def test_extreme_logits_leave_scores_and_gradients_finite(beta):
    network = make_random_network(scale=30, beta=beta)
    train = Histories.from_lists([[0], [1, 2], list(range(ITEMS))], ITEMS)
    assert network.score_catalogue(train.to()).isfinite().all()
    for block in iter_blocks(train, "all", 4, 100, np.random.default_rng(0)):
        loss, gradients = compute_gradients(network, block)
        assert all(values.isfinite().all() for values in (loss, *gradients))


def test_it_can_start_from_fism():
    train = Histories.from_lists([[0, 1, 2], [1, 2, 3], [3, 4, 0]], 5).numbered()
    nais = build_model("nais", {"from_fism": True, "epochs": 0, "embedding_size": 4})
    fism = build_model("fism", {"embedding_size": 4})
    for model in (nais, fism):
        model.fit(train, FitContext(seed=3))
    np.testing.assert_array_equal(nais.state()["target"], fism.state()["target_embeddings"])
