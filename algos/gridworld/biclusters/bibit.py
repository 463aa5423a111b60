"""BiBit (Rodriguez-Baena et al. 2011): two users' shared items, and all users who had them."""

import numpy as np

from recsweep.algos.gridworld.biclusters.bits import (
    find_lowest_bit,
    hash_word,
    pack_neighbourhood,
    popcount,
)
from recsweep.algos.gridworld.biclusters.sample import (
    SearchResult,
    admit_hash,
    classify_shape,
    make_hash_counts,
)
from recsweep.algos.sparse.rows import RowArrays, get_row
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array


@compile_kernel
def run_bibit(
    roots: Array,
    by_item: RowArrays,
    by_user: RowArrays,
    item_keys: Array,
    min_users: int,
    min_items: int,
    limit: int,
    root_budget: int,
) -> SearchResult:
    """Pair each user in `roots` with the others, with `root_budget` work for each."""
    hash_counts = make_hash_counts()
    headers, flat_items = [0][:0], [np.int32(0)][:0]
    admitted = {0}
    found_count, complete = 0, True
    for root in roots:
        root_items = get_row(by_user, root)
        partners, patterns = pack_neighbourhood(root_items, by_item, len(by_user[0]) - 1, min_items)
        if len(partners) < min_users:
            continue
        readers = _transpose_bits(patterns, len(root_items))
        users = np.empty(readers.shape[1], np.int64)
        items = np.empty(len(root_items), np.int32)
        work = 0
        for step in range(len(partners)):
            if work > root_budget:
                complete = False
                break
            partner = (root + step) % len(partners)
            # Each pair is reached from both users; parity assigns half of a user's pairs to them.
            other = partners[partner]
            if other == root or (other < root) == ((other + root) % 2 == 0):
                continue
            for word in range(len(users)):
                users[word] = -1
            n_items, key, support = 0, 0, min_users
            for block in range(patterns.shape[1]):
                pattern = patterns[partner, block]
                while pattern and support >= min_users:
                    index = block * 64 + find_lowest_bit(pattern)
                    pattern &= pattern - 1
                    items[n_items] = root_items[index]
                    key += item_keys[root_items[index]]
                    n_items += 1
                    support = 0
                    for word in range(len(users)):
                        users[word] &= readers[index, word]
                        support += popcount(users[word])
            work += n_items * (len(users) + 8)
            if support < min_users:
                continue
            found_count += 1
            digest, shape = hash_word(key), classify_shape(support, n_items)
            if digest not in admitted and admit_hash(hash_counts, shape, digest, limit):
                admitted.add(digest)
                headers.extend((digest, shape, n_items))
                flat_items.extend(items[:n_items])
    return np.array(headers), np.array(flat_items), found_count, complete


@compile_kernel
def _transpose_bits(bits: Array, n_bits: int) -> Array:
    transposed = np.zeros((n_bits, (len(bits) + 63) // 64), np.int64)
    for row in range(len(bits)):
        for block in range(bits.shape[1]):
            word = bits[row, block]
            while word:
                transposed[block * 64 + find_lowest_bit(word), row >> 6] |= 1 << (row & 63)
                word &= word - 1
    return transposed
