"""Bitsets: the part of a 0/1 matrix that lies around one of its rows, packed into words."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.extending import intrinsic

from recsweep.algos.sparse.rows import RowArrays
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array


def _define_popcount(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return word(word), emit


popcount = cast(Callable[[Any], int], intrinsic(_define_popcount))


@compile_kernel
def find_lowest_bit(word: int) -> int:
    """The position of the lowest set bit; 64 for zero."""
    return popcount(~word & (word - 1))


@compile_kernel
def hash_word(word: int) -> int:
    """SplitMix64's finaliser: a hash whose bits all depend on all of the input's."""
    mixed = np.uint64(word)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(mixed ^ (mixed >> np.uint64(31))))


@compile_kernel
def pack_neighbourhood(
    rows: Array, matrix: RowArrays, n_columns: int, min_count: int
) -> tuple[Array, Array]:
    """The columns that `min_count` or more of `rows` have, ascending, as bitsets over `rows`."""
    indptr, indices = matrix
    slots = np.zeros(n_columns, np.int32)
    for row in rows:
        for entry in range(indptr[row], indptr[row + 1]):
            slots[indices[entry]] += 1
    columns = np.empty(n_columns, np.int32)
    kept = 0
    for column in range(n_columns):
        frequent = slots[column] >= min_count
        columns[kept] = column
        kept += frequent
        slots[column] = kept * frequent
    # Infrequent columns are all written to row 0, which avoids a branch.
    bits = np.zeros((kept + 1, (len(rows) + 63) // 64), np.int64)
    for index, row in enumerate(rows):
        for entry in range(indptr[row], indptr[row + 1]):
            bits[slots[indices[entry]], index >> 6] |= 1 << (index & 63)
    return columns[:kept], bits[1:]
