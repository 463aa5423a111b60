"""Training examples, split from the log in the same way as the evaluation data."""

from typing import NamedTuple

import numpy as np

from recsweep.algos.common.cross_fitting import Subset
from recsweep.algos.common.episodes import (
    Examples,
    mask_last_items,
    resolve_prefixes,
    split_by_user,
)
from recsweep.algos.reweighting.config import ChrlPlusConfig
from recsweep.core.cold_start import count_inputs
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories

EXAMPLE_BUDGET = 12_000
"""Training needs fewer. The fallback's test needs its quarter of these, to see a small gain."""
LATER_SHARE = 0.2
COLD_USER_SHARE = 0.25
MAX_COLD_USERS = 4096


class Task(NamedTuple):
    subset: Subset
    """What the base learns from. The examples have its item numbers."""
    training: Examples
    validation: Examples


def make_task(config: ChrlPlusConfig, train: Histories, context: FitContext) -> Task:
    """The examples for `context.split`. Each has an input and a target that the base knows."""
    rng = context.rng("held back")
    if context.split == "cold-start":
        subset, examples = _split_cold_users(config, train, rng)
    elif context.split == "time" and train.times is not None:
        subset, examples = _split_by_time(config, train, train.times)
    else:
        subset, examples = _split_next_item(config, train)
    examples = examples.take((examples.cuts > 0) & (examples.cuts < examples.ends))
    return Task(subset, *map(examples.take, split_by_user(examples.users, config.fallback, rng)))


def _split_next_item(config: ChrlPlusConfig, train: Histories) -> tuple[Subset, Examples]:
    prefixes = resolve_prefixes(config.prefixes, len(train), EXAMPLE_BUDGET)
    is_target = mask_last_items(train, prefixes)
    subset = Subset(train, ~(is_target & config.cross_fit), f"without {prefixes} last items")
    log, targets = subset.renumber(train), np.flatnonzero(is_target[subset.has_item[train.items]])
    return subset, Examples.from_targets(log, targets)


def _split_by_time(
    config: ChrlPlusConfig, train: Histories, times: Array
) -> tuple[Subset, Examples]:
    """Each user has their own cut-off: one date for all would leave few users on both sides."""
    first, last = (end.reduceat(times, train.indptr[:-1]) for end in (np.minimum, np.maximum))
    counts = train.where(times > (last - LATER_SHARE * (last - first))[train.rows]).lengths
    later = train.ages < counts[train.rows]
    subset = Subset(train, ~(later & config.cross_fit), "without the last period")
    log = subset.renumber(train)
    return subset, Examples(log, np.arange(len(log)), train.lengths - counts, log.lengths)


def _split_cold_users(
    config: ChrlPlusConfig, train: Histories, rng: np.random.Generator
) -> tuple[Subset, Examples]:
    count = min(int(COLD_USER_SHARE * len(train)), MAX_COLD_USERS)
    cold = rng.permutation(len(train)) < count
    subset = Subset(train, ~(cold[train.rows] & config.cross_fit), "without cold users")
    log = subset.renumber(train)
    users = np.repeat(
        np.flatnonzero(cold), resolve_prefixes(config.prefixes, count, EXAMPLE_BUDGET)
    )
    ends = log.lengths[users]
    return subset, Examples(log, users, count_inputs(ends), ends, shuffled=True)
