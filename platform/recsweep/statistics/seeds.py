"""One score across seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

COLLAPSE_SHARE = 0.5


@dataclass(frozen=True)
class SeedSummary:
    values: list[float]
    """A failed seed has the value of `get_failure_score`."""
    failed: int
    mean: float
    sd: float
    """NaN for a single seed."""
    worst: float
    collapsed: int
    """Seeds that failed, or trail the best seed by over half of its absolute score."""

    @property
    def collapse_rate(self) -> float:
        return self.collapsed / len(self.values)


def get_failure_score(scores: Iterable[float | None]) -> float:
    """Return what a failed seed counts as: 0, or the lowest of `scores` if that is negative."""
    return min([0.0, *(score for score in scores if score is not None)])


def summarise_seeds(scores: Sequence[float | None]) -> SeedSummary:
    """Summarise one score for each seed, `None` where the seed failed."""
    failed = np.array([score is None for score in scores])
    failure_score = get_failure_score(scores)
    values = np.array([failure_score if score is None else score for score in scores])
    # The best seed is the reference, since the median is itself collapsed once most seeds are.
    collapsed = failed | (values < values.max() - (1 - COLLAPSE_SHARE) * abs(values.max()))
    return SeedSummary(
        values=values.tolist(),
        failed=int(failed.sum()),
        mean=float(values.mean()),
        sd=float(values.std(ddof=1)) if len(values) > 1 else np.nan,
        worst=float(values.min()),
        collapsed=int(collapsed.sum()),
    )
