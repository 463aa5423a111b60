"""Algorithm 1: walk from the most similar states, while there is something new to offer."""

import numpy as np

from recsweep.algos.gridworld.biclusters.bits import hash_word
from recsweep.algos.gridworld.grid import Grid
from recsweep.algos.gridworld.similarity import Query
from recsweep.algos.sparse.rows import RowArrays, get_row, unpack_rows
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array


def visit_cells(grid: Grid, q: Array, seed: int, history: Array, query: Query | None) -> Array:
    """The cells that a list for `history` draws on, in order."""
    config = grid.config
    epsilon = config.epsilon if config.walk_epsilon is None else config.walk_epsilon
    # A state offers its items or its members; one with no unused ones ends the walk.
    offers = grid.members if config.ranking == "members" else grid.items
    return _walk_grid(
        grid.rank_cells(history, query)[: config.start_states],
        grid.next_cells,
        q,
        unpack_rows(offers),
        offers.n_items,
        history,
        config.ranking == "visits",
        config.visited_states,
        1 if config.walk == "none" else config.walk_length or config.visited_states,
        1.0 if config.walk == "random" else epsilon,
        config.look_ahead,
        seed,
    )


@compile_kernel
def _walk_grid(
    starts: Array,
    next_cells: Array,
    q: Array,
    offers: RowArrays,
    width: int,
    history: Array,
    offers_items: bool,
    max_visits: int,
    max_length: int,
    epsilon: float,
    look_ahead: bool,
    seed: int,
) -> Array:
    used = np.zeros(width, np.bool_)
    counter = seed  # Keyed by the history, so that a user's list is the same in any request.
    for item in history:
        counter += hash_word(seed + item)
        if offers_items:
            used[item] = True
    visited = np.empty(max_visits, np.int64)
    count = 0
    for cell in starts:
        for step in range(max_length):
            if not _has_unused(get_row(offers, cell), used):
                break
            for entry in get_row(offers, cell):
                used[np.uint32(entry)] = True
            visited[count] = cell
            count += 1
            if count == max_visits:
                return visited
            if step + 1 == max_length:
                break
            counter += 16
            explore = draw_uniform(counter) < epsilon
            best, chosen = -np.inf, cell
            for action, target in enumerate(next_cells[cell]):
                value = draw_uniform(counter + 1 + action) if explore else q[cell, action]
                if target == cell or value <= best:
                    continue
                if not look_ahead or _has_unused(get_row(offers, target), used):
                    best, chosen = value, target
            cell = chosen
    return visited[:count]


@compile_kernel
def draw_uniform(counter: int) -> float:
    """The number in [0, 1) at this position of one fixed random sequence."""
    return (hash_word(counter * -0x61C8864680B583EB) & (2**53 - 1)) * 2.0**-53


@compile_kernel
def _has_unused(offered: Array, used: Array) -> bool:
    position = 0
    while position < len(offered) and used[offered[position]]:
        position += 1
    return position < len(offered)
