"""From visited states to scores. An item that no visited state offers is never recommended."""

import numpy as np

from recsweep.algos.gridworld.grid import Grid
from recsweep.algos.gridworld.similarity import Query
from recsweep.algos.gridworld.walk import visit_cells
from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.privacy.supported_votes import sum_supported_votes
from recsweep.algos.sparse.rows import RowArrays, get_row, make_rows, sum_columns
from recsweep.algos.sparse.tables import make_table
from recsweep.core.arrays import compute_offsets
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories

MIN_MARGIN = 1e-4


def weigh_votes(similarity: Array, neighbours: int) -> tuple[Array, Array, float]:
    """Return the nearest `neighbours` and any ties, their squared margins, and the threshold."""
    if len(similarity) > neighbours:
        cutoff = np.partition(similarity, -neighbours)[-neighbours]
    else:
        cutoff = similarity.min(initial=0)
    nearest = np.flatnonzero(similarity >= cutoff)
    return nearest, np.square(similarity[nearest] - cutoff + MIN_MARGIN), float(cutoff) - MIN_MARGIN


def find_voters(grid: Grid, cells: Array, query: Query) -> tuple[Array, Array]:
    """The members of `cells` who vote, and the weight of each one's vote."""
    members = np.flatnonzero(sum_columns(grid.members, cells))
    nearest, weights, _ = weigh_votes(
        grid.index.compute_similarity(query, members), grid.neighbour_count
    )
    return members[nearest], weights


@compile_kernel
def score_votes(scores: Array, log: RowArrays, members: Array, weights: Array) -> None:
    """An item's score is the share of the vote that its readers hold."""
    total, excluded = 0.0, np.float32(-np.inf)
    for weight in weights:
        total += weight
    for item in range(len(scores)):
        scores[item] = 0
    for neighbour in range(len(members)):
        share, items = np.float32(weights[neighbour] / total), get_row(log, members[neighbour])
        for index in range(len(items)):
            scores[np.uint32(items[index])] += share
    for item in range(len(scores)):
        scores[item] = scores[item] if scores[item] > np.float32(0) else excluded


def score_visits(scores: Array, visited: Histories, tiebreaks: Array) -> None:
    """Earlier states' items come first; `tiebreaks`, below 1, orders those of one state."""
    scores[:] = -np.inf
    values = len(visited) - visited.rows + tiebreaks[visited.items]
    np.maximum.at(scores, visited.items, values.astype(np.float32))


def score_supported_grid(batch: Batch, grid: Grid, q: Array, seed: int, tiebreaks: Array) -> Array:
    """Score as in `sum_supported_votes`, or by the states whose item groups have enough readers."""
    rows = make_rows(batch.histories.indptr, batch.histories.items, batch.histories.n_items)
    scores = np.full(batch.allowed.shape, -np.inf, np.float32)
    counts, members, shares = np.zeros(len(rows), int), [], []
    for row in np.flatnonzero(rows.lengths).tolist():
        query = grid.make_query(rows[row])
        cells = visit_cells(grid, q, seed, rows[row], query)
        if query and grid.config.ranking == "members":
            users, weights = find_voters(grid, cells, query)
            counts[row] = len(users)
            members.append(users.astype(np.int32))
            shares.append((weights / weights.sum()).astype(np.float32))
        else:
            shared = cells[batch.support.mask_supported_groups(grid.items)[cells]]
            score_visits(scores[row], grid.items.take(shared), tiebreaks)
    if members:
        votes = make_table(
            compute_offsets(counts), np.concatenate(members), np.concatenate(shares), len(grid.log)
        )
        return sum_supported_votes(batch, votes)
    return np.where(batch.eligible, scores, -np.inf)
