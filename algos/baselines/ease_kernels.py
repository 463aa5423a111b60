"""EASE's kernels. In a separate module, so that a saved model scores without loading numba."""

import numpy as np

from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array

TILE_SIZE = 64


@compile_kernel
def fill_lower_gram(starts: Array, rows: Array, indptr: Array, columns: Array, gram: Array) -> None:
    """Count the rows that each pair of columns shares, given a matrix as CSC and as sorted CSR."""
    for column in range(len(gram)):
        counts = gram[column]
        for row in rows[starts[column] : starts[column + 1]]:
            for other in columns[indptr[row] : indptr[row + 1]]:
                if other > column:
                    break
                counts[np.uint32(other)] += np.float32(1)


@compile_kernel
def copy_lower_to_upper(matrix: Array) -> None:
    """Copy the lower triangle to the upper one."""
    size = len(matrix)
    for top in range(0, size, TILE_SIZE):
        for left in range(top, size, TILE_SIZE):
            for row in range(top, min(top + TILE_SIZE, size)):
                for column in range(max(left, row + 1), min(left + TILE_SIZE, size)):
                    matrix[row, column] = matrix[column, row]


@compile_kernel
def sum_rows(
    left: int, right: int, indptr: Array, items: Array, weights: Array, table: Array, sums: Array
) -> None:
    """Columns `left:right` of a sparse matrix times `table`: a strip that stays in the cache."""
    for row in range(len(sums)):
        out = sums[row, left:right]
        out[:] = 0
        entry, end = indptr[row], indptr[row + 1]
        while entry + 4 <= end:
            a, b = table[items[entry], left:right], table[items[entry + 1], left:right]
            c, d = table[items[entry + 2], left:right], table[items[entry + 3], left:right]
            wa, wb = weights[entry], weights[entry + 1]
            wc, wd = weights[entry + 2], weights[entry + 3]
            for i in range(len(out)):
                out[i] = out[i] + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
            entry += 4
        for rest in range(entry, end):
            a, wa = table[items[rest], left:right], weights[rest]
            for i in range(len(out)):
                out[i] += wa * a[i]


@compile_kernel
def sum_cells(indptr: Array, items: Array, weights: Array, table: Array, columns: Array) -> Array:
    """A few columns of each row of a sparse matrix times `table`."""
    sums = np.zeros(columns.shape, np.float32)
    for row in range(len(columns)):
        out, selected = sums[row], columns[row]
        for entry in range(indptr[row], indptr[row + 1]):
            cells, weight = table[items[entry]], weights[entry]
            for index in range(len(selected)):
                out[index] += weight * cells[np.uint32(selected[index])]
    return sums
