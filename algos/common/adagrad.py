"""Adagrad that updates only the rows that a step used."""

import numpy as np
import torch
from torch import Tensor

from recsweep.core.compiled import compile_float_kernel
from recsweep.core.histories import Array

EPSILON = 1e-8


class RowAdagrad:
    def __init__(self, table: Tensor, learning_rate: float) -> None:
        self.table = table
        self.learning_rate = learning_rate
        self.squares = torch.full_like(table, EPSILON)
        if table.is_cpu:
            self._arrays = [tensor.view(len(table), -1).numpy() for tensor in (table, self.squares)]

    def step(self, gradient: Tensor) -> None:
        """Update the whole table."""
        self.squares.addcmul_(gradient, gradient)
        self.table.addcmul_(gradient, self.squares.rsqrt(), value=-self.learning_rate)

    def step_rows(self, rows: Tensor, gradients: Tensor) -> None:
        """Update `rows`; the gradients of a repeated row add up."""
        if self.table.is_cpu:
            table, squares = self._arrays
            flat = np.ascontiguousarray(gradients.numpy()).reshape(-1, table.shape[1])
            _step_rows(table, squares, rows.numpy().ravel(), flat, self.learning_rate)
        else:  # On a GPU, a dense update is as fast as indexing rows.
            flat_gradients = gradients.flatten(0, rows.ndim - 1)
            self.step(torch.zeros_like(self.table).index_add_(0, rows.flatten(), flat_gradients))


@compile_float_kernel
def _step_rows(table: Array, squares: Array, rows: Array, gradients: Array, rate: float) -> None:
    last, sums = np.empty(len(table), np.int32), np.zeros_like(gradients)
    for index, row in enumerate(rows):
        last[row] = index
    for index, row in enumerate(rows):
        total, gradient = sums[last[row]], gradients[index]
        for column in range(len(total)):
            total[column] += gradient[column]
    for index, row in enumerate(rows):  # Only a row's last occurrence has a gradient.
        values, square, total = table[row], squares[row], sums[index]
        for column in range(len(total)):
            square[column] = norm = square[column] + total[column] * total[column]
            values[column] -= np.float32(rate) * total[column] / np.sqrt(norm)
