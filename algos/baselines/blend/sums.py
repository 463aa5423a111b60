"""Weighted sums of a sparse table's rows.

The gradient is written by hand for speed, which `benchmarks/blend_gradient.py` measures.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from recsweep.algos.sparse.scores import multiply_if_sparse
from recsweep.algos.sparse.tables import attach_values, get_arrays, multiply_at, multiply_dense
from recsweep.core.compiled import compile_float_kernel
from recsweep.core.histories import Array, Histories


def add_evidence(
    scores: Tensor, coefficients: Tensor, weights: Tensor, histories: Histories, table: Histories
) -> None:
    """Add its coefficient * log(1 + the weighted sum of its rows) to each history's `scores`."""
    votes = attach_values(histories, weights.contiguous().numpy())
    if (sparse := multiply_if_sparse(votes, table)) is None:
        sums = torch.from_numpy(multiply_dense(votes, table, threads=1))
        scores.addcmul_(coefficients[:, None], sums.add_(1).log_())
    else:
        indptr, items, values = sparse
        rows = np.repeat(np.arange(len(histories)), np.diff(indptr))
        scores.numpy()[rows, items] += coefficients.numpy()[rows] * np.log(values + 1)


def sum_table_rows(
    weights: Tensor, histories: Histories, table: Histories, candidates: Array
) -> Tensor:
    """Each history's weighted sum of rows at its `candidates`, with a gradient for `weights`."""
    return cast(Tensor, cast(Any, _RowSums).apply(weights, histories, table, candidates))


class _RowSums(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, weights: Tensor, histories: Histories, table: Histories, candidates: Array
    ) -> Tensor:
        context.inputs = histories, table, candidates
        votes = attach_values(histories, weights.detach().contiguous().numpy())
        return torch.from_numpy(multiply_at(votes, table, candidates))

    @staticmethod
    def backward(context: Any, grads: Tensor) -> tuple[Tensor, None, None, None]:
        histories, table, candidates = context.inputs
        arrays: tuple[Any, ...] = (
            histories.indptr,
            histories.items,
            *get_arrays(table),
            candidates,
        )
        dots = _compute_row_dots(grads.contiguous().numpy(), *arrays)
        return torch.from_numpy(dots), None, None, None


@compile_float_kernel
def _compute_row_dots(
    grads: Array,
    starts: Array,
    items: Array,
    indptr: Array,
    columns: Array,
    values: Array,
    candidates: Array,
) -> Array:
    dots, dense = np.empty(len(items), np.float32), np.zeros(len(indptr) - 1, np.float32)
    for row in range(len(grads)):
        for index, column in enumerate(candidates[row]):
            dense[column] += grads[row, index]
        for entry in range(starts[row], starts[row + 1]):
            span = slice(indptr[items[entry]], indptr[items[entry] + 1])
            indices, data, dot = columns[span], values[span], np.float32(0)
            for index in range(len(indices)):
                dot += data[index] * dense[np.uint32(indices[index])]
            dots[entry] = dot
        dense[candidates[row]] = 0
    return dots
