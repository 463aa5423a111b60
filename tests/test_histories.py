"""The one ragged type gives the same answers as plain lists, on arrays and on tensors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from synthetic_logs import make_random_rows, seeds, to_lists

from recsweep import Histories


@pytest.mark.parametrize("tensors", [False, True], ids=["numpy", "torch"])
@given(seed=seeds)
def test_every_operation_agrees_with_lists(tensors, seed):
    rows, rng = make_random_rows(7, 9, (0, 5), seed), np.random.default_rng(seed)
    histories = Histories.from_lists(rows, 9).numbered()
    histories, array = (histories.to(), torch.tensor) if tensors else (histories, np.asarray)
    values = array(np.float32([item for row in rows for item in row]))

    assert histories.rows.tolist() == [user for user, row in enumerate(rows) for _ in row]
    assert histories.ages.tolist() == [age for row in rows for age in range(len(row))[::-1]]
    assert histories.sum(values).tolist() == [sum(row) for row in rows]
    means = [np.mean(row or [0]) for row in rows]
    assert histories.mean(values[:, None])[:, 0].tolist() == pytest.approx(means)
    assert to_lists(histories.where(values > 3)) == [[x for x in row if x > 3] for row in rows]
    chosen = rng.integers(7, size=5)
    taken, entries = histories.take_with_entries(array(chosen))
    assert (to_lists(taken), taken.users.tolist()) == ([rows[r] for r in chosen], chosen.tolist())
    assert histories.items[entries].tolist() == taken.items.tolist()
    chunks = list(histories.chunks(4))
    assert [row for _, part in chunks for row in to_lists(part)] == rows
    assert all(to_lists(part) == rows[span] for span, part in chunks)
