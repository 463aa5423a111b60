"""Cross-fitting: rounds in which a part of the log is counted, and the rest is predicted.

The examples are split in the same way as the evaluation data. No round counts its own targets.
"""

from typing import NamedTuple

import numpy as np

from recsweep.algos.common.episodes import Examples
from recsweep.core.cold_start import draw_input_mask
from recsweep.core.histories import Array, Histories

MAX_ROUNDS = 4
HELD_OUT_SHARE = 0.1
"""A round should hold out little enough for its tables to be like the final ones."""
TARGET_COUNT_RANGE = (3, 16)
"""The minimum and maximum number of each user's last items that are targets."""
CUT_OFFS, PERIOD = (0.85, 0.7, 0.55, 0.4), 0.25
"""As shares of the log's interactions."""
COLD_USER_SHARE, MAX_DRAWS = 0.2, 8
RARE_SHARE, HIDDEN_SHARE = 0.15, 1 / 3
MULTI_TARGET_COST = 4
"""An example with several targets counts as this many."""


class Round(NamedTuple):
    counted: Array
    """A mask of the log's entries."""
    inputs: Histories
    targets: Histories

    def hide_rare_items(self, log: Histories, rng: np.random.Generator) -> "Round":
        """Exclude a few rare items from `counted`, so that they look new but remain targets.

        From them the model learns how to score an item that has a description and no readers.
        """
        counts = np.bincount(log.items[self.counted], minlength=log.n_items)
        rare = counts <= np.quantile(counts[counts > 0], RARE_SHARE)
        hidden = rare & (rng.random(len(counts)) < HIDDEN_SHARE)
        return self._replace(counted=self.counted & ~hidden[log.items])

    def filter_items(self, known_items: Array) -> "Round":
        """The examples that have an input and a target among `known_items`.

        The other items are new, and in a catalogue that was made from the whole log that alone
        makes them likely targets. Nothing may learn that, so they are not negatives either.
        """
        targets = self.targets.where(known_items[self.targets.items])
        usable = np.flatnonzero(self.inputs.lengths * targets.lengths)
        return Round(self.counted, self.inputs.take(usable), targets.take(usable))


def make_rounds(
    log: Histories, split: str, examples: int, rng: np.random.Generator, limit: int = MAX_ROUNDS
) -> list[Round]:
    """Up to `limit` rounds for `split`, with at most about `examples` in total."""
    if split == "cold-start":
        return _split_cold_users(log, examples // MULTI_TARGET_COST, rng, limit)
    if split == "time" and log.times is not None:
        return _split_by_time(log, log.times, examples // MULTI_TARGET_COST, rng, limit)
    return _split_next_items(log, examples, rng, limit)


def _split_next_items(
    log: Histories, examples: int, rng: np.random.Generator, limit: int
) -> list[Round]:
    depths = np.minimum(log.lengths // 2, np.clip(examples // len(log), *TARGET_COUNT_RANGE))
    users = rng.permutation(len(log))
    users = users[np.cumsum(depths[users]) - depths[users] < examples]
    count = np.clip(np.ceil(depths[users].sum() / (HELD_OUT_SHARE * len(log.items))), 1, limit)
    rows, ages, rounds = log.rows, log.ages, []
    for group in np.array_split(users, int(count)):
        held_out = np.isin(rows, group) & (ages < depths[rows])
        batch = Examples.from_targets(log, np.flatnonzero(held_out)).make_batch(rng)
        rounds.append(Round(~held_out, batch.inputs, batch.targets))
    return rounds


def _split_by_time(
    log: Histories, times: Array, examples: int, rng: np.random.Generator, limit: int
) -> list[Round]:
    rounds = []
    for share in CUT_OFFS[:limit]:
        start, end = np.quantile(times, [share, min(1, share + PERIOD)])
        inputs, targets = log.where(times < start), log.where((start <= times) & (times <= end))
        users = rng.permutation(np.flatnonzero(inputs.lengths * targets.lengths))
        users = users[: -(-examples // limit)]
        rounds.append(Round(times < start, inputs.take(users), targets.take(users)))
    return rounds


def _split_cold_users(
    log: Histories, examples: int, rng: np.random.Generator, limit: int
) -> list[Round]:
    size = int(np.clip(COLD_USER_SHARE * len(log), 1, max(examples, 1)))
    count = int(np.clip(examples // size, 1, limit))
    draws = np.clip(examples // (count * size), 1, MAX_DRAWS)
    rounds = []
    for users in np.array_split(rng.permutation(len(log))[: count * size], count):
        histories = log.take(np.tile(users, draws))
        is_input, counted = draw_input_mask(histories, rng), ~np.isin(log.rows, users)
        rounds.append(Round(counted, histories.where(is_input), histories.where(~is_input)))
    return rounds
