"""The benchmarks' arithmetic, on rows whose ratios are known. No time is judged here."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from recsweep.algos.registry import MODELS, POLICIES


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module


def make_row(step, seconds, who="recsweep", size="1x", subject="ease", version="new", clock="wall"):
    labels = {"part": "models" if who == "recsweep" else "peers", "input": size, "who": who}
    figures = {"seconds": seconds, "peak_mb": 100.0, "version": version, "clock": clock}
    return labels | {"subject": subject, "step": step} | figures


@pytest.fixture
def table(benchmarks):
    compared, as_text = benchmarks("comparisons").add_ratios, benchmarks("results").format_row
    return lambda rows: [as_text(each) for each in compared(rows)]


def test_the_ratio_is_to_the_peer_that_is_fastest_over_both_steps(benchmarks, table):
    sides = {"recsweep": (1.0, 1.0), "quick to fit": (0.5, 9.0), "even": (1.5, 1.5)}
    rows = table(
        [
            make_row(step, seconds, who)
            for who, times in sides.items()
            for step, seconds in zip(("fit", "full ranking"), times, strict=True)
        ]
    )
    assert [(each["peer"], each["times_faster"]) for each in rows if each["peer"]] == [
        ("even", "1.5")
    ]
    assert "| even | **1.5** " in benchmarks("summary").format_summary(rows)
    assert benchmarks("summary").list_misses(rows) == [
        "ease, 1x, fit and full ranking: 1.5 times as fast as even"
    ]


def test_growth_is_a_miss_only_beyond_the_need(benchmarks, table):
    growths = {"fit": 12.0, "full ranking": 90.0, "one list": 3.0}
    rows = [
        make_row(step, seconds, size=size, subject=subject)
        for subject in ("ease", "user-knn")
        for step, growth in growths.items()
        for size, seconds in (("1x", 1.0), ("10x", growth))
    ]
    assert benchmarks("summary").list_misses(table(rows)) == [
        "ease, 10x, full ranking: grows 90 times, not 10",
        "ease, 10x, one list: grows 3 times, not 1",
    ]


@pytest.mark.parametrize("other", [{"version": "old"}, {"clock": "cpu"}], ids=str)
def test_growth_never_spans_versions_or_clocks(table, other):
    rows = table([make_row("fit", 1.0, **other), make_row("fit", 9.0, size="10x")])
    assert [each["growth"] for each in rows] == ["", ""]


def test_publishing_replaces_what_was_measured_and_keeps_the_rest_under_its_version(
    benchmarks, table, tmp_path
):
    results, path = benchmarks("results"), tmp_path / "rows.csv"
    results.write(table([make_row(step, 1.0, version="old") for step in ("fit", "save")]), path)
    rows = results.merge_rows(results.read(path), table([make_row("fit", 2.0)]))
    assert [(each["step"], each["seconds"], each["version"]) for each in rows] == [
        ("fit", "2", "new"),
        ("save", "1", "old"),
    ]


def test_the_page_summarises_the_published_rows(benchmarks):
    run = benchmarks("run")
    rows = benchmarks("results").read(run.PUBLISHED)
    assert benchmarks("summary").format_summary(rows) in run.PAGE.read_text()


def test_every_model_is_planned_on_every_shape(benchmarks, tmp_path):
    jobs = benchmarks("plan").Plan(tmp_path, None).make_jobs()
    planned = {(job.input, job.subject) for job in jobs if job.part == "models"}
    shapes = benchmarks("inputs").SHAPES.keys() - benchmarks("plan").SCHOOL
    assert planned >= {(shape, name) for shape in shapes for name in MODELS}
    assert {job.subject for job in jobs if job.part == "interactive"} >= POLICIES.keys()


@pytest.mark.slow
def test_a_job_of_each_quick_kind_runs(benchmarks, tmp_path):
    names = [f"{part}-small-item-knn-recsweep" for part in ("models", "items", "interactive")]
    script = benchmarks("run").__file__
    command = [sys.executable, script, *names, "commands-small-item-knn-*", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, [log.read_text() for log in tmp_path.glob("jobs/*.log")]
    rows = benchmarks("results").read(tmp_path / "benchmarks.csv")
    timed = {row["step"] for row in rows if float(row["seconds"]) > 0 and row["version"]}
    assert timed >= {"full ranking", "filtered list", "episodes", "similar --all", "feedback"}
