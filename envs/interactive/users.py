"""The shipped user model."""

import copy
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recsweep.core.environment import BatchState, UserModel
from recsweep.core.histories import Array


class MatrixUsers(UserModel):
    """Users whose responses never change.

    Args:
        responses: Users by items, from 0 to 1. A sparse matrix is a replayed log: its users are
            unknown to the policy and no item may repeat. In a dense one, row `r` is training user
            `r`.
    """

    def __init__(self, responses: sparse.csr_array | Array) -> None:
        self.responses = responses
        self.repeats = self.identified = not sparse.issparse(responses)
        user_count, self._item_count = responses.shape
        # Cells are numbered row by row. A final sentinel keeps `searchsorted` in bounds.
        cells = sparse.coo_array(sparse.csr_array(responses).sorted_indices())
        keys = cells.row.astype(np.int64) * self._item_count + cells.col
        self._cells = torch.tensor(np.append(keys, user_count * self._item_count))
        self._values = torch.tensor(np.append(cells.data, 0), dtype=torch.float32)

    def reset(self, users: Tensor, rng: np.random.Generator) -> BatchState:
        return {"first_cell": users[:, None] * self._item_count}

    def step(
        self, state: BatchState, slates: Tensor, rng: np.random.Generator
    ) -> tuple[BatchState, Tensor]:
        cells = state["first_cell"] + slates
        indices = torch.searchsorted(self._cells, cells)
        return state, self._values[indices] * (self._cells[indices] == cells)

    def to(self, device: str) -> Self:
        moved = copy.copy(self)
        moved._cells, moved._values = self._cells.to(device), self._values.to(device)
        return moved
