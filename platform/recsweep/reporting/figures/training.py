"""Figures of how models trained: learning curves and time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from recsweep.core.histories import Array
from recsweep.reporting.candidates import get_runs
from recsweep.reporting.figures import canvas
from recsweep.reporting.figures.canvas import COLOURS, DARK, GREY, Plot
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables.runs import REST_OF_FIT, average_stage_times

MAX_POINTS = 200
MAX_PANELS = 12


def plot_curves(findings: Findings) -> Iterator[Plot]:
    trained = [c for c in findings.tested if any(run.curves for run in get_runs(c.test))]
    # Each entry's first configuration comes before any entry's second.
    firsts = list({c.entry: c for c in reversed(trained)}.values())
    shown = sorted(trained, key=lambda candidate: candidate not in firsts)[: len(COLOURS)]
    names = list(
        dict.fromkeys(name for c in shown for run in get_runs(c.test) for name in run.curves)
    )
    if not names:
        return
    figure, axes = canvas.make_panels(min(len(names), MAX_PANELS), 2.0)
    for panel, name in zip(axes, names, strict=False):
        for candidate, colour in zip(shown, COLOURS, strict=False):
            seeds = [
                np.array(r.curves[name]) for r in get_runs(candidate.test) if r.curves.get(name)
            ]
            _draw_curve(panel, seeds, colour)
        panel.set_title(canvas.wrap_text(name, 30))
        panel.set_xlabel("step")
        panel.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True))
        panel.yaxis.set_major_locator(ticker.MaxNLocator(5))
    handles = {s.label: Line2D([], [], color=c) for s, c in zip(shown, COLOURS, strict=False)}
    canvas.add_legend(figure, handles, 4 if max(map(len, handles)) < 26 else 2)
    caption = (
        "Learning curves that the final runs recorded on their training data: every seed, thin, "
        "and the mean over the steps that all seeds reached."
    )
    if len(shown) < len(trained) or len(axes) < len(names):
        caption += f" Shown: {len(shown)} of {len(trained)} configurations"
        caption += f" and {len(axes)} of {len(names)} curves."
    yield canvas.render(figure, "curves", caption, findings.describe("training"))


def _draw_curve(axes: Axes, seeds: list[Array], colour: str) -> None:
    if not seeds:
        return
    lines = LineCollection(
        [_sample_points(seed) for seed in seeds], colors=colour, alpha=0.25, linewidths=0.5
    )
    axes.add_collection(lines)
    shortest = min(map(len, seeds))
    mean = _sample_points(np.mean([seed[:shortest] for seed in seeds], axis=0))
    axes.plot(
        *mean.T, color=colour, linewidth=1.4, marker="o" if len(mean) == 1 else "", markersize=3
    )


def _sample_points(points: Array) -> Array:
    kept = np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).astype(int)
    return np.take(points, kept, axis=0)


def plot_stage_times(findings: Findings) -> Iterator[Plot]:
    rows, rest = canvas.limit_rows(findings, [c for c in findings.tested if get_runs(c.test)])
    if not rows:
        return
    seconds: dict[str, Array] = defaultdict(lambda: np.zeros(len(rows)))
    for row, candidate in enumerate(rows):
        for stage, duration in average_stage_times(candidate).items():
            seconds[stage][row] = duration
    grey_stages = {REST_OF_FIT: "#C3CAD2", "evaluation": GREY}
    named = [stage for stage in seconds if stage not in grey_stages]
    figure, axes = canvas.make_row_figure([candidate.label for candidate in rows], "Seconds")
    ends = np.zeros(len(rows))
    handles: dict[str, Any] = {}
    for number, stage in enumerate([*named, *grey_stages]):
        cycle, index = divmod(number, len(COLOURS))
        nonzero = np.flatnonzero(seconds[stage])
        if len(nonzero):
            handles[stage] = axes.barh(
                nonzero,
                seconds[stage][nonzero],
                0.62,
                left=ends[nonzero],
                color=grey_stages.get(stage, COLOURS[index]),
                hatch="////" if cycle and stage in named else None,
                edgecolor="white",
                linewidth=0,
            )
        ends += seconds[stage]
    for row, total in enumerate(ends):
        axes.annotate(
            f"{total:,.2f}",
            (total, row),
            (3, 0),
            textcoords="offset points",
            va="center",
            color=DARK,
            fontsize=7,
        )
    axes.set_xlim(0, max(ends.max(), 0.001) * 1.12)
    canvas.add_legend(figure, handles)
    caption = (
        "Wall-clock time of each stage of a test run, as a mean over seeds. A stage that another "
        f"trial had already computed shows only the time to load it.{rest}"
    )
    yield canvas.render(figure, "time", caption, findings.describe())
