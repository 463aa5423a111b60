"""A reward from simulated cold users: training users with a tenth of their items as input.

A move from a state earns, on average over the cold users who start there, the hits of the members
that it adds: each member's share of the vote, times the share of their items that the cold user
kept hidden. That is a sum over members, so feedback changes one term of it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recsweep.algos.gridworld.grid import Grid
from recsweep.algos.gridworld.ranking import weigh_votes
from recsweep.algos.gridworld.similarity import Embedding, UserIndex
from recsweep.algos.sparse.rows import dump_rows, load_rows, make_rows, sum_columns, transpose_rows
from recsweep.core.cold_start import count_inputs, draw_entry_order
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories

DRAWS_PER_USER = 4
START_COUNT = 4


@dataclass(frozen=True, eq=False)
class ColdUsers:
    embedding: Embedding
    inputs: Histories
    hidden: Histories
    owners: Array
    """The training user that each was drawn from, who is excluded from its voters."""
    starts: Array
    bars: Array
    """The similarity threshold above which a member has a vote."""
    votes: Array
    """The total weight of each cold user's votes."""

    @classmethod
    def draw(cls, grid: Grid, count: int, rng: np.random.Generator) -> Self:
        owners = np.tile(rng.permutation(np.flatnonzero(grid.log.lengths > 1)), DRAWS_PER_USER)
        owners = owners[:count]
        drawn = grid.log.take(owners)
        drawn = make_rows(drawn.indptr, drawn.items[draw_entry_order(drawn, rng)], drawn.n_items)
        visible = drawn.ages < drawn.spread(count_inputs(drawn.lengths))
        inputs = drawn.where(visible)

        starts = np.empty((len(owners), START_COUNT), np.int64)
        bars, votes = np.empty((2, len(owners)))
        for row, owner in enumerate(owners):
            query = grid.index.make_query(inputs[row])
            query.overlaps[owner] = 0
            starts[row] = grid.rank_cells(inputs[row], query)[:START_COUNT]
            others = np.delete(grid.index.compute_similarity(query), owner)
            _, weights, bars[row] = weigh_votes(others, grid.neighbour_count)
            votes[row] = weights.sum()
        return cls(grid.index.embedding, inputs, drawn.where(~visible), owners, starts, bars, votes)

    def compute_rewards(self, grid: Grid, users: Array) -> Array:
        """Return the contribution of `users` to the reward table."""
        table = np.zeros(grid.next_cells.shape)
        for user in users[users < len(grid.log)]:
            items, cells = grid.log[user], grid.cells_of_user[user]
            if not len(cells):
                continue
            similarity = self._index.compute_similarity(self._index.make_query(items))
            matched = np.flatnonzero((similarity > self.bars) & (self.owners != user))
            shares = (similarity[matched] - self.bars[matched]) ** 2 / self.votes[matched]
            shares *= sum_columns(self._users_by_hidden_item, items)[matched].astype(float) / len(
                items
            )
            # The shares go to the moves from their starts that enter the user's cells from outside.
            inside = np.bincount(cells, minlength=len(table)) > 0
            by_start = np.bincount(
                self.starts[matched].ravel(), shares.repeat(START_COUNT), len(table)
            )
            table += (by_start * ~inside)[:, None] * inside[grid.next_cells]
        start_counts = np.bincount(self.starts.ravel(), minlength=len(table))
        means: Array = table / np.maximum(start_counts, 1)[:, None]
        return means

    def drop_user(self, user: int) -> Self:
        rows = np.flatnonzero(self.owners != user)
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS}
        return type(self)(self.embedding, self.inputs.take(rows), self.hidden.take(rows), **arrays)

    def state(self) -> State:
        arrays = {f"cold.{name}": getattr(self, name) for name in _ARRAYS}
        return arrays | dump_rows("cold.shown", self.inputs) | dump_rows("cold.hidden", self.hidden)

    @classmethod
    def from_state(cls, state: State, embedding: Embedding) -> Self:
        inputs, hidden = load_rows("cold.shown", state), load_rows("cold.hidden", state)
        return cls(
            embedding, inputs, hidden, *(np.asarray(state[f"cold.{name}"]) for name in _ARRAYS)
        )

    @cached_property
    def _users_by_hidden_item(self) -> Histories:
        """For each item, the simulated users whose `hidden` row contains it."""
        return transpose_rows(self.hidden)

    @cached_property
    def _index(self) -> UserIndex:
        return UserIndex(self.inputs, transpose_rows(self.inputs), self.embedding)


_ARRAYS = ("owners", "starts", "bars", "votes")
