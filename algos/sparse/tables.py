"""Sparse tables and their products. A table is a `Histories` whose `ratings` are its values."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from recsweep.algos.sparse.threads import map_chunks
from recsweep.core.arrays import compute_offsets
from recsweep.core.compiled import compile_kernel
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories

STATE_KEYS = ("indptr", "columns", "values")


def make_table(indptr: Array, columns: Array, values: Array, width: int) -> Histories:
    return Histories(indptr, columns, width, np.arange(len(indptr) - 1), values)


def attach_values(rows: Histories, values: Array) -> Histories:
    return replace(rows, ratings=values)


def get_values(table: Histories) -> Array:
    assert table.ratings is not None
    return table.ratings


def get_arrays(table: Histories) -> tuple[Array, Array, Array]:
    """Return `table` as kernels take it."""
    return table.indptr, table.items, get_values(table)


def join_rows(parts: list[tuple[Array, Array, Array]], width: int) -> Histories:
    """Return a table from chunks of rows, each given as its lengths, columns and values."""
    lengths, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return make_table(compute_offsets(lengths), columns, values, width)


def from_matrix(matrix: sparse.csr_array) -> Histories:
    columns = matrix.indices.astype(np.int32, copy=False)
    return make_table(matrix.indptr.astype(np.int64), columns, matrix.data, matrix.shape[1])


def to_matrix(table: Histories) -> sparse.csr_array:
    return table.matrix(get_values(table))


def transpose_table(table: Histories) -> Histories:
    return from_matrix(to_matrix(table).T.tocsr())


def dump_table(table: Histories) -> State:
    return dict(zip(STATE_KEYS, get_arrays(table), strict=True))


def load_table(state: State, width: int | None = None) -> Histories:
    """Invert `dump_table`. Without a `width`, the table is square."""
    indptr, columns, values = (state[key] for key in STATE_KEYS)
    return make_table(indptr, columns, values, len(indptr) - 1 if width is None else width)


def multiply_dense(left: Histories, right: Histories, threads: int) -> Array:
    """`left @ right` as a dense array."""
    sums = np.empty((len(left), right.n_items), np.float32)
    arrays = (*get_arrays(left), *get_arrays(right), sums)
    map_chunks(lambda start, end: _multiply_dense(start, end, *arrays), len(sums), 16, threads)
    return sums


def multiply_at(left: Histories, right: Histories, columns: Array) -> Array:
    """Some columns of each row of `left @ right`."""
    return _multiply_at(*get_arrays(left), *get_arrays(right), right.n_items, columns)


def multiply_entries(left: Histories, right: Histories, columns: Array) -> Array:
    """`multiply_at` before it is summed: a row of terms for each entry of `left`."""
    entries = make_table(np.arange(len(left.items) + 1), left.items, get_values(left), left.n_items)
    return multiply_at(entries, right, left.spread(columns))


# fmt: off
@compile_kernel
def add_rows(
    rows: Array, weights: Array, indptr: Array, columns: Array, values: Array, sums: Array
) -> None:
    for entry in range(len(rows)):
        span, weight = slice(indptr[rows[entry]], indptr[rows[entry] + 1]), weights[entry]
        indices, data = columns[span], values[span]
        for index in range(len(indices)):
            sums[np.uint32(indices[index])] += weight * data[index]


@compile_kernel
def _multiply_dense(
    start: int, end: int, starts: Array, rows: Array, weights: Array,
    indptr: Array, columns: Array, values: Array, sums: Array,
) -> None:
    for row in range(start, end):
        span = slice(starts[row], starts[row + 1])
        sums[row] = 0
        add_rows(rows[span], weights[span], indptr, columns, values, sums[row])


@compile_kernel
def _multiply_at(
    starts: Array, rows: Array, weights: Array,
    indptr: Array, columns: Array, values: Array, width: int, selected: Array,
) -> Array:
    result, sums = np.empty(selected.shape, np.float32), np.zeros(width, np.float32)
    for row in range(len(selected)):
        span = slice(starts[row], starts[row + 1])
        for column in selected[row]:
            sums[column] = 0  # the other cells hold stale values, which are not read
        add_rows(rows[span], weights[span], indptr, columns, values, sums)
        for index, column in enumerate(selected[row]):
            result[row, index] = sums[column]
    return result
# fmt: on
