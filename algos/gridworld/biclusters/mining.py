"""Mining a seeded sample of biclusters, on several threads and within a budget."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from recsweep.algos.gridworld.biclusters.bibit import run_bibit
from recsweep.algos.gridworld.biclusters.bimax import run_bimax
from recsweep.algos.gridworld.biclusters.sample import SearchResult, select_sample
from recsweep.algos.sparse.rows import (
    RowArrays,
    dump_rows,
    get_row,
    load_rows,
    make_rows,
    transpose_rows,
    unpack_rows,
)
from recsweep.core.arrays import compute_offsets
from recsweep.core.compiled import compile_kernel
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories

Miner = Literal["bimax", "bibit"]
UNLIMITED = 2**62
MAX_NEIGHBOURHOOD_BITS = 2**29


@dataclass(frozen=True, eq=False)
class Biclusters:
    """Row `b` of `members` lists, ascending, the users who had every item in that of `items`."""

    members: Histories
    items: Histories

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: Array) -> Self:
        return type(self)(self.members.take(rows), self.items.take(rows))

    def state(self) -> State:
        return dump_rows("members", self.members) | dump_rows("items", self.items)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(load_rows("members", state), load_rows("items", state))


@dataclass(frozen=True)
class MiningResult:
    sample: Biclusters
    """In random order, with shapes interleaved."""
    found_count: int
    """How many biclusters Bimax found, or how many pairs of users gave BiBit one."""
    complete: bool
    """Whether the search ended within its budget."""


def mine_biclusters(
    log: Histories,
    miner: Miner,
    *,
    min_users: int,
    min_items: int,
    limit: int,
    rng: np.random.Generator,
    budget: int = UNLIMITED,
    threads: int = 1,
) -> MiningResult:
    """Up to `limit` biclusters of at least the given shape, the same for any number of threads.

    `budget` counts operations on 64-bit words. Half may go to packing bitsets, and the rest is
    shared evenly among the search's roots: items for Bimax, users for BiBit.
    """
    log = make_rows(log.indptr, log.items, log.n_items)
    # Rarest item first keeps Bimax's bitsets short. Shuffled users give BiBit random pairs.
    item_order = np.lexsort((rng.random(log.n_items), log.item_counts()))
    by_item = transpose_rows(log.take(rng.permutation(len(log)))).take(item_order)
    by_user = transpose_rows(by_item)
    item_keys = rng.integers(2**63, size=log.n_items)

    if miner == "bimax":
        search, (roots, budget_each, all_roots) = (
            run_bimax,
            _plan_search(by_item, min_users, budget, rng),
        )
    else:
        search, (roots, budget_each, all_roots) = (
            run_bibit,
            _plan_search(by_user, min_items, budget, rng),
        )
    args = (
        unpack_rows(by_item),
        unpack_rows(by_user),
        item_keys,
        min_users,
        min_items,
        limit,
        budget_each,
    )

    def search_part(part: int) -> SearchResult:
        return search(roots[part::threads].copy(), *args)

    with ThreadPoolExecutor(threads) as pool:
        headers, entries, counts, complete = zip(
            *pool.map(search_part, range(threads)), strict=True
        )
    hashes, shapes, sizes = np.concatenate(headers).reshape(-1, 3).T
    groups = make_rows(compute_offsets(sizes), np.concatenate(entries), log.n_items)
    chosen = groups.take(select_sample(hashes, shapes, limit))
    items = make_rows(chosen.indptr, item_order[chosen.items], log.n_items)
    members = make_rows(
        *_find_members(unpack_rows(items), unpack_rows(transpose_rows(log)), len(log)), len(log)
    )
    return MiningResult(Biclusters(members, items), sum(counts), all_roots and all(complete))


def _plan_search(
    rows: Histories, min_size: int, budget: int, rng: np.random.Generator
) -> tuple[Array, int, bool]:
    """Return random roots within `budget` and memory, each one's budget, and if all fit."""
    touched = np.diff(compute_offsets(rows.item_counts()[rows.items])[rows.indptr])
    eligible = rng.permutation(np.flatnonzero(rows.lengths >= min_size))
    bits = np.minimum(len(rows), touched // min_size) * rows.lengths
    roots = eligible[bits[eligible] <= MAX_NEIGHBOURHOOD_BITS]
    packing = np.cumsum(2 * touched[roots] + len(rows))
    roots = np.sort(roots[: max(1, int(np.searchsorted(packing, budget // 2)))])
    return roots, budget // 2 // max(1, len(roots)), len(roots) == len(eligible)


@compile_kernel
def _find_members(groups: RowArrays, by_item: RowArrays, n_users: int) -> RowArrays:
    """For each group of items, the users who had all of it."""
    indptr = np.zeros(len(groups[0]), np.int64)
    members = [np.int32(0)][:0]
    counts = np.zeros(n_users, np.int32)
    for group in range(len(indptr) - 1):
        items = get_row(groups, group)
        candidates = get_row(by_item, items[0])
        for user in candidates:
            counts[user] = 0
        for item in items:
            for entry in range(by_item[0][item], by_item[0][item + 1]):
                counts[by_item[1][entry]] += 1
        for user in candidates:
            if counts[user] == len(items):
                members.append(user)
        indptr[group + 1] = len(members)
    return indptr, np.array(members)
