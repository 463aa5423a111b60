"""The papers' figures in the shipped configs, and how reports set them beside ours."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_sweeps import COLD_START, make_entry, make_sweep

from recsweep import InputError, load_data
from recsweep.evaluation.registry import make_protocol
from recsweep.reporting.findings import collect_findings
from recsweep.reporting.tables import published
from recsweep.reporting.tables import runs as run_tables
from recsweep.sweep.config.file import list_shipped_configs, read_config
from recsweep.sweep.config.paper import Paper, Row
from recsweep.tuning import plan_sweep

CONFIGS = {name: read_config(name).values for name in list_shipped_configs()}
PAPERS = {name: Paper(**values["paper"]) for name, values in CONFIGS.items() if "paper" in values}
SAMPLED = make_protocol(ranking="sampled")


@pytest.fixture(scope="module")
def demo():
    return load_data("demo")


def make_findings(config, *entries, protocol=SAMPLED, **data):
    sweep = make_sweep(*entries, paper=PAPERS[config], protocol=protocol)
    return collect_findings(replace(sweep, data=[replace(sweep.data[0], **data)]))[0]


@pytest.mark.parametrize("name", PAPERS)
def test_a_config_runs_each_published_row_under_the_papers_protocol(name):
    config, paper = CONFIGS[name], PAPERS[name]
    assert make_protocol(**config["protocol"] | {"label_leak": False}) == paper.protocol
    entries = {key: each or {} for key, each in config["models"].items()}
    entries |= {v: each for each in entries.values() for v in each.get("variants", ())}
    for row, key in ((each, key) for _, each in paper.list_rows() for key in each.entries):
        grid = entries[key].get("grid", {})
        assert row.cell.keys() == grid.keys()
        assert all(value in grid[key] for key, value in row.cell.items())
    for key, each in entries.items():
        if each.get("model", key) in ("nais", "hrl", "chrl"):
            assert each["settings"]["targets"] == "last"


def test_the_papers_impossible_cells_are_found():
    def find_flagged(name):
        paper = PAPERS[name]
        return {
            (label, metric)
            for label, row in paper.list_rows()
            for metric in paper.find_infeasible_ndcg(row)
        }

    assert find_flagged("chrl-table3") == {("CF", "ndcg@10"), ("Light-GCN", "ndcg@10")}
    assert find_flagged("chrl-table5") == find_flagged("gridworld-table") == set()
    assert find_flagged("chrl-table6") == {
        ("Basic recommender", "ndcg@5"),
        ("Sequence modification", "ndcg@10"),
    }


@given(st.lists(st.integers(1, 14), min_size=1, max_size=30))
def test_no_real_ranking_is_called_impossible(ranks):
    ranks = np.array(ranks)
    gains = (np.ones(len(ranks)), 1 / np.log2(ranks + 1))
    mean = [round(np.mean(gain * (ranks <= k)), 4) for gain in gains for k in (5, 10)]
    assert PAPERS["chrl-table3"].find_infeasible_ndcg(Row(entry="a", mean=mean)) == {}


def test_each_figure_stands_beside_its_own_cell():
    cells = [
        make_entry("gridworld", mean, swept={"grid_size": size}, protocol=COLD_START)
        for size, mean in ((20, 0.1), (30, 0.4))
    ]
    size = {"users": 6040, "interactions": 1_000_209}
    found = make_findings("gridworld-table", *cells, protocol=COLD_START, **size)
    records = published.build_table(found).records
    (record,) = [r for r in records if (r["paper_model"], r["metric"]) == ("Proposed", "recall@30")]
    assert (record["published"], record["model"]) == (0.155, "gridworld (grid_size=30)")
    assert record["mean"] == pytest.approx(0.4, abs=0.02)
    assert [r["status"] for r in records].count("not run") == 6
    assert published.list_mismatches(found) == []


GOODBOOKS = {"users": 48871, "interactions": 912_705}


@pytest.mark.parametrize(
    ("config", "facts", "words"),
    [
        ("chrl-table3", {"users": 22_572, "interactions": 518_605}, "not the paper's private"),
        ("chrl-table4", {}, "not the paper's Goodbooks"),
        ("chrl-table4", GOODBOOKS | {"shuffled": True}, "no order in time"),
        ("chrl-table4", GOODBOOKS | {"protocol": make_protocol()}, "can't be compared"),
        ("chrl-table4", GOODBOOKS | {"protocol": COLD_START}, "can't be compared"),
    ],
)
def test_other_data_or_another_protocol_is_said_in_every_form(config, facts, words):
    protocol = facts.get("protocol", SAMPLED)
    found = make_findings(config, make_entry("chrl", 0.2, protocol=protocol), **facts)
    table = published.build_table(found)
    (line,) = published.list_mismatches(found)
    assert words in line
    assert line in table.caption
    assert all(line in record["caveats"] for record in table.records)


def test_changed_settings_are_named_as_a_departure(demo):
    paper = plan_sweep("chrl-table5", demo, settings={"epochs": 2, "seeds": 3}).config.paper
    assert paper.departures == ["These settings were changed: epochs."]


def test_a_papers_table_is_scored_on_test_data_alone_unless_asked(demo):
    for settings, parts in (({}, {"test"}), ({"validation": True}, {"validation", "test"})):
        studies = plan_sweep("chrl-table4", demo, settings=settings).studies
        assert {p for study in studies for c in study.configurations for p in c.parts} == parts


def test_a_row_with_too_few_figures_is_refused(demo):
    paper = {"source": "x", "metrics": ["hr@5", "hr@10"]}
    paper["data"] = {"d": {"rows": {"Ours": {"entry": "ease", "mean": [0.1]}}}}
    with pytest.raises(InputError, match="paper: Ours needs one figure for each"):
        plan_sweep({"models": ["ease"], "paper": paper}, demo)


def test_curves_are_summed_up_by_their_last_points():
    curves = {"return": [(1, 9.0), (2, 0.25)]}
    (found,) = collect_findings(
        make_sweep(make_entry("a", 0.2, seeds=1, run={"curves": curves}), make_entry("b", 0.1))
    )
    assert run_tables.tabulate_curve_ends(found).rows == [{"Model": "a", "return": "0.2500"}]
