"""The files that a report is made of."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from synthetic_sweeps import (
    COLD_START,
    make_baseline,
    make_entry,
    make_full_sweep,
    make_search,
    make_sweep,
)

from recsweep import InputError
from recsweep.evaluation.registry import make_protocol
from recsweep.reporting.api import write_report
from recsweep.reporting.caveats import collect_warnings
from recsweep.reporting.figures.agents import draw_grid
from recsweep.reporting.findings import collect_findings
from recsweep.reporting.tables import runs as run_tables
from recsweep.reporting.tables import scores as score_tables
from recsweep.reporting.tables.latex import escape, to_latex
from recsweep.reporting.tables.table import find_best_cells


def read(page, name):
    return pd.read_csv(page.parent / "tables" / f"{name}.csv")


def test_the_csv_files_hold_the_unrounded_scores(full_report):
    scores = [
        trial.run.metrics["ndcg@10"] if trial.run else 0
        for trial in make_full_sweep().trials
        if (trial.entry, trial.part) == ("no clusters", "test")
    ]
    row = read(full_report, "results").set_index("model").loc["no clusters"]
    assert (row["mean"], row.sd) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert (row.worst, row.failed, row.collapse_rate) == (0, 1, 0.4)
    assert "toy (generated)" in row.protocol
    seeds = read(full_report, "seeds").query("model == 'no clusters' and metric == 'ndcg@10'")
    assert seeds.value.fillna(0).tolist() == pytest.approx(scores)
    assert seeds.status.tolist() == ["ok", "ok", "failed", "ok", "ok"]
    searched = read(full_report, "searches")
    assert (len(searched), searched.status[0]) == (16, "chosen")
    assert "stopped early" in set(searched.status)


def test_every_figure_is_a_pdf_that_publishers_accept(full_report):
    files = {path.stem: path.read_bytes() for path in (full_report.parent / "figures").iterdir()}
    assert set(files) == {
        *("seeds", "differences", "settings-3-chrl", "settings-5-gridworld", "importance"),
        *("curves", "kept-share", "policy", "time"),
    }
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in files.values())


def test_policy_arrows_point_at_the_cell_that_the_move_reaches():
    figure = Figure()
    axes = figure.subplots()
    grid = {"size": 2, "moves": [[-1, 0], [0, 1], [0, 0]], "policy": [[1, 2], [0, 2]]}
    draw_grid(figure, axes, grid | {"value": np.zeros((2, 2))})
    (arrows,) = axes.collections
    drawn = np.column_stack([arrows.X, arrows.Y, arrows.X + arrows.U, arrows.Y + arrows.V])
    assert drawn.tolist() == [[0, 0, 1, 0], [0, 1, 0, 0]]
    assert (arrows.angles, axes.yaxis_inverted()) == ("xy", True)


def test_a_formula_stays_text_in_csv_and_a_path_stays_in_its_directory(awkward_report):
    assert "'=1+1" in set(read(awkward_report, "results").model)
    directories = {path.parent.name for path in awkward_report.parent.rglob("*.pdf")}
    assert directories == {"figures"}


def test_latex_escapes():
    assert escape(r"[\x] 5% a_b --") == r"{[}\textbackslash{}x{]} 5\% a\_b -{}-"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_every_table(full_report, awkward_report, tmp_path):
    tables = [path for page in (full_report, awkward_report) for path in page.parent.rglob("*.tex")]
    body = "\\clearpage\n".join(path.read_text(encoding="utf-8") for path in tables)
    preamble = r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs}"
    source = rf"{preamble}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=batchmode", "paper"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert f"({len(tables)} pages" in log, log[-1500:]


def test_rebuilding_removes_its_own_stale_files_and_no_others(tmp_path):
    write_report(make_sweep(make_entry("chrl", 0.2, failed=range(5))), tmp_path)
    (tmp_path / "tables" / "mine.csv").write_text("kept")
    assert (tmp_path / "tables" / "failures.csv").exists()
    page = write_report(make_sweep(finished=False), tmp_path)
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["mine.csv"]
    assert "This sweep is unfinished" in page.read_text(encoding="utf-8")


def test_every_stage_of_an_unfinished_sweep_has_tables():
    trials = make_baseline("ease", 0.2, 0.2, seeds=2) + make_search("chrl", 3, seeds=2, failed=[0])
    trials.sort(key=lambda trial: trial.part == "test")
    for done in range(len(trials)):
        (found,) = collect_findings(make_sweep(trials[:done], finished=False))
        tested = {trial.entry for trial in trials[:done] if trial.part == "test"}
        for build in (
            score_tables.tabulate_results,
            score_tables.tabulate_metrics,
            score_tables.tabulate_seeds,
        ):
            assert {row["Model"] for row in build(found).rows} == tested
        assert "unfinished" in run_tables.tabulate_searches(found).protocol


def test_data_sets_with_like_names_keep_their_own_files(tmp_path):
    sweep = make_sweep(make_entry("a", 0.2, data="x.csv"), make_entry("b", 0.3, data="X csv"))
    page = write_report(sweep, tmp_path)
    assert [read(page, f"{n}-x-csv-results").model[0] for n in (1, 2)] == ["a", "b"]


def test_a_protocols_extra_measures_get_their_own_tables():
    time = make_protocol(split="time")
    extras = {"ndcg@10/history=4-9": 0.4, "ndcg@10/history=1": 0.1, "coverage@30": 0.7}
    (found,) = collect_findings(
        make_sweep(make_entry("a", 0.2, protocol=time, run={"extras": extras}), protocol=time)
    )
    assert score_tables.tabulate_by_history(found).rows == [
        {"Model": "a", "1": "0.1000", "4-9": "0.4000"}
    ]
    assert score_tables.tabulate_other_metrics(found).rows == [
        {"Model": "a", "Coverage@30": "0.7000"}
    ]


def test_a_deterministic_models_one_run_is_timed_once():
    (found,) = collect_findings(
        make_sweep(make_baseline("ease", 0.2, 0.2), make_entry("chrl", 0.1, 0.1))
    )
    assert [row["All trials"] for row in run_tables.tabulate_times(found).rows] == ["5.0", "25.0"]


def test_how_the_data_was_read_stays_out_of_the_report(tmp_path):
    sweep = make_sweep(make_entry("a", 0.2))
    private = replace(sweep.data[0], source="/home/ada/x.csv", reading={"leave_out": ["card-77"]})
    write_report(replace(sweep, data=[private]), tmp_path)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert b"card-77" not in written
    assert b"/home/ada" not in written


def test_a_directory_that_cannot_be_written_gets_a_clear_error(tmp_path):
    (tmp_path / "tables").touch()
    with pytest.raises(InputError, match="Can't write the report"):
        write_report(make_sweep(finished=False), tmp_path)


def test_bold_marks_each_columns_best_value_and_not_the_validation_winners_row():
    rivals = (
        make_entry("chosen", 0.2, 0.4),
        make_entry("higher", 0.3, 0.1),
        make_baseline("floor", 0.1, 0.05),
    )
    (found,) = collect_findings(make_sweep(*rivals))
    results, metrics = score_tables.tabulate_results(found), score_tables.tabulate_metrics(found)
    assert [row["Model"] for row in metrics.rows] == ["chosen", "higher", "floor"]
    assert results.emphasis == {(0, "Validation"): "best", (1, "Test mean"): "best"}
    assert set(metrics.emphasis) == {(1, heading) for heading in metrics.headings[1:]}
    bold = [line.split()[0] for line in to_latex(metrics, "m").splitlines() if "textbf" in line]
    assert bold == ["higher"]


def test_figures_that_print_alike_are_marked_alike():
    column = {"x": [0.30001, 0.2, 0.3, np.nan, 0.1]}
    expected = {(0, "x"): "best", (2, "x"): "best", (1, "x"): "second"}
    assert find_best_cells(column, ("best", "second")) == expected


def test_a_report_warns_where_searches_scored_the_test_users_of_other_seeds():
    for users_vary in (False, True):
        made = {"protocol": COLD_START, "users_vary": users_vary}
        rivals = make_entry("a", 0.3, 0.3, **made), make_baseline("b", 0.2, 0.2, **made)
        (found,) = collect_findings(make_sweep(*rivals, protocol=COLD_START))
        assert any("its own test users" in line for line in collect_warnings(found)) == users_vary
