"""Why an item is recommended (section 5.5): the state that it came from."""

import numpy as np

from recsweep.algos.gridworld.grid import Grid
from recsweep.algos.gridworld.ranking import find_voters
from recsweep.algos.gridworld.similarity import Query
from recsweep.algos.sparse.rows import RowArrays, get_row, unpack_rows
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array
from recsweep.core.recommender import Reason

NO_CELL = -1


def find_sources(
    grid: Grid, cells: Array, history: Array, query: Query | None, items: Array
) -> Array:
    """For each of `items`, return the one of `cells` that it came from, or `NO_CELL`."""
    if not (len(cells) and len(items)):
        return np.full(len(items), NO_CELL)
    items = np.array(items, np.int64)
    if query and grid.config.ranking == "members":
        members, weights = find_voters(grid, cells, query)
        positions = (
            _invert_indices(items, grid.log.n_items),
            _invert_indices(cells, len(grid.items)),
        )
        support = _sum_votes(
            unpack_rows(grid.log), unpack_rows(grid.cells_of_user), members, weights, *positions
        )[positions[0][items]]
        # Of the states that voted for it, prefer one that shares an item with `history`.
        overlaps_history = np.isin(cells, grid.cells_of_item.take(history).items)
        support += (support > 0) * overlaps_history * weights.sum()
    else:
        item_cells = grid.cells_of_item.take(items)
        contains = np.zeros((len(items), len(grid.items)), bool)
        contains[item_cells.rows, item_cells.items] = True
        support = contains[:, cells]
    return np.where(support.any(axis=1), cells[support.argmax(axis=1)], NO_CELL)


def make_reason(grid: Grid, cell: int, history: Array, item: int) -> Reason:
    """`readers` counts the state's members who had the item and all of the group."""
    if cell == NO_CELL:
        return Reason()
    group = np.union1d(grid.items[cell], [item]).astype(np.int32)
    readers = _count_readers(unpack_rows(grid.readers), group, grid.members[cell], len(grid.log))
    if not readers:
        # Only members who joined by feedback had it, and they need not have had the rest.
        group = np.array([item], np.int32)
        readers = _count_readers(
            unpack_rows(grid.readers), group, grid.members[cell], len(grid.log)
        )
    if not readers:
        return Reason()
    known = (group[:, None] == history).any(axis=1)
    rarest_first = np.lexsort((grid.readers.lengths[group], ~known))
    ordered = group[rarest_first].tolist()
    return Reason(because=ordered[: known.sum()], group=ordered, readers=readers)


@compile_kernel
def _sum_votes(
    log: RowArrays,
    cells_of_user: RowArrays,
    members: Array,
    weights: Array,
    item_index: Array,
    cell_index: Array,
) -> Array:
    """Items by cells, at the positions given: the votes for the item from that cell's members."""
    votes = np.zeros((item_index.max() + 1, cell_index.max() + 1))
    for neighbour, member in enumerate(members):
        visited = [cell_index[c] for c in get_row(cells_of_user, member) if cell_index[c] >= 0]
        for item in get_row(log, member):
            if item_index[item] >= 0:
                for position in visited:
                    votes[item_index[item], position] += weights[neighbour]
    return votes


def _invert_indices(indices: Array, count: int) -> Array:
    positions = np.full(count, NO_CELL)
    positions[indices] = np.arange(len(indices))
    return positions


@compile_kernel
def _count_readers(readers: RowArrays, group: Array, members: Array, n_users: int) -> int:
    counts = np.zeros(n_users, np.int32)
    for item in group:
        for user in get_row(readers, item):
            counts[user] += 1
    total = 0
    for member in members:
        total += counts[member] == len(group)
    return total
