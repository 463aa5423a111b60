"""Figures of what the agents learned: the reviser's kept share and the grid's policy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from recsweep.reporting.candidates import Candidate, get_runs
from recsweep.reporting.figures import canvas
from recsweep.reporting.figures.canvas import BLUE, DARK, Plot
from recsweep.reporting.figures.scores import draw_strip
from recsweep.reporting.findings import Findings

MAX_GRIDS = 4
_COLORMAP = LinearSegmentedColormap.from_list("value", ["#F7FBFF", "#4A9BD1"])


def plot_kept_share(findings: Findings) -> Iterator[Plot]:
    shares = {
        candidate: [
            run.diagnostics["kept_share"]
            for run in get_runs(candidate.test)
            if "kept_share" in run.diagnostics
        ]
        for candidate in findings.tested
    }
    rows, rest = canvas.limit_rows(findings, [c for c in shares if shares[c]])
    if not rows:
        return
    figure, axes = canvas.make_row_figure([c.label for c in rows], "Share of the history kept")
    for row, candidate in enumerate(rows):
        draw_strip(axes, row, shares[candidate], BLUE)
        axes.plot(
            [np.mean(shares[candidate])], [row], "|", color=DARK, markersize=11, markeredgewidth=1.4
        )
    axes.set_xlim(-0.02, 1.02)
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    caption = (
        "The share of a history that the agent keeps, for every seed, and the mean. At 100% "
        f"the agent changes nothing, and the score is its base model's.{rest}"
    )
    yield canvas.render(figure, "kept-share", caption, findings.describe("training"))


def plot_policies(findings: Findings) -> Iterator[Plot]:
    grids: dict[str, tuple[Candidate, int, dict[str, Any]]] = {}
    for candidate in findings.tested:
        for trial in candidate.test:
            if trial.run and "grid" in trial.run.diagnostics:
                grids.setdefault(
                    candidate.entry, (candidate, trial.seed, trial.run.diagnostics["grid"])
                )
    shown = list(grids.values())[:MAX_GRIDS]
    if not shown:
        return
    figure, axes = canvas.make_panels(len(shown), 3.0 if len(shown) > 1 else 3.8, columns=2)
    for panel, (candidate, seed, grid) in zip(axes, shown, strict=True):
        draw_grid(figure, panel, grid)
        panel.set_title(canvas.wrap_text(f"{candidate.label}, seed {seed}", 50))
    caption = (
        "The learned policy on the grid of biclusters, for the first seed. An arrow is the "
        "cell's best move, a dot is staying, and the shade is the cell's value."
    )
    if len(shown) < len(grids):
        caption += f" Shown: {len(shown)} of {len(grids)} models."
    yield canvas.render(figure, "policy", caption, findings.describe("training"))


def draw_grid(figure: Figure, axes: Axes, grid: dict[str, Any]) -> None:
    size = grid["size"]
    image = axes.imshow(np.array(grid["value"], float), cmap=_COLORMAP, interpolation="none")
    moves = np.array(grid["moves"], float)[np.array(grid["policy"])]
    lengths = np.linalg.norm(moves, axis=-1)
    rows, columns = np.nonzero(lengths)
    down, right = (moves[rows, columns] / lengths[rows, columns, None]).T
    # Drawn in data units, in which rows count downwards as they do in the image.
    axes.quiver(
        columns, rows, right, down,
        angles="xy", scale_units="xy", scale=1.5, pivot="middle", units="xy",
        width=0.07, headwidth=4.5, headlength=4.5, headaxislength=4, color=DARK,
    )  # fmt: skip
    rows, columns = np.nonzero(lengths == 0)
    axes.plot(columns, rows, ".", color=DARK, markersize=min(5, 60 / size))
    axes.set(xticks=[], yticks=[], xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5))
    axes.spines[:].set_visible(True)
    figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label="value")
