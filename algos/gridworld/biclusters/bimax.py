"""Bimax (Prelić et al. 2006): every all-ones submatrix that no user or item can be added to.

The search splits on one item at a time, as Bimax does. A branch is pruned once all of its users
have an item of an earlier branch, so each maximal bicluster is reached exactly once.
"""

import numpy as np

from recsweep.algos.gridworld.biclusters.bits import hash_word, pack_neighbourhood, popcount
from recsweep.algos.gridworld.biclusters.sample import (
    SearchResult,
    admit_hash,
    classify_shape,
    make_hash_counts,
)
from recsweep.algos.sparse.rows import RowArrays, get_row
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array

MIN_BRANCH_STEPS = 8
"""A branch may always do this many times its first step's work, so that it can reach depth."""


@compile_kernel
def run_bimax(
    roots: Array,
    by_item: RowArrays,
    by_user: RowArrays,
    item_keys: Array,
    min_users: int,
    min_items: int,
    limit: int,
    root_budget: int,
) -> SearchResult:
    """Find the biclusters whose lowest item is in `roots`, within `root_budget` for each."""
    hash_counts = make_hash_counts()
    headers, flat_items = [0][:0], [np.int32(0)][:0]
    found_count, complete = 0, True
    for root in roots:
        readers = get_row(by_item, root)
        columns, bits = pack_neighbourhood(readers, by_user, len(item_keys), min_users)
        n_columns, words = bits.shape
        levels = min(len(readers) - min_users + 1, n_columns) + 1
        users = np.empty((levels, words), np.int64)
        # At each level: the columns that enough of its users have, but not all.
        open_ = np.empty((levels, n_columns), np.int32)
        n_open, first, pending, cursor, size, key, max_work = np.zeros((7, levels), np.int64)
        items = np.empty(n_columns, np.int32)

        for word in range(words):
            users[0, word] = -1
        for column in range(n_columns):
            open_[0, column] = column
            first[0] += columns[column] < root
        n_open[0], pending[0], max_work[0] = n_columns, 1, root_budget
        level = work = 0
        while level >= 0:
            if pending[level] == 0 or work > max_work[level]:
                complete &= pending[level] == 0
                level -= 1
                continue
            width, child = n_open[level], level + 1
            branch = first[level] + cursor[level]
            cursor[level] = cursor[level] + 1 if branch + 1 < width else 0
            quota = max(
                (max_work[level] - work) // pending[level], MIN_BRANCH_STEPS * width * words
            )
            pending[level] -= 1
            if size[level] + width - branch < min_items:
                continue

            support = 0
            for word in range(words):
                users[child, word] = users[level, word] & bits[open_[level, branch], word]
                support += popcount(users[child, word])
            max_work[child] = min(max_work[level], work + quota)
            work += width * words
            n_items, child_key, kept, is_duplicate = size[level], key[level], 0, False
            for index in range(width):
                column = open_[level, index]
                shared = 0
                for word in range(words):
                    shared += popcount(users[child, word] & bits[column, word])
                if shared < support:
                    open_[child, kept] = column
                    kept += shared >= min_users
                elif index < branch:
                    is_duplicate = True
                    break
                else:
                    if index == branch:
                        first[child] = kept
                    items[n_items] = columns[column]
                    child_key += item_keys[columns[column]]
                    n_items += 1
            if is_duplicate:
                continue

            digest = hash_word(child_key)
            if n_items >= min_items:
                found_count += 1
                shape = classify_shape(support, n_items)
                if admit_hash(hash_counts, shape, digest, limit):
                    headers.extend((digest, shape, n_items))
                    flat_items.extend(items[:n_items])
            if kept > first[child]:
                level = child
                n_open[level], size[level], key[level] = kept, n_items, child_key
                pending[level] = kept - first[level]
                # A random first branch: a truncated search still covers varied branches.
                cursor[level] = (digest >> 32) % pending[level]
    return np.array(headers), np.array(flat_items), found_count, complete
