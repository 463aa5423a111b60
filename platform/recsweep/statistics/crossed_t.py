"""A t interval and t test for a mean over users and seeds, both taken as random effects.

The two are crossed: every seed scores the same users, or some of the same. The mean's variance is
split into a part from each by the method of moments, and Banerjee's interval (Sankhya 22, 1960)
joins the parts, each with its own Student's t. Nothing is resampled, and the work is one pass over
the scores. On differences between two models, it is a paired test.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from recsweep.core.histories import Array

ALPHA = 0.05
MIN_P = 1e-12


class UserScores(NamedTuple):
    """One seed's score, or difference of two models' scores, for each of its test users."""

    values: Array
    users: Array
    """Distinct indices, which identify the same users under every seed."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    seeds: int
    users: int
    se_seeds: float
    """The standard error that more seeds would reduce."""
    se_users: float
    """The standard error that all seeds share, because they share their users."""
    se_given_seeds: float
    """The standard error from the sampling of users alone, with these seeds held fixed."""
    sd_users: float
    """The spread of users' scores, each averaged over seeds."""
    nonzero_users: int

    def compute_margin(self, alpha: float = ALPHA) -> float:
        """Half the interval's width.

        Each source has its own t, as in Banerjee's interval. Percentiles of resampled seeds, or
        one pooled t, give intervals that are too short when seeds are few.
        """
        if self.users < 2:
            return np.inf
        t_seeds, t_users = special.stdtrit([max(self.seeds - 1, 1), self.users - 1], alpha / 2)
        both = np.hypot(t_seeds * self.se_seeds, t_users * self.se_users)
        # A few seeds can agree by chance, which does not reduce the error from sampling users.
        return float(max(both, abs(t_users) * self.se_given_seeds))

    @property
    def interval(self) -> tuple[float, float]:
        margin = self.compute_margin()
        return self.mean - margin, self.mean + margin

    @property
    def p_value(self) -> float:
        """Two-sided, for a true mean of zero: the level at which the interval's bound is zero."""

        def get_gap(log_alpha: float) -> float:
            return self.compute_margin(np.exp(log_alpha)) - abs(self.mean)

        if self.users < 2 or get_gap(0) >= 0:
            return 1.0
        lowest = np.log(MIN_P)
        p = MIN_P if get_gap(lowest) <= 0 else float(np.exp(optimize.brentq(get_gap, lowest, 0)))
        # Lower bound from the two-sided sign test on the users on whom the models differ.
        return min(1.0, max(p, 2.0 ** (1 - self.nonzero_users)))

    @property
    def effect_size(self) -> float:
        """Cohen's d for pairs: the mean in standard deviations over users."""
        return self.mean / self.sd_users if self.sd_users > 0 else np.nan


def estimate_mean(seeds: Iterable[UserScores]) -> Estimate:
    """Estimate the mean over seeds of the mean over users."""
    means = []
    within = 0.0  # Each seed mean's own variance from the sampling of users, summed.
    totals = np.zeros((3, 0))  # For each user: seed count, summed scores, summed residuals.
    for values, users in seeds:
        n = len(values)
        means.append(values.mean(dtype=np.float64))
        residuals = (values - means[-1]) / np.sqrt(max(n * (n - 1), 1))
        within += float(np.square(residuals).sum())
        if (missing := users.max() + 1 - totals.shape[1]) > 0:
            totals = np.pad(totals, [(0, 0), (0, missing)])
        totals[0][users] += 1
        totals[1][users] += values
        totals[2][users] += residuals

    counts, sums, residual_sums = totals[:, totals[0] > 0]
    n_seeds = len(means)
    given_seeds = np.square(residual_sums).sum() / n_seeds**2
    from_seeds, from_users = 0.0, given_seeds
    if n_seeds > 1:
        from_seeds = np.var(means, ddof=1) / n_seeds
        # The covariance of two seeds' means. The remaining variance from sampling users is in
        # `from_seeds`, and must not be counted twice.
        from_users = max(0.0, (n_seeds * given_seeds - within / n_seeds) / (n_seeds - 1))
    return Estimate(
        mean=float(np.mean(means)),
        seeds=n_seeds,
        users=len(counts),
        se_seeds=float(np.sqrt(from_seeds)),
        se_users=float(np.sqrt(from_users)),
        se_given_seeds=float(np.sqrt(given_seeds)),
        sd_users=float(np.std(sums / counts, ddof=1)) if len(counts) > 1 else np.nan,
        nonzero_users=int(np.count_nonzero(sums)),
    )
