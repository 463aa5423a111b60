"""Figures of the effects of the swept settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from recsweep.core.histories import Array
from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate
from recsweep.reporting.figures import canvas
from recsweep.reporting.figures.canvas import BLUE, DARK, GREY, ORANGE, RED, Plot
from recsweep.reporting.findings import Exploration, Findings
from recsweep.statistics.importance import is_number

LOG_SCALE_RATIO = 30
MAX_LEVELS = {"validation": 4, "test": 8}
"""Up to this many numeric values of a search or a grid are evenly spaced, with a tick each."""
MAX_LABELLED_LINES = 5

_MARKERS: dict[str, dict[str, Any]] = {
    "mean": {"marker": "o", "color": BLUE, "markersize": 4},
    "stopped early": {
        "marker": "o",
        "color": GREY,
        "markerfacecolor": "white",
        "markersize": 4,
    },
    "has failed seeds": {"marker": "x", "color": RED, "markersize": 7, "zorder": 3},
    "chosen": {
        "marker": "*",
        "color": DARK,
        "markerfacecolor": ORANGE,
        "markersize": 10,
        "markeredgewidth": 0.5,
    },
}


def plot_scores(findings: Findings) -> Iterator[Plot]:
    entries = list(dict.fromkeys(candidate.entry for candidate in findings.candidates))
    for explored in findings.explorations:
        height = 2.8 if explored.part == "test" and len(explored.settings) > 1 else 2.1
        figure, axes = canvas.make_panels(len(explored.settings), height, sharey=True)
        handles: dict[str, Any] = {}
        for panel, name in zip(axes, explored.settings, strict=True):
            handles |= _draw_panel(panel, name, explored, findings.sweep.objective)
            if (spec := panel.get_subplotspec()) and spec.is_first_col():
                panel.set_ylabel(f"{explored.part.capitalize()} {findings.objective}")
        canvas.add_legend(figure, handles, columns=5)
        kind = "search" if explored.part == "validation" else "grid"
        caption = (
            f"{explored.entry}: {findings.objective} against each swept setting, over the {kind}'s "
            f"{len(explored.trials)} configurations."
        )
        if len(explored.settings) > 1:
            caption += " The other swept settings vary within a panel."
        name = f"settings-{entries.index(explored.entry) + 1}-{text.make_slug(explored.entry)}"
        protocol = f"{explored.entry} on {findings.describe(explored.part)}"
        yield canvas.render(figure, name, caption, protocol)


def _draw_panel(axes: Axes, name: str, explored: Exploration, objective: str) -> dict[str, Any]:
    """Draw one setting, and return the legend's handles."""
    tried = list(explored.trials)
    scores = [aggregate(explored.trials[candidate], objective) for candidate in tried]
    x = _configure_x_axis(axes, [c.swept.get(name) for c in tried], MAX_LEVELS[explored.part])
    means = np.array([score.mean for score in scores])
    seeds = np.repeat(x, [len(score.values) for score in scores])
    values = np.concatenate([score.values for score in scores])
    handles = {}
    (handles["one seed"],) = axes.plot(
        seeds, values, ".", color=GREY, alpha=0.5, markersize=5, markeredgewidth=0
    )
    kinds = np.array(
        [
            "chosen"
            if candidate.final and explored.part == "validation"
            else "has failed seeds"
            if score.failed
            else "stopped early"
            if candidate.stopped
            else "mean"
            for candidate, score in zip(tried, scores, strict=True)
        ]
    )
    for kind, style in _MARKERS.items():
        if (selected := kinds == kind).any():
            (handles[kind],) = axes.plot(x[selected], means[selected], linestyle="none", **style)
    if explored.part == "test":
        _join_cells(axes, name, tried, x, means)
    axes.set_xlabel(canvas.wrap_text(name, 30))
    axes.grid(axis="y")
    return handles


def _join_cells(axes: Axes, name: str, cells: list[Candidate], x: Array, means: Array) -> None:
    """A line through the cells of a grid that differ in this setting alone."""
    rest = np.array(
        [text.format_settings({k: v for k, v in c.swept.items() if k != name}) for c in cells]
    )
    labels = list(dict.fromkeys(rest))
    named = 1 < len(labels) <= MAX_LABELLED_LINES
    lines = []
    for number, label in enumerate(labels):
        selected = np.flatnonzero(rest == label)
        selected = selected[np.argsort(x[selected])]
        colour = canvas.COLOURS[number] if named else BLUE
        lines += axes.plot(
            x[selected], means[selected], "o-", color=colour, linewidth=1, markersize=4, zorder=2.1
        )
    if named:
        names = [canvas.wrap_text(label, 34) for label in labels]
        axes.legend(lines, names, fontsize=6, loc="upper left", bbox_to_anchor=(0, -0.24))


def _configure_x_axis(axes: Axes, values: list[Any], max_levels: int) -> Array:
    """Set up the x axis for a setting's values, and return their x coordinates."""
    numeric = all(map(is_number, values))
    if numeric and len(set(values)) > max_levels:
        if min(values) > 0 and max(values) / min(values) >= LOG_SCALE_RATIO:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(ticker.NullLocator())
        else:
            is_integer = all(isinstance(value, int) for value in values)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=is_integer))
        return np.array(values, float)
    levels = (
        sorted(set(values)) if numeric else [v for n, v in enumerate(values) if v not in values[:n]]
    )
    names = [canvas.wrap_text(text.format_value(level), 14) for level in levels]
    axes.set_xticks(range(len(levels)), names, rotation=40 if sum(map(len, names)) > 28 else 0)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    return np.array([levels.index(value) for value in values])


def plot_importance(findings: Findings) -> Iterator[Plot]:
    bars = [
        (f"{entry}: {name}", share, canvas.COLOURS[number % len(canvas.COLOURS)])
        for number, (entry, shares) in enumerate(findings.importances.items())
        for name, share in shares.items()
    ]
    if not bars:
        return
    labels, shares, colours = zip(*bars, strict=True)
    figure, axes = canvas.make_row_figure(
        labels, f"Share of the explained variance in {findings.objective}"
    )
    container = axes.barh(range(len(bars)), shares, 0.62, color=colours)
    axes.bar_label(container, fmt="{:.0%}", padding=3, fontsize=7)
    axes.set_xlim(0, 1.07)
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    caption = (
        "How much each setting matters within the range tried, from the configurations' "
        "means. A model's shares add up to 100% even where its scores barely differ. They are "
        "exact for a grid; for a search they are fANOVA's estimate, rough if it is small."
    )
    yield canvas.render(figure, "importance", caption, findings.describe(findings.explored_parts))
