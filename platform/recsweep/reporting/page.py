"""The report as one HTML page that needs no other file and makes no request."""

import base64
from dataclasses import dataclass

import jinja2
import yaml

from recsweep.reporting import leak, text
from recsweep.reporting.caveats import collect_notes
from recsweep.reporting.figures import agents, canvas, episodes, scores, settings, training
from recsweep.reporting.figures.canvas import Plot
from recsweep.reporting.findings import Findings, collect_findings
from recsweep.reporting.tables import published
from recsweep.reporting.tables import runs as run_tables
from recsweep.reporting.tables import scores as score_tables
from recsweep.reporting.tables.table import TEXT_COLUMNS, Table
from recsweep.reporting.verdict import Verdict, build_verdict
from recsweep.sweep.storage.record import Sweep
from recsweep.words import format_count


@dataclass(frozen=True)
class Chapter:
    """The report's content for one data set."""

    findings: Findings
    prefix: str
    """The prefix of its file names."""
    verdict: Verdict
    notes: list[str]
    sections: dict[str, list[Table | Plot]]

    @property
    def tables(self) -> list[Table]:
        return [x for part in self.sections.values() for x in part if isinstance(x, Table)]

    @property
    def plots(self) -> list[Plot]:
        return [x for part in self.sections.values() for x in part if isinstance(x, Plot)]


def build_chapters(sweep: Sweep) -> list[Chapter]:
    with canvas.apply_style():
        return [
            Chapter(
                result,
                f"{number}-{text.make_slug(result.data.name)}-" if len(sweep.data) > 1 else "",
                build_verdict(result),
                collect_notes(result),
                _build_sections(result),
            )
            for number, result in enumerate(collect_findings(sweep), start=1)
        ]


def _build_sections(findings: Findings) -> dict[str, list[Table | Plot]]:
    sections: dict[str, list[Table | Plot]] = {
        "Beside the paper": [published.build_table(findings)],
        "Label leak": [leak.build_table(findings), *scores.plot_label_leak(findings)],
        "Results": [
            score_tables.tabulate_results(findings),
            *scores.plot_seeds(findings),
            *episodes.plot_by_turn(findings),
            score_tables.tabulate_metrics(findings),
            score_tables.tabulate_other_metrics(findings),
            score_tables.tabulate_by_history(findings),
            score_tables.tabulate_by_target(findings),
        ],
        "Comparisons": [
            score_tables.tabulate_comparisons(
                findings, "comparisons", list(findings.comparisons.values())
            ),
            *scores.plot_differences(findings),
            score_tables.tabulate_comparisons(findings, "ablations", findings.further_ablations),
        ],
        "Seeds and users": [
            score_tables.tabulate_variation(findings),
            score_tables.tabulate_seeds(findings),
        ],
        "Failures": [run_tables.tabulate_failures(findings)],
        "Settings": [
            run_tables.tabulate_searches(findings),
            *settings.plot_scores(findings),
            *settings.plot_importance(findings),
            run_tables.tabulate_importances(findings),
        ],
        "Learning": [
            *training.plot_curves(findings),
            run_tables.tabulate_curve_ends(findings),
            *agents.plot_kept_share(findings),
            *agents.plot_policies(findings),
        ],
        "Time": [*training.plot_stage_times(findings), run_tables.tabulate_times(findings)],
    }
    nonempty = {
        title: [item for item in part if isinstance(item, Plot) or item.rows]
        for title, part in sections.items()
    }
    return {title: part for title, part in nonempty.items() if part}


def render_page(sweep: Sweep, content: list[Chapter], main: Table) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("recsweep.reporting", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.tests["table"] = lambda part: isinstance(part, Table)
    return environment.get_template("report.html").render(
        sweep=sweep,
        chapters=content,
        main=main,
        config=yaml.safe_dump(sweep.config, sort_keys=False, allow_unicode=True),
        text=text,
        format_count=format_count,
        text_columns=TEXT_COLUMNS,
    )
