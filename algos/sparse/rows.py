"""Ragged arrays of users, items or cells. `Histories` holds them all, whatever their entries."""

import numpy as np

from recsweep.core.compiled import compile_kernel
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories

RowArrays = tuple[Array, Array]
"""A `Histories` as compiled kernels take it: its `indptr` and its `items`."""


def make_rows(indptr: Array, entries: Array, width: int) -> Histories:
    """Any ragged array, in the one pair of types that the kernels are compiled for."""
    indptr, entries = np.asarray(indptr, np.int64), np.asarray(entries, np.int32)
    return Histories(
        ensure_contiguous(indptr), ensure_contiguous(entries), width, np.arange(len(indptr) - 1)
    )


def ensure_contiguous(array: Array) -> Array:
    """Contiguous and writable, copied only if necessary: kernels recompile for other layouts."""
    return np.require(np.asarray(array), requirements=("C", "W"))


def unpack_rows(rows: Histories) -> RowArrays:
    return rows.indptr, rows.items


def transpose_rows(rows: Histories) -> Histories:
    """For each column, its rows, ascending."""
    return make_rows(*_transpose_rows(unpack_rows(rows), rows.n_items), len(rows))


def replace_row(rows: Histories, row: int, entries: Array) -> Histories:
    """Return `rows` with `row` set to `entries`. A `row` past the end is appended."""
    indptr = np.pad(rows.indptr, (0, max(0, row + 1 - len(rows))), mode="edge")
    start, end = indptr[row], indptr[row + 1]
    indptr[row + 1 :] += len(entries) - (end - start)
    joined = np.concatenate([rows.items[:start], entries, rows.items[end:]], dtype=np.int32)
    return make_rows(indptr, joined, rows.n_items)


def insert_column(rows: Histories, column: int, targets: Array) -> Histories:
    """Insert `column` in sorted order into the rows `targets`, which ascend and lack it."""
    indices = np.array([rows.indptr[row] + rows[row].searchsorted(column) for row in targets], int)
    indptr = rows.indptr + np.searchsorted(targets, np.arange(len(rows.indptr)))
    return make_rows(indptr, np.insert(rows.items, indices, column), max(rows.n_items, column + 1))


def dump_rows(name: str, rows: Histories) -> State:
    width = np.array([rows.n_items])
    return {f"{name}.indptr": rows.indptr, f"{name}.entries": rows.items, f"{name}.width": width}


def load_rows(name: str, state: State) -> Histories:
    width = int(state[f"{name}.width"][0])
    return make_rows(state[f"{name}.indptr"], state[f"{name}.entries"], width)


@compile_kernel
def get_row(rows: RowArrays, row: int) -> Array:
    return rows[1][rows[0][row] : rows[0][row + 1]]


def sum_columns(rows: Histories, selected: Array, weights: Array | None = None) -> Array:
    """For each column, the sum of the `weights` of those `selected` rows that hold it."""
    weights = np.ones(len(selected), np.float32) if weights is None else weights
    return _sum_columns(unpack_rows(rows), selected, weights, rows.n_items)


@compile_kernel
def _sum_columns(rows: RowArrays, selected: Array, weights: Array, width: int) -> Array:
    sums = np.zeros(width, np.float32)
    for index, row in enumerate(selected):
        for column in get_row(rows, row):
            sums[np.uint32(column)] += weights[index]
    return sums


@compile_kernel
def _transpose_rows(rows: RowArrays, width: int) -> RowArrays:
    ends = np.zeros(width + 2, np.int64)
    for column in rows[1]:
        ends[column + 2] += 1
    for column in range(width):
        ends[column + 2] += ends[column + 1]
    entries = np.empty(len(rows[1]), np.int32)
    for row in range(len(rows[0]) - 1):
        for column in get_row(rows, row):
            entries[ends[column + 1]] = row
            ends[column + 1] += 1
    return ends[:-1], entries
