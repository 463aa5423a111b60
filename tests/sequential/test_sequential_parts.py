"""Packing, sampling, the loss and the encoders, each against a plain calculation."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_logs import make_random_rows, seeds

from recsweep import Histories
from recsweep.algos.sequential.batches import Batch, group_by_length, pack_batches
from recsweep.algos.sequential.encoders import ByteDropout, Gru, Transformer
from recsweep.algos.sequential.loss import NegativeSampler, SoftmaxLoss, compute_inclusion_probs

quick = settings(max_examples=25, deadline=None, derandomize=True)
POSITIONS = np.array([[0, 1, 2, 0, 0, 1], [0, 1, 2, 3, 4, 5], [0, 0, 1, 2, 3, 0]])
PIECES = [(0, 0, 3), (0, 3, 4), (0, 4, 6), (1, 0, 6), (2, 0, 1), (2, 1, 5), (2, 5, 6)]


@quick
@given(seeds, st.integers(1, 200), st.integers(1, 64))
def test_an_epoch_has_every_transition_and_only_true_ones(seed, max_length, batch_size):
    rows = [[0, 1], *make_random_rows(20, 30, (1, 12), seed)]
    log, found = Histories.from_lists(rows, 30).numbered(), Counter()
    for batch in pack_batches(log, max_length, batch_size, np.random.default_rng(seed)):
        users = batch.histories.users[batch.users]
        for (row, column), position in np.ndenumerate(batch.positions):
            piece = [*batch.inputs[row, column - position : column + 1], batch.targets[row, column]]
            own = rows[users[row, column]]
            start = own.index(piece[0])
            assert own[start : start + len(piece)] == piece
            assert start == 0 or position == column  # Only the start of a row cuts a history.
            found[users[row, column], *piece[-2:]] += 1
    assert set(found) == {(user, *pair) for user, row in enumerate(rows) for pair in pairwise(row)}
    assert found.total() - len(found) < max_length


@quick
@given(seeds, st.integers(1, 12), st.integers(1, 64))
def test_scoring_reads_the_newest_items_of_each_history(seed, max_length, size):
    rows = make_random_rows(20, 30, (0, 20), seed)
    found = [
        (user, inputs[row, -1 - positions[row, -1] :].tolist())
        for users, inputs, positions in group_by_length(
            Histories.from_lists(rows, 30), max_length, size
        )
        for row, user in enumerate(users)
    ]
    assert sorted(found) == [(user, row[-max_length:]) for user, row in enumerate(rows) if row]


def test_chances_follow_the_root_of_the_count_up_to_one():
    counts = np.array([1, 4, 10_000, 9, 4])
    np.testing.assert_allclose(compute_inclusion_probs(counts, 3), [0.25, 0.5, 1, 0.75, 0.5])
    assert compute_inclusion_probs(counts, 9).tolist() == [1] * 5


@pytest.mark.parametrize("size", [1, 7, 20])
def test_negatives_are_distinct_and_drawn_with_their_stated_chances(size):
    chances = compute_inclusion_probs(np.arange(1, 21) ** 4, size)
    sampler = NegativeSampler(chances, np.random.default_rng(0))
    draws = np.array([sampler.draw() for _ in range(4000)])
    assert {len(set(draw)) for draw in draws} == {size}
    np.testing.assert_allclose(np.bincount(draws.ravel(), minlength=20) / 4000, chances, atol=0.03)


def test_the_loss_is_a_softmax_over_the_unseen_items_and_sampling_estimates_its_sum():
    rng = np.random.default_rng(0)
    log = Histories.from_lists(make_random_rows(6, 40, (2, 7)), 40)
    [batch] = pack_batches(log, 5, 100, rng)
    table, outputs = (
        torch.tensor(rng.normal(0, 0.5, (n, 4)).astype("f"), requires_grad=True)
        for n in (40, batch.inputs.size)
    )
    bias, targets = rng.normal(size=40).astype("f"), batch.targets.ravel()
    seen = np.zeros((len(targets), 40), bool)
    for row, user in enumerate(batch.users.ravel()):
        own = batch.histories[user].tolist()
        seen[row, own[: own.index(targets[row])]] = True
    logits = (outputs @ table.T + torch.tensor(bias)).masked_fill(torch.tensor(seen), -torch.inf)
    expected = -logits.log_softmax(1)[np.arange(len(targets)), targets]

    def compute_loss(size, batch, outputs):
        chances = compute_inclusion_probs(log.item_counts() ** 2, size)
        negatives = NegativeSampler(chances, rng).draw()
        embedded = table[np.concatenate([batch.targets.ravel(), negatives])]
        return SoftmaxLoss(bias, chances, "cpu")(outputs, embedded, batch, negatives)

    torch.testing.assert_close(
        *(
            (value, *torch.autograd.grad(value, [table, outputs]))
            for value in (compute_loss(40, batch, outputs), expected.mean())
        )
    )
    # For one target, exp(loss) is the softmax's denominator over its numerator.
    first = Batch(*(part[:1, :1] for part in batch[:-1]), batch.histories)
    estimates = [compute_loss(10, first, outputs[:1]).exp().item() for _ in range(400)]
    assert np.mean(estimates) == pytest.approx(expected[0].exp().item(), rel=0.05)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = ByteDropout(0.25), torch.ones(20_001, 7)
    dropped = dropout(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    by_byte = (dropped.flatten()[:140_000].view(-1, 8) == 0).float().mean(0)
    assert by_byte.tolist() == pytest.approx([0.25] * 8, abs=0.015)
    assert dropout.eval()(ones) is ones


@pytest.fixture(params=["transformer", "gru"])
def encoder(request):
    torch.manual_seed(0)
    made = Gru(8, 2, 0.5) if request.param == "gru" else Transformer(8, 2, 2, 2, 6, 0.5)
    for weights in made.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    return made.eval()


def test_packed_pieces_are_encoded_as_they_are_alone(encoder):
    x = torch.randn(3, 6, 8)
    packed = encoder(x, POSITIONS)
    for row, start, end in PIECES:
        alone = encoder(x[None, row, start:end], np.arange(end - start)[None])
        torch.testing.assert_close(packed[row, start:end], alone[0])
    torch.testing.assert_close(encoder(x, POSITIONS, last_only=True), packed[:, -1:])


def test_an_output_depends_on_its_own_piece_up_to_itself_and_on_nothing_else(encoder):
    x = torch.randn(3, 6, 8, requires_grad=True)
    outputs = encoder(x, POSITIONS)
    for (row, column), position in np.ndenumerate(POSITIONS):
        [gradient] = torch.autograd.grad(outputs[row, column, 0], x, retain_graph=True)
        expected = [[row, earlier] for earlier in range(column - position, column + 1)]
        assert gradient.any(2).nonzero().tolist() == expected


def test_a_block_is_torchs_own_transformer_layer():
    torch.manual_seed(0)
    block = Transformer(8, 1, 2, 2, 6, 0).blocks[0]
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True, norm_first=True)
    attention = layer.self_attn
    parts = zip(attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True)
    for own, (weight, bias) in zip((block.query, block.key, block.value), parts, strict=True):
        own.load_state_dict({"weight": weight, "bias": bias})
    block.merge, block.expand, block.reduce = attention.out_proj, layer.linear1, layer.linear2
    x, visible = torch.randn(3, 6, 8), torch.ones(6, 6, dtype=torch.bool).tril()
    torch.testing.assert_close(block(x, slice(None), visible), layer(x, ~visible))
