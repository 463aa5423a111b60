"""Each CPU kernel against the tensor form that a GPU runs."""

import numpy as np
import pytest
import torch
from mock_gpu import DEVICE, simulate_gpu

from recsweep.algos.baselines.nais import hidden
from recsweep.algos.baselines.nais.folding import Folding
from recsweep.algos.common.adagrad import RowAdagrad
from recsweep.core.histories import Histories
from recsweep.envs.history_revision import Episodes


def run_hidden_layer(normal, numbers):
    inputs, bias, output = normal(3, 6, 77), normal(5), normal(5)
    logits = hidden.forward(inputs, bias, output)
    return logits, hidden.backward(inputs, bias, output, normal(3, 77)), inputs


def run_folding(normal, numbers):
    return Folding(normal(5, 7), normal(3, 11, 7)).backward(normal(3, 55, 7))


def run_row_updates(normal, numbers):
    tables = normal(9, 19), normal(9)
    for table in tables:
        optimizer = RowAdagrad(table, 0.1)
        for rows in ([[1, 4, 1], [0, 1, 8]], [[4, 4, 2]]):
            optimizer.step_rows(numbers(rows), normal(len(rows), 3, *table.shape[1:]))
    return tables


def compute_low_level_states(normal, numbers):
    histories = Histories.from_lengths(numbers([0] * 30), numbers([0, 1, 11, 0, 18]), 1)
    return [Episodes(histories, None, None, normal(30, 17), None).observe(normal(30) > 0)]


def run_on_device(device, step):
    rng = np.random.default_rng(0)
    results = step(
        lambda *shape: torch.tensor(rng.standard_normal(shape, np.float32), device=device),
        lambda values: torch.tensor(values, device=device),
    )
    return [result.cpu() for result in results]


@pytest.mark.parametrize(
    "step", [run_hidden_layer, run_folding, run_row_updates, compute_low_level_states]
)
def test_a_kernel_equals_its_tensor_form(step):
    with simulate_gpu():
        expected = run_on_device(DEVICE, step)
    torch.testing.assert_close(run_on_device("cpu", step), expected, atol=1e-5, rtol=1e-5)
