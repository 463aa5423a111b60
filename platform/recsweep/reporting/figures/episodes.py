"""The figure of interactive episodes: return by turn, and the share of users still present."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.lines import Line2D

from recsweep.reporting.candidates import get_runs
from recsweep.reporting.figures import canvas
from recsweep.reporting.figures.canvas import COLOURS, Plot
from recsweep.reporting.findings import Findings

PANELS = {"return": "Return so far", "present": "Share of users still present"}
LINE_STYLES: tuple[Literal["-", "--", ":"], ...] = ("-", "--", ":")


def plot_by_turn(findings: Findings) -> Iterator[Plot]:
    completed = [candidate for candidate in findings.tested if get_runs(candidate.test)]
    if not (completed and "by_turn" in get_runs(completed[0].test)[0].diagnostics):
        return
    shown = completed[: len(COLOURS) * len(LINE_STYLES)]
    figure, axes = canvas.make_panels(len(PANELS), 2.8)
    handles = {}
    for i, candidate in enumerate(shown):
        cycle, index = divmod(i, len(COLOURS))
        colour, style = COLOURS[index], LINE_STYLES[cycle]
        handles[candidate.label] = Line2D([], [], color=colour, linestyle=style)
        for panel, name in zip(axes, PANELS, strict=True):
            seeds = np.array([run.diagnostics["by_turn"][name] for run in get_runs(candidate.test)])
            turns = np.arange(1, seeds.shape[1] + 1)
            panel.plot(turns, seeds.mean(0), color=colour, linestyle=style, linewidth=1.3)
            panel.fill_between(turns, seeds.min(0), seeds.max(0), color=colour, alpha=0.15, lw=0)
    for panel, title in zip(axes, PANELS.values(), strict=True):
        panel.set_title(title)
        panel.set_xlabel("turn")
        panel.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    axes[1].set_ylim(0, 1.03)
    axes[1].yaxis.set_major_formatter(ticker.PercentFormatter(1))
    canvas.add_legend(figure, handles, 4 if max(map(len, handles)) < 26 else 2)
    caption = (
        "The mean return over all test users after each turn, and the share of them who were "
        "still offered an item. Lines are means over completed seeds, and bands span those seeds."
    )
    if len(shown) < len(completed):
        caption += f" Shown: {len(shown)} of {len(completed)} configurations."
    yield canvas.render(figure, "by-turn", caption, findings.describe())
