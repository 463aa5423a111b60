"""The product of two sparse matrices, without its zeros. Its sums equal `multiply_dense`'s."""

import numpy as np

from recsweep.algos.sparse.tables import add_rows, get_arrays
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import SparseScores

MAX_SPARSE_DENSITY = 1 / 16
"""With fewer votes than this for each item, a sparse product is faster than a dense one."""


def multiply_sparse(left: Histories, right: Histories) -> SparseScores:
    """`left @ right`, where neither has a negative value."""
    arrays = (*get_arrays(left), *get_arrays(right))
    return SparseScores(*_multiply_sparse(*arrays, right.n_items, _count_terms(left, right)))


def multiply_if_sparse(left: Histories, right: Histories) -> SparseScores | None:
    """`None` where the dense product would be faster."""
    if _count_terms(left, right) > MAX_SPARSE_DENSITY * len(left) * right.n_items:
        return None
    return multiply_sparse(left, right)


def _count_terms(left: Histories, right: Histories) -> int:
    """How many multiplications `left @ right` takes."""
    return int(right.lengths[left.items].sum())


# fmt: off
@compile_kernel
def _multiply_sparse(
    starts: Array, rows: Array, weights: Array,
    indptr: Array, columns: Array, values: Array, width: int, terms: int,
) -> tuple[Array, Array, Array]:
    ends, sums = np.zeros(len(starts), np.int64), np.zeros(width, np.float32)
    capacity = min(terms, width * len(starts)) + 1
    indices, data, total = np.empty(capacity, np.int32), np.empty(capacity, np.float32), 0
    for row in range(len(starts) - 1):
        span = slice(starts[row], starts[row + 1])
        add_rows(rows[span], weights[span], indptr, columns, values, sums)
        for source in rows[span]:
            row_columns = columns[indptr[source] : indptr[source + 1]]
            for index in range(len(row_columns)):
                column = np.uint32(row_columns[index])
                indices[total], data[total] = column, sums[column]
                total += int(sums[column] != 0)
                sums[column] = 0
        ends[row + 1] = total
    return ends, indices[:total], data[:total]
# fmt: on
