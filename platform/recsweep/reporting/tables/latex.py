"""A table as a LaTeX float. It needs only the booktabs package."""

import re
from collections.abc import Iterable

from recsweep.reporting import text
from recsweep.reporting.tables.table import MARKS, TEXT_COLUMNS, Table
from recsweep.words import sanitize_line

_EMPHASIS = {"best": r"\textbf", "second": r"\underline"}
_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # Braced, these can't be read as an argument of the `\\` before them, or form a ligature.
    | {char: f"{{{char}}}" for char in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": "$<$",
        ">": "$>$",
        '"': r"\texttt{\symbol{34}}",
        text.MINUS: "$-$",
        text.NO_VALUE: r"\textendash{}",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
        MARKS["better"]: r"$\uparrow$",
        MARKS["worse"]: r"$\downarrow$",
    }
)


def escape(value: str) -> str:
    return re.sub("-(?=-)", "-{}", sanitize_line(value).translate(_ESCAPES))


def to_latex(table: Table, label: str) -> str:
    headings = table.headings

    def format_row(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def format_cell(index: int, heading: str) -> str:
        escaped = escape(table.rows[index].get(heading, ""))
        emphasis = table.emphasis.get((index, heading))
        return f"{_EMPHASIS[emphasis]}{{{escaped}}}" if emphasis else escaped

    body = [
        format_row(format_cell(row, heading) for heading in headings)
        for row in range(len(table.rows))
    ]
    alignment = "".join("l" if heading in TEXT_COLUMNS else "r" for heading in headings)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape(f'{table.caption} ({table.protocol})')}}}",
        rf"\label{{tab:{label}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_format_group_header(table),
        format_row(escape(table.get_title(heading)) for heading in headings),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _format_group_header(table: Table) -> list[str]:
    cells, rules, first = [], [], 1
    for name, width in table.spans:
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(name)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + width - 1}}}"] if name else []
        first += width
    return [" & ".join(cells) + r" \\", "".join(rules)] if cells else []
