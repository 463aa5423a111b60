"""The biclusters to choose the states from, and the size of grid that they can fill."""

import math

import numpy as np

from recsweep.algos.gridworld.biclusters.mining import Biclusters, MiningResult, mine_biclusters
from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.core.context import FitContext, State
from recsweep.core.errors import InputError
from recsweep.core.histories import Histories

MINING_SETTINGS = {"miner", "min_users", "min_items", "candidates", "mining_budget"}
QUICK_BUDGET = 60
MIN_AUTO_SIZE, MAX_AUTO_SIZE = 20, 40


def mine_pool(
    config: GridworldConfig, log: Histories, context: FitContext
) -> tuple[Biclusters, int]:
    """The pool doesn't depend on the grid size, so a sweep mines it once for all sizes."""

    def build() -> State:
        mined = _run_miner(config, log, context)
        return mined.sample.state() | {"complete": np.array([mined.complete], np.uint8)}

    state = context.shared("biclusters", config.model_dump(include=MINING_SETTINGS), build)
    pool = Biclusters.from_state(state)
    _check_pool_size(config, len(pool), bool(state["complete"][0]))
    preferred = min(max(MIN_AUTO_SIZE, round(math.sqrt(len(log) / 4))), MAX_AUTO_SIZE)
    max_size = max(2, math.isqrt(len(pool) - 1) + 1)
    return pool, config.grid_size or min(preferred, max_size)


def check_pool(config: GridworldConfig, log: Histories) -> None:
    """Raise `InputError` if a short search proves that there are too few biclusters."""
    quick = {"candidates": (config.grid_size or 1) ** 2, "mining_budget": QUICK_BUDGET}
    mined = _run_miner(config.model_copy(update=quick), log, FitContext())
    if mined.complete:
        _check_pool_size(config, len(mined.sample), complete=True)


def _run_miner(config: GridworldConfig, log: Histories, context: FitContext) -> MiningResult:
    return mine_biclusters(
        log,
        config.miner,
        min_users=config.min_users,
        min_items=config.min_items,
        limit=config.candidates,
        rng=context.rng("biclusters"),
        budget=config.mining_budget * 10**6,
        threads=context.threads,
    )


def _check_pool_size(config: GridworldConfig, count: int, complete: bool) -> None:
    needed = (config.grid_size or 1) ** 2
    if count >= needed:
        return
    hints = {
        f"set grid_size to {math.isqrt(count)} or less": count >= 4,
        "leave grid_size unset": 0 < count < 4,
        "lower min_users": config.min_users > 2,
        "lower min_items": config.min_items > 1,
        "raise mining_budget": not complete,
    }
    advice = ", or ".join(hint for hint, applies in hints.items() if applies)
    raise InputError(
        f"Too few biclusters: {count} with min_users {config.min_users} and min_items "
        f"{config.min_items}, where the grid needs {needed}. "
        f"{advice.capitalize() or 'No two users share an item'}."
    )
