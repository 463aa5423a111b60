"""Intervals of test scores, and paired comparisons between configurations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from recsweep.evaluation.protocol import Protocol
from recsweep.reporting.candidates import Candidate, aggregate, get_runs
from recsweep.statistics.crossed_t import ALPHA, Estimate, UserScores, estimate_mean
from recsweep.statistics.holm import adjust_p_values
from recsweep.statistics.seeds import get_failure_score
from recsweep.sweep.storage.record import Trial

Outcome = Literal["better", "worse", "within noise", "identical", "not tested"]


@dataclass(frozen=True)
class Comparison:
    candidate: Candidate
    reference: Candidate
    metric: str
    difference: Estimate | None = None
    """The candidate's score minus the reference's. `None` where they can't be paired."""
    seeds_ahead: int = 0
    p: float = np.nan
    p_holm: float = np.nan
    skip_reason: str = ""
    """Why there is no test."""

    @property
    def outcome(self) -> Outcome:
        if self.skip_reason or not self.difference:
            return "not tested"
        if not self.difference.nonzero_users:
            return "identical"
        if self.p_holm >= ALPHA:
            return "within noise"
        return "better" if self.difference.mean > 0 else "worse"

    @property
    def relative(self) -> float:
        base = aggregate(self.reference.test, self.metric).mean
        return self.difference.mean / abs(base) if self.difference and base else np.nan


def estimate_score(candidate: Candidate, metric: str) -> Estimate | None:
    """A test score with its uncertainty; `None` if no seed completed."""
    completed = [trial for trial in candidate.test if trial.run]
    if not completed:
        return None
    return estimate_mean(_get_scores(candidate, t, metric, completed[0]) for t in candidate.test)


def compare_all(
    pairs: list[tuple[Candidate, Candidate]], metric: str, protocol: Protocol
) -> list[Comparison]:
    """Compare each (candidate, reference), and correct the p-values as one family."""
    results = [_compare(*pair, metric, protocol) for pair in pairs]
    # An untested pair stays in the family, or a crash would ease the others' correction.
    adjusted = adjust_p_values([1.0 if c.skip_reason else c.p for c in results])
    return [
        comparison if comparison.skip_reason else replace(comparison, p_holm=p)
        for comparison, p in zip(results, adjusted, strict=True)
    ]


def _compare(
    candidate: Candidate, reference: Candidate, metric: str, protocol: Protocol
) -> Comparison:
    empty = Comparison(candidate, reference, metric)
    if len(get_runs(reference.test)) < len(reference.test):
        # Counting those as 0, or leaving them out, could make the candidate look better.
        return replace(empty, skip_reason=f"{reference.label} has failed seeds")
    if not get_runs(candidate.test):
        return replace(empty, skip_reason=f"every seed of {candidate.label} failed")
    pairs = list(_match_trials(candidate, reference, protocol))
    if not pairs:
        return replace(empty, skip_reason="they have no seed in common yet")

    means = []

    def iter_differences() -> Iterator[UserScores]:
        for trial, other in pairs:
            base = _get_scores(reference, other, metric, other)
            scores = _get_scores(candidate, trial, metric, other)
            if not np.array_equal(scores.users, base.users):
                raise ValueError(f"{trial.entry} and {other.entry} were tested on different users.")
            values = scores.values.astype(np.float64) - base.values
            means.append(values.mean())
            yield UserScores(values, base.users)

    difference = estimate_mean(iter_differences())
    result = replace(empty, difference=difference, seeds_ahead=sum(bool(m > 0) for m in means))
    if len(pairs) == 1 and (candidate.seeded or reference.seeded):
        return replace(result, skip_reason="one seed can't show how much seeds vary")
    return replace(result, p=difference.p_value, p_holm=difference.p_value)


def _match_trials(
    candidate: Candidate, reference: Candidate, protocol: Protocol
) -> Iterator[tuple[Trial, Trial]]:
    """Trials with the same seed. A constant candidate's trial pairs with any seed."""
    sides = [{trial.seed: trial for trial in c.test} for c in (candidate, reference)]
    constant = [c.is_constant(protocol) for c in (candidate, reference)]
    for seed in sorted(sides[0].keys() | sides[1].keys()):
        trial, other = (
            trials.get(seed) or (next(iter(trials.values()), None) if is_fixed else None)
            for trials, is_fixed in zip(sides, constant, strict=True)
        )
        if trial and other:
            yield trial, other


def _get_scores(candidate: Candidate, trial: Trial, metric: str, fallback: Trial) -> UserScores:
    """A trial's scores. A failed one has `get_failure_score` for each user of `fallback`."""
    source = trial if trial.run else fallback
    values = get_runs([source])[0].per_user[metric]
    users = np.arange(len(values)) if source.users is None else source.users
    if not trial.run:
        failure_score = get_failure_score(run.metrics[metric] for run in get_runs(candidate.test))
        values = np.full(len(values), failure_score)
    return UserScores(values, users)
