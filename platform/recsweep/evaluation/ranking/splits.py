"""Ways to hold data out. Applied again to its own training part, each gives validation data."""

from datetime import UTC, date, datetime, time
from typing import NamedTuple

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.cold_start import draw_input_mask
from recsweep.core.errors import InputError, NoValidationError
from recsweep.core.histories import Array, Histories
from recsweep.core.seeding import make_rng
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.ranking.protocol import TEST_SHARE, RankingProtocol

MIN_RECORDS = 4
COLD_USER_SHARE = 0.2


class SplitMasks(NamedTuple):
    """Masks over a log's entries."""

    train: Array
    inputs: Array
    targets: Array


def get_keep_mask(log: Histories, protocol: RankingProtocol) -> Array:
    """A mask of the entries that pass the protocol's filters."""
    keep = np.ones(len(log.items), bool)
    if protocol.lowest_rating is not None and log.ratings is not None:
        keep = log.ratings >= protocol.lowest_rating
    per_item = protocol.k_core or 0
    per_user = max(per_item, MIN_RECORDS if protocol.split == "leave-one-out" else 0)
    while per_user:
        in_core = np.repeat(np.diff(compute_offsets(keep)[log.indptr]) >= per_user, log.lengths)
        if per_item:
            in_core &= np.bincount(log.items, keep)[log.items] >= per_item
        keep, before = keep & in_core, keep
        if not per_item or np.array_equal(keep, before):
            break
    return keep


def filter_log(log: Histories, protocol: RankingProtocol) -> Histories:
    """Return `log` after the filters of `protocol`. Emptied rows stay, so user indices hold."""
    return log if (keep := get_keep_mask(log, protocol)).all() else log.where(keep)


def split_log(
    log: Histories, protocol: RankingProtocol, part: Part, seed: int, parts: Array | None = None
) -> SplitMasks:
    """`parts` marks each entry of a fixed split as training (0), validation (1) or test (2)."""
    if parts is not None and (part == "test" or parts.any()):
        earlier = parts < (2 if part == "test" else 1)
        return SplitMasks(train=earlier, inputs=earlier, targets=~earlier)
    if protocol.split in ("leave-one-out", "fixed"):
        return split_leave_one_out(log)
    if protocol.split == "cold-start":
        cold = draw_cold_users(log, part, seed)
        return split_cold_start(log, cold, make_rng(seed, f"{part} split"))
    return split_by_time(log, protocol.cutoff if part == "test" else None)


def split_leave_one_out(log: Histories) -> SplitMasks:
    last = np.zeros(len(log.items), bool)
    last[log.indptr[1:][log.lengths > 0] - 1] = True
    return SplitMasks(train=~last, inputs=~last, targets=last)


def draw_cold_users(log: Histories, part: Part, seed: int) -> Array:
    """A mask of the fifth of the users who are held out.

    The test users are the same for every seed and whatever their rows hold, so that no search
    trains on them or scores them.
    """
    pool = np.arange(len(log)) if part == "test" else np.flatnonzero(log.lengths)
    rng = make_rng(0 if part == "test" else seed, f"cold {part} users")
    cold = np.zeros(len(log), bool)
    cold[rng.choice(pool, round(COLD_USER_SHARE * len(pool)), replace=False)] = True
    return cold


def split_cold_start(log: Histories, cold: Array, rng: np.random.Generator) -> SplitMasks:
    """The `cold` users are unseen in training, and a random tenth of their items is input."""
    is_cold, inputs = cold[log.rows], draw_input_mask(log, rng)
    return SplitMasks(train=~is_cold, inputs=is_cold & inputs, targets=is_cold & ~inputs)


def split_by_time(log: Histories, cutoff: date | None) -> SplitMasks:
    """Hold out the entries at or after one timestamp, so that equal times are in the same part."""
    if log.times is None:
        raise InputError(
            "the time split needs the date or time of each interaction, and this data has only "
            "their order. Use the leave-one-out split."
        )
    start = datetime.combine(cutoff, time(), UTC).timestamp() if cutoff else _find_cutoff(log.times)
    earlier = log.times < start
    return SplitMasks(train=earlier, inputs=earlier, targets=~earlier)


def _find_cutoff(times: Array) -> float:
    """The time that comes nearest to holding out `TEST_SHARE`, leaving neither part empty."""
    timestamps, counts = np.unique(times, return_counts=True)
    if len(timestamps) < 2:
        raise NoValidationError("the time split needs more distinct times than this data has.")
    before = np.cumsum(counts)[:-1]
    return float(timestamps[1 + np.abs(before - (1 - TEST_SHARE) * len(times)).argmin()])
