"""Sorting each user's rows by time, without imposing an order that the file lacks."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import Array
from recsweep.data.formats.cells import CodedColumn

SORTED_SHARE = 0.95
"""The minimum share of adjacent rows in id order. Below 1, as a sorted file may be appended to."""
MIN_ASCENDING, MIN_DESCENDING = 5, 20
"""Fewer adjacent pairs can be sorted by chance. Exports seldom sort in descending order."""


def order_rows(
    users: CodedColumn, items: CodedColumn, *sort_keys: Array | None
) -> tuple[Array, bool]:
    """Return the row order by user and then `sort_keys`, and whether ties were shuffled."""
    keys = [users.codes, *(_compute_ranks(key) for key in sort_keys if key is not None)]
    rows = sort_indices(*keys)
    tied = np.ones(len(rows), bool)
    tied[compute_offsets(np.bincount(users.codes))[:-1]] = False
    for key in keys[1:]:
        tied &= _mask_repeats(key[rows])
    later = np.flatnonzero(tied)
    if not _is_sorted_by_id(items, items.codes[rows[later - 1]], items.codes[rows[later]]):
        return rows, False
    indices = np.flatnonzero(tied | np.roll(tied, -1))
    moved = rows[indices]
    tiebreaks = _hash_tiebreaks(
        _hash_ids(users.values)[users.codes[moved]], _hash_ids(items.values)[items.codes[moved]]
    )
    rows[indices] = moved[sort_indices(np.cumsum(~tied[indices]), tiebreaks)]
    return rows, True


def mask_first_loans(users: Array, items: Array) -> Array:
    """Return a mask of each (user, item) pair's first row. The rows must be grouped by user."""
    by_item = sort_indices(items)
    first = np.empty(len(items), bool)
    first[by_item] = ~(_mask_repeats(items[by_item]) & _mask_repeats(users[by_item]))
    return first


def is_position_counter(users: Array, counter: Array) -> bool:
    """Return whether `counter` restarts with each user, so that it can't order two users' rows.

    The rows are in order. A sample of a history still counts to a few times its length.
    """
    same_user = _mask_repeats(users)
    ends = np.flatnonzero(~np.roll(same_user, -1))
    lengths = np.diff(ends, prepend=-1)
    return bool(
        not (same_user & _mask_repeats(counter)).any()
        and len(np.unique(counter)) < len(counter)
        and np.median(counter[ends] / lengths) <= 3
    )


def sort_indices(*keys: Array) -> Array:
    """As `np.lexsort`, but the first of `keys` is primary. Keys are non-negative integers.

    Each pass packs a digit of a key beside the row's index and sorts those numbers, which NumPy
    does ten times as fast as a stable sort of indices.
    """
    count = len(keys[0])
    index_bits = count.bit_length()
    digit_bits = 63 - index_bits
    order: Array | None = None
    for key in reversed(keys):
        for shift in range(0, int(key.max(initial=1)).bit_length() or 1, digit_bits):
            packed = (key if order is None else key[order]).astype(np.int64)
            packed >>= shift
            packed &= (1 << digit_bits) - 1
            packed <<= index_bits
            packed |= np.arange(count)
            packed.sort()
            packed &= (1 << index_bits) - 1
            order = packed if order is None else order[packed]
    assert order is not None
    return order


def _compute_ranks(times: Array) -> Array:
    """Return non-negative integers that sort as `times` do."""
    since_first: Array = times - times.min()
    if since_first.max() < 2**53 and (times == np.floor(times)).all():
        return since_first.astype(np.int64)
    return np.unique_inverse(times).inverse_indices


def _mask_repeats(values: Array) -> Array:
    equal = np.zeros(len(values), bool)
    np.equal(values[1:], values[:-1], out=equal[1:])
    return equal


def _is_sorted_by_id(items: CodedColumn, earlier: Array, later: Array) -> bool:
    """Return whether ids rise or fall from `earlier` to `later`, as numbers or as text."""
    differ = earlier != later
    earlier, later = earlier[differ], later[differ]
    if len(earlier) < MIN_ASCENDING:
        return False
    collations = [np.arange(len(items.values))] + [
        pc.rank(texts).to_numpy() for texts in (items.values, pc.utf8_lower(items.values))
    ]
    ascending = np.array([np.mean(ranks[earlier] < ranks[later]) for ranks in collations])
    descending = len(earlier) >= MIN_DESCENDING and 1 - ascending.min() >= SORTED_SHARE
    return bool(ascending.max() >= SORTED_SHARE or descending)


def _hash_ids(ids: pa.Array) -> Array:
    return np.fromiter(map(zlib.crc32, ids.cast(pa.binary()).to_pylist()), np.uint64)


def _hash_tiebreaks(users: Array, items: Array) -> Array:
    """Return a pseudorandom key for each pair of id hashes, independent of all other rows."""
    mixed = users << np.uint64(32) | items
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    tiebreaks: Array = (mixed >> np.uint64(29)).astype(np.int64)
    return tiebreaks
