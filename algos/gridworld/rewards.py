"""The reward of a move between two states, and its updates as users join states."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recsweep.algos.gridworld.grid import Grid
from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.core.settings import import_object
from recsweep.envs.gridworld.rules import compute_jaccard_rewards, mask_legal_moves

MAX_REWARD = 1e100
"""Action values are sums of rewards, and must not overflow."""


class GridState(NamedTuple):
    """What a reward function sees of a cell: sorted user and item numbers."""

    users: Array
    items: Array


def load_custom_reward(name: str) -> Callable[[GridState, GridState], float]:
    """Import the reward function `name`, and wrap it to raise `InputError` on any failure."""
    function = import_object(name)

    def call_reward(state: GridState, next_state: GridState) -> float:
        try:
            value = function(state, next_state)
        except Exception as error:
            raise InputError(
                f"The reward {name}, called as (here, there), raised {error!r}."
            ) from error
        if not (isinstance(value, numbers.Real | np.bool_) and _is_in_range(value)):
            raise InputError(
                f"The reward {name} returned {value!r}, not a number within ±{MAX_REWARD:g}."
            )
        return float(value)

    return call_reward


def _is_in_range(value: Any) -> bool:
    """Compare as a Python number, since `MAX_REWARD` overflows NumPy's narrow floats."""
    return bool(abs(value.item() if isinstance(value, np.generic) else value) <= MAX_REWARD)


def update_pair_rewards(grid: Grid, table: Array, changed: Array) -> Array:
    """Return `table` with the moves out of and into the `changed` cells recomputed."""
    stale = np.zeros(len(table), bool)
    stale[changed] = True
    cells, actions = np.nonzero(
        (stale[:, None] | stale[grid.next_cells]) & mask_legal_moves(grid.next_cells)
    )
    targets = grid.next_cells[cells, actions]
    table = table.copy()
    if grid.config.reward == "jaccard":
        table[cells, actions] = compute_jaccard_rewards(grid.members, cells, targets)
        return table

    reward = load_custom_reward(grid.config.reward)
    # Sorting copies, so the function can't mutate the model.
    states: dict[Any, GridState] = {
        cell: GridState(np.sort(grid.members[cell]), np.sort(grid.items[cell]))
        for cell in np.union1d(cells, targets).tolist()
    }
    table[cells, actions] = [
        reward(states[a], states[b]) if len(states[a].users) and len(states[b].users) else 0
        for a, b in zip(cells, targets, strict=True)
    ]
    return table
