"""What all figures share: their style, their protocol line and their two formats."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsweep.reporting.candidates import Candidate
from recsweep.reporting.findings import Findings
from recsweep.words import sanitize_line

WIDTH = 6.8
"""Inches: the text width of a two-column paper."""
MAX_ROWS = 40

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
COLOURS = [BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, "#7A5195", "#8C6D31"]
DARK, GREY, LIGHT_GREY = "#1F2933", "#7B8794", "#E4E7EB"

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "axes.titley": 1.0,
    "font.size": 8,
    "grid.color": LIGHT_GREY,
    "grid.linewidth": 0.6,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "recsweep",
    "text.parse_math": False,  # A dollar sign in a label is literal text.
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    protocol: str
    svg: bytes
    pdf: bytes


@contextmanager
def apply_style() -> Iterator[None]:
    """Apply `_STYLE` over Matplotlib's defaults, ignoring the user's `rcParams`."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        # The page draws such characters with the browser's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def make_panels(
    count: int, height: float, columns: int = 3, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `height` inches tall."""
    columns = 2 if count == 4 else min(count, columns)
    rows = -(-count // columns)
    figure = Figure((WIDTH, rows * height + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def make_row_figure(labels: Sequence[str], x_label: str) -> tuple[Figure, Axes]:
    """A figure with a labelled row at each integer y, the first on top."""
    names = [wrap_text(label, 44) for label in labels]
    lines = max(name.count("\n") for name in names)
    figure, (axes,) = make_panels(1, 0.65 + len(names) * (0.24 + 0.08 * lines))
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.set_xlabel(x_label)
    return figure, axes


def limit_rows(findings: Findings, rows: list[Candidate]) -> tuple[list[Candidate], str]:
    """Return the first `MAX_ROWS` of `rows` and the reference, and a caption on omitted rows."""
    kept = [c for n, c in enumerate(rows) if n < MAX_ROWS or c is findings.reference]
    hidden = len(rows) - len(kept)
    return kept, f" The tables have {hidden} more configurations." if hidden else ""


def wrap_text(text: str, width: int) -> str:
    return textwrap.fill(sanitize_line(text), width, max_lines=3, placeholder="...")


def add_legend(figure: Figure, entries: dict[str, Any], columns: int = 4) -> None:
    labels = [wrap_text(label, 130 // columns - 6) for label in entries]
    figure.legend(list(entries.values()), labels, loc="outside upper center", ncols=columns)


def render(figure: Figure, name: str, caption: str, protocol: str) -> Plot:
    figure.supxlabel(wrap_text(protocol, 130), fontsize=6, color=GREY)
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    figure.set_layout_engine(None)  # Laying out is most of the cost, and once is enough.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Plot(name, caption, protocol, svg.getvalue(), pdf.getvalue())
