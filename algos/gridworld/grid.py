"""The grid's states and their members: similarity to a user, and membership updates."""

import math

import numpy as np

from recsweep.algos.gridworld.biclusters.mining import Biclusters
from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.algos.gridworld.similarity import (
    Embedding,
    Query,
    UserIndex,
    compute_centroids,
    compute_dots,
)
from recsweep.algos.sparse.rows import insert_column, replace_row, sum_columns, transpose_rows
from recsweep.core.histories import Array, Histories
from recsweep.envs.gridworld.rules import make_transitions

CENTRING_SHARE = 0.8
"""The share of the mean embedding that is subtracted from each state's embedding."""


class Grid:
    """`states` has a row for each cell. `common` is the embedding that all states share."""

    def __init__(
        self,
        config: GridworldConfig,
        states: Biclusters,
        log: Histories,
        embedding: Embedding | None,
        common: Array | None = None,
    ) -> None:
        self.config, self.log, self.embedding = config, log, embedding
        self.members, self.items = states.members, states.items
        self.size = math.isqrt(len(states))
        self.next_cells = make_transitions(self.size, config.moves)
        self.cells_of_item = transpose_rows(self.items)
        self.cells_of_user = transpose_rows(self.members)
        self.readers = transpose_rows(log)
        self.common: Array = np.zeros(0, np.float32)
        if embedding:
            self.index = UserIndex(log, self.readers, embedding)
            self.common = CENTRING_SHARE * self.index.vectors.mean(0) if common is None else common
            self.centres = compute_centroids(self.members, self.index.vectors, self.common)
        self._weigh_sizes()

    @property
    def neighbour_count(self) -> int:
        return self.config.neighbours or min(round(6 * math.sqrt(len(self.log))), 400)

    def make_query(self, items: Array) -> Query | None:
        return self.index.make_query(items) if self.embedding else None

    def rank_cells(self, items: Array, query: Query | None) -> Array:
        """Return all cells, by descending similarity to the history `items`."""
        if query and self.config.likeness == "taste":
            closest = np.flatnonzero(query.overlaps >= _estimate_cutoff(query.overlaps))
            bias = sum_columns(self.cells_of_user, closest, query.overlaps[closest])
            bias *= self._size_weights
            similarity = compute_dots(self.centres, query.vector, bias, np.arange(len(bias)))
        else:
            shared = sum_columns(self.cells_of_item, items)
            similarity = shared / np.maximum(1, len(items) + self.items.lengths - shared)
        return np.argsort(self._size_penalty - similarity)

    def add_user(self, user: int, items: Array, cells: Array) -> Array:
        """Add `items` to `user`'s history and `user` to `cells`. Return the newly joined cells."""
        known = user < len(self.log)
        old_items = self.log[user] if known else items[:0]
        old_cells = self.cells_of_user[user] if known else cells[:0]
        added, joined = np.setdiff1d(items, old_items), np.setdiff1d(cells, old_cells)
        new_cells = np.union1d(old_cells, joined)
        self.log = replace_row(self.log, user, np.concatenate([old_items, added]))
        self.readers = insert_column(self.readers, user, added)
        self.members = insert_column(self.members, user, joined)
        self.cells_of_user = replace_row(self.cells_of_user, user, new_cells)
        if self.embedding:
            self.index.set_row(user, self.log[user], self.readers)
            changed = self.members.take(new_cells)
            self.centres[new_cells] = compute_centroids(changed, self.index.vectors, self.common)
        self._weigh_sizes()
        return joined

    def drop_user(self, user: int) -> "Grid":
        members = self.members.where(self.members.items != user)
        # A state's items are part of its members' histories, so an empty state drops them.
        states = Biclusters(members, self.items.where((members.lengths > 0)[self.items.rows]))
        log = replace_row(self.log, user, self.log.items[:0])
        return Grid(self.config, states, log, self.embedding, self.common)

    def _weigh_sizes(self) -> None:
        sizes = np.maximum(self.members.lengths, 1)
        self._size_weights = (sizes**-0.75).astype(np.float32)
        # Among equally similar states the larger comes first, and no two are ever tied.
        rank = np.argsort(np.argsort(-sizes, kind="stable"))
        self._size_penalty = 1e-12 * rank - self.config.size_prior * np.log(sizes)


def _estimate_cutoff(overlaps: Array) -> float:
    """Return the overlap that about 256 users reach. Lower ones are costly and add little."""
    sample = np.sort(overlaps[::16])
    return max(float(sample[-16]) if len(sample) > 16 else 0, 1e-30)
