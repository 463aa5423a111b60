"""Figures of the test scores: every seed, and the differences from the reference."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from recsweep.reporting import leak
from recsweep.reporting.figures import canvas
from recsweep.reporting.figures.canvas import BLUE, DARK, GREY, RED, Plot
from recsweep.reporting.findings import Findings
from recsweep.sweep.storage.record import INVALID


def draw_strip(axes: Axes, row: int, values: Sequence[float], colour: str) -> None:
    """One dot for each seed, with vertical jitter so that equal values don't overlap."""
    shift = np.linspace(-0.22, 0.22, len(values)) if len(set(values)) > 1 else np.zeros(len(values))
    axes.plot(values, row + shift, "o", color=colour, markersize=3.6, alpha=0.6, markeredgewidth=0)


def plot_seeds(findings: Findings) -> Iterator[Plot]:
    rows, rest = canvas.limit_rows(findings, findings.tested)
    if not rows:
        return
    figure, axes = canvas.make_row_figure(
        [findings.format_label(c) for c in rows], f"Test {findings.objective}"
    )
    for row, candidate in enumerate(rows):
        scores = findings.summaries[candidate]
        values = [v for v, trial in zip(scores.values, candidate.test, strict=True) if trial.run]
        axes.plot(findings.get_interval(candidate), [row, row], color=DARK, linewidth=0.8)
        draw_strip(axes, row, values, GREY if candidate.baseline else BLUE)
        axes.plot([scores.mean], [row], "|", color=DARK, markersize=11, markeredgewidth=1.4)
        if scores.failed:
            axes.plot([0], [row], "x", color=RED, markersize=5)
    caption = (
        f"{findings.objective} of every seed (dots; baselines in grey), with the mean and its 95% "
        "interval over seeds and users. Overlapping intervals don't rule out a real difference: "
        f"models share their test users, and the paired comparison allows for that.{rest}"
    )
    yield canvas.render(figure, "seeds", caption, findings.describe())


def plot_label_leak(findings: Findings) -> Iterator[Plot]:
    if not leak.find_audited(findings):
        return
    shown, rest = canvas.limit_rows(findings, findings.tested)
    rows = [row for c in shown for row in leak.list_scorings(c, findings.sweep.objective)]
    figure, axes = canvas.make_row_figure(
        [label for label, _, _ in rows], f"Test {findings.objective}"
    )
    for row, (_, status, scores) in enumerate(rows):
        draw_strip(axes, row, scores.values, RED if status == INVALID else BLUE)
    caption = f"{findings.objective} of every seed, label-free (blue) and with the leak (orange)."
    yield canvas.render(
        figure, "label-leak", f"{caption} {leak.WARNING}{rest}", findings.describe()
    )


def plot_differences(findings: Findings) -> Iterator[Plot]:
    tested = [c for c, result in findings.comparisons.items() if not result.skip_reason]
    rows, rest = canvas.limit_rows(findings, tested)
    if not (rows and findings.reference):
        return
    x_label = canvas.wrap_text(
        f"Difference in {findings.objective} from {findings.reference.label}", 60
    )
    figure, axes = canvas.make_row_figure([candidate.label for candidate in rows], x_label)
    axes.axvline(0, color=DARK, linewidth=0.8)
    for row, candidate in enumerate(rows):
        comparison = findings.comparisons[candidate]
        if difference := comparison.difference:
            colour = {"better": BLUE, "worse": RED}.get(comparison.outcome, GREY)
            face_colour = "white" if colour == GREY else colour
            axes.plot(difference.interval, [row, row], color=colour, linewidth=1.4)
            axes.plot(
                [difference.mean],
                [row],
                "o",
                color=colour,
                markerfacecolor=face_colour,
                markersize=5,
            )
    caption = (
        f"Paired differences from {findings.reference.label}, with 95% intervals. A filled dot is "
        f"more than noise after Holm's correction; a hollow one is not.{rest}"
    )
    yield canvas.render(figure, "differences", caption, findings.describe())
