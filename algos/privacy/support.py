"""Which items, and which pairs of items, have at least `min_readers` readers."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from recsweep.core.histories import Array, Histories

if TYPE_CHECKING:
    from scipy import sparse

CACHE_BYTES = 2**27
COUNTS_PER_PASS = 2**24


class Support:
    """An item, a pair or a group of items is supported if `min_readers` readers had all of it.

    Args:
        log: The interactions that count. Row `r` is the model's user `r`, and is empty once erased.
        min_readers: The threshold.
    """

    def __init__(self, log: Histories, min_readers: int) -> None:
        self.min_readers, self.counts = min_readers, log.item_counts()
        self.supported = self.counts >= min_readers
        self.log = log.where(self.supported[log.items])
        self._slots, self._used = np.full(log.n_items, -1), 0
        self._groups: tuple[Histories, Array] | None = None
        self._reader_bitsets: dict[int, int] = {}
        # A row is padded to whole 64-bit words, so that rows can be combined a word at a time.
        self._cache = np.empty((0, -(-log.n_items // 64) * 8), np.uint8)

    def get_pairs(self, items: Array) -> Array:
        """For each of `items`, the items that form a supported pair with it, as packed bits."""
        missing = np.unique(items[self._slots[items] < 0])
        if self._used + len(missing) > len(self._cache):
            missing, width = np.unique(items), self._cache.shape[1]
            rows = max(len(missing), min(CACHE_BYTES // width, self.log.n_items))
            self._cache, self._slots[:], self._used = np.zeros((rows, width), np.uint8), -1, 0
        step = max(1, COUNTS_PER_PASS // self.log.n_items)
        for start in range(0, len(missing), step):
            self._count_pairs(missing[start : start + step])
        bitsets: Array = self._cache[self._slots[items]]
        return bitsets

    def filter_entries(self, histories: Histories) -> tuple[Histories, Array]:
        """The entries that form a supported pair outside their history, and their pair bitsets."""
        histories = histories.where(self.supported[histories.items])
        pairs, rows = self.get_pairs(histories.items), histories.rows
        history_bits = np.zeros((len(histories), pairs.shape[1]), np.uint8)
        _set_bits(history_bits, rows, histories.items)
        keep = np.asarray((pairs.view(np.uint64) & ~history_bits.view(np.uint64)[rows]).any(1))
        return (histories, pairs) if keep.all() else (histories.where(keep), pairs[keep])

    def count_group_readers(self, groups: Histories) -> Array:
        """For each row of `groups`, how many readers had all of its items."""
        if not len(groups):
            return np.zeros(0, int)
        shared = groups.matrix() @ self._by_item
        rows = np.repeat(np.arange(len(groups)), np.diff(shared.indptr))
        return np.bincount(rows[shared.data == groups.lengths[rows]], minlength=len(groups))

    def mask_supported_groups(self, groups: Histories) -> Array:
        """A mask over the rows of `groups`, cached for the next call with the same groups."""
        if self._groups is None or self._groups[0] is not groups:
            self._groups = groups, self.count_group_readers(groups) >= self.min_readers
        return self._groups[1]

    def extend_group(self, group: Iterable[int], candidates: Iterable[int]) -> list[int]:
        """Return the `candidates` that can join `group` in turn while it stays supported."""
        shared_readers, accepted = -1, []
        for item in group:
            shared_readers &= self._get_reader_bitset(item)
        for item in candidates:
            remaining = shared_readers & self._get_reader_bitset(item)
            if remaining.bit_count() >= self.min_readers:
                shared_readers = remaining
                accepted.append(item)
        return accepted

    def _get_reader_bitset(self, item: int) -> int:
        if (bitset := self._reader_bitsets.get(item)) is None:
            if len(self._reader_bitsets) * len(self.log) > 8 * CACHE_BYTES:
                self._reader_bitsets.clear()
            start, end = self._by_item.indptr[item : item + 2]
            mask = np.zeros(len(self.log), bool)
            mask[self._by_item.indices[start:end]] = True
            bitset = self._reader_bitsets[item] = int.from_bytes(np.packbits(mask).tobytes())
        return bitset

    @cached_property
    def _by_user(self) -> "sparse.csr_array":
        return self.log.matrix()

    @cached_property
    def _by_item(self) -> "sparse.csr_array":
        return self._by_user.T.tocsr()

    def _count_pairs(self, items: Array) -> None:
        counts = self._by_item[items] @ self._by_user
        slots = self._used + np.arange(len(items))
        keep = counts.data >= self.min_readers
        rows, others = np.repeat(slots, np.diff(counts.indptr))[keep], counts.indices[keep]
        _set_bits(self._cache, rows, others)
        self._slots[items], self._used = slots, self._used + len(items)


def _set_bits(bits: Array, rows: Array, items: Array) -> None:
    """Set distinct bits that are not yet set, in the order of `np.unpackbits`."""
    cells = rows * bits.shape[1] + (items >> 3)
    np.add.at(bits.reshape(-1), cells, (128 >> (items & 7)).astype(np.uint8))


def get_bits(bits: Array, items: Array) -> Array:
    """For each row of packed `bits`, whether it holds each of that row's `items`."""
    is_set: Array = np.take_along_axis(bits, items >> 3, 1) & (128 >> (items & 7)) != 0
    return is_set
