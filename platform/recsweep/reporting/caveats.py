"""The warnings and notes shown with the verdict."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from recsweep.reporting import leak, text
from recsweep.reporting.candidates import get_runs
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables import published
from recsweep.words import format_count

BOUNDARY_SHARE = 0.05
"""The share of a range, on its scale, that counts as a boundary: Optuna seldom samples a bound."""
NATURAL_LIMITS = (0, 1)
"""Most settings that reach these can go no further, as a decay of 1 or a count of 1."""


def collect_warnings(findings: Findings) -> list[str]:
    lines = published.list_mismatches(findings)
    if leak.find_audited(findings):
        lines.append(leak.WARNING)
    if failures := findings.failures:
        names = text.join_names(list(dict.fromkeys(trial.entry for trial in failures)))
        lines.append(
            f"{format_count(len(failures), 'trial')} failed ({names}); each counts as 0 or less."
        )
    collapsed = [
        f"{candidate.label} ({scores.collapsed - scores.failed} of {len(scores.values)})"
        for candidate, scores in findings.summaries.items()
        if scores.collapsed > scores.failed
    ]
    if collapsed:
        lines.append(
            f"Seeds collapsed to under half of the best seed's score: {text.join_names(collapsed)}."
        )
    if findings.test_users_vary and any(c.validation for c in findings.candidates):
        lines.append(
            "Each seed of this sweep had its own test users, and other seeds were validated on "
            "them, so what was chosen on validation data has an optimistic score. Run it again."
        )
    if (scorings := findings.sweep.test_scorings) > 1:
        lines.append(
            f"The test data has been scored {scorings} times in this directory. If what you saw "
            "changed what you ran, these scores are optimistic."
        )
    return lines


def collect_notes(findings: Findings) -> list[str]:
    """Return the notes from the paper, the searches, the data, the sweep and the models."""
    completed = [(c.entry, run) for c in findings.tested for run in get_runs(c.test)]
    totals = Counter(entry for entry, _ in completed)
    note_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for entry, run in completed:
        for note in dict.fromkeys(run.notes):
            note_counts[note][entry] += 1

    lines = [*published.list_notes(findings), *iter_boundary_notes(findings)]
    lines += [*findings.data.notes, *findings.sweep.notes]
    for note, counts in note_counts.items():
        names = [
            entry if n == totals[entry] else f"{entry} ({n} of {totals[entry]} runs)"
            for entry, n in counts.items()
        ]
        lines.append(note if counts == totals and len(names) > 1 else f"{', '.join(names)}: {note}")
    return lines


def iter_boundary_notes(findings: Findings) -> Iterator[str]:
    """Yield a note for each search whose best value lies at the edge of its range."""
    entries = findings.sweep.config.get("models", {})
    for candidate in findings.tested:
        search = entries.get(candidate.base or candidate.entry, {}).get("search", {})
        edges = [
            f"{name}={text.format_value(value)} ({edge})"
            for name, value in candidate.swept.items()
            if name in search and (edge := _describe_boundary(value, search[name]))
        ]
        if edges:
            yield (
                f"The best values for {candidate.entry} lie at the edge of its search: "
                f"{', '.join(edges)}. A wider range may do better."
            )


def _describe_boundary(value: Any, space: list[Any] | dict[str, Any]) -> str:
    bounds = space if isinstance(space, list) else [space["low"], space["high"]]
    if not all(type(v) in (int, float) for v in [value, *bounds]):
        return ""
    low, high = min(bounds), max(bounds)
    if isinstance(space, list):
        if len(set(space)) < 3:  # Of two choices, each is an edge.
            return ""
        at_low, at_high = value <= low, value >= high
    else:
        scale = math.log if space.get("log") and value > 0 else float
        margin = BOUNDARY_SHARE * (scale(high) - scale(low))
        at_low, at_high = scale(value) < scale(low) + margin, scale(value) > scale(high) - margin
    if at_low and low not in NATURAL_LIMITS:
        return f"from {text.format_value(low)}"
    return f"up to {text.format_value(high)}" if at_high and high not in NATURAL_LIMITS else ""
