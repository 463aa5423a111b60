from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recsweep import Histories
from recsweep.algos.common import blocks
from recsweep.algos.common.adagrad import EPSILON, RowAdagrad
from recsweep.algos.common.negatives import sample_negatives
from recsweep.core.histories import NO_ITEM

logs = st.lists(st.lists(st.integers(0, 9), unique=True, min_size=1), min_size=1, max_size=8)


@given(logs)
def test_negatives_are_exactly_the_items_that_a_user_lacks(rows):
    histories = Histories.from_lists(rows, 10)
    drawn = sample_negatives(histories, np.arange(len(rows)), 400, np.random.default_rng(0))
    for row, negatives in zip(rows, drawn, strict=True):
        assert set(negatives) == (set(range(10)) - set(row) or {NO_ITEM})


@given(logs, st.sampled_from(["all", "last"]), st.integers(1, 20), st.sampled_from([3, 1000]))
def test_an_epoch_has_each_target_once(rows, targets, batch_size, window):
    train, seen = Histories.from_lists(rows, 11), Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "WINDOW", window)
        for block in blocks.iter_blocks(train, targets, 2, batch_size, np.random.default_rng(0)):
            positive = block.candidate_weight * block.labels > 0
            seen.update(block.candidates[positive].tolist())
            assert block.candidate_weight.sum() == 3 * positive.sum()
            assert block.history.shape[1] <= window
    assert seen == Counter(item for row in rows for item in (row if targets == "all" else row[-1:]))


def test_the_last_target_is_in_no_candidates_history():
    train = Histories.from_lists([[4, 2, 7]], 9)
    (block,) = blocks.iter_blocks(train, "last", 4, 8, np.random.default_rng(0))
    assert block.history[block.history_weight > 0].tolist() == [4, 2]


def test_negatives_are_uniform():
    histories = Histories.from_lists([[8, 0, 3, 6]], 9)
    drawn = sample_negatives(histories, np.array([0]), 50_000, np.random.default_rng(0))
    assert np.bincount(drawn[0])[[1, 2, 4, 5, 7]] == pytest.approx(10_000, rel=0.03)


def test_row_updates_equal_dense_adagrad():
    rng = np.random.default_rng(0)
    table = torch.tensor(rng.normal(size=(9, 3))).float()
    dense = table.clone().requires_grad_()
    ours = RowAdagrad(table, 0.1)
    stock = torch.optim.Adagrad([dense], lr=0.1, initial_accumulator_value=EPSILON, eps=0)
    for _ in range(5):
        rows, gradients = torch.tensor(rng.integers(6, size=8)), torch.tensor(rng.random((8, 3)))
        gradients = gradients.float()
        ours.step_rows(rows, gradients)
        dense.grad = torch.zeros_like(dense).index_add(0, rows, gradients)
        stock.step()
    torch.testing.assert_close(table, dense.detach())
