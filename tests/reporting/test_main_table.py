"""The table of models by data sets and metrics, and what the report says of a search's edges."""

from dataclasses import replace

import pytest
from synthetic_sweeps import make_baseline, make_entry, make_sweep

import recsweep
from recsweep.evaluation.registry import make_protocol
from recsweep.reporting.caveats import iter_boundary_notes
from recsweep.reporting.findings import collect_findings
from recsweep.reporting.tables.latex import to_latex
from recsweep.reporting.tables.literature import BENCHMARKS
from recsweep.reporting.tables.main import build_main_table


def make_table(refit):
    protocol = make_protocol(refit=refit, metrics=["ndcg@10"])
    scores = {"beauty": (0.02, 0.06, 0.04), "other": (0.1, 0.3, 0.3001)}
    entries = [
        made(name, mean, mean, data=data, protocol=protocol)
        for data, means in scores.items()
        for made, name, mean in zip(
            (make_baseline, make_entry, make_entry), ("floor", "a", "b"), means, strict=True
        )
    ]
    sweep = make_sweep(*entries, protocol=protocol)
    users, items, interactions = BENCHMARKS["Beauty"].size
    sweep.data[0] = replace(sweep.data[0], users=users, items=items, interactions=interactions)
    return build_main_table(collect_findings(sweep))


def get_emphasis(table, heading):
    return {
        table.rows[row]["Model"]: emphasis
        for (row, column), emphasis in table.emphasis.items()
        if column == heading
    }


def test_a_star_needs_a_lead_over_every_measured_model():
    table = make_table(refit=True)
    assert [row["Model"] for row in table.rows] == ["floor", "a", "b"]
    assert get_emphasis(table, "beauty: NDCG@10") == {"a": "best", "b": "second"}
    starred = [(r["Model"], h) for r in table.rows for h, cell in r.items() if cell.startswith("*")]
    assert starred == [("a", "beauty: NDCG@10")]
    latex = to_latex(table, "main")
    assert r"\multicolumn{1}{c}{other} \\" in latex and r"\cmidrule(lr){3-3}" in latex
    assert latex.count(r"\textbf") == latex.count(r"\underline") == 2


def test_published_figures_stand_only_beside_their_own_data_and_protocol():
    table = make_table(refit=False)
    (row,) = (row for row in table.rows if row["Model"] == "BSARec (published)")
    assert list(row.values())[1:] == ["0.0611", "\N{EN DASH}"]
    assert get_emphasis(table, "beauty: NDCG@10") == {
        "WPGRec (published)": "best",
        "ConsRec (published)": "second",
    }
    assert "WPGRec: second-hand" in table.caption


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Beauty", "amazon-beauty/Beauty.txt"),
        ("Sports", "amazon-sports/Sports_and_Outdoors.txt"),
        ("LastFM", "lastfm/LastFM.txt"),
        ("ML-1M", "ml-1m/ratings_order.dat"),
    ],
)
def test_the_standard_files_are_recognised(real_data, name, path):
    log = recsweep.load_data(real_data / path).histories
    assert (len(log), log.n_items, len(log.items)) == BENCHMARKS[name].size


@pytest.mark.parametrize(
    ("space", "best", "said"),
    [
        ([30, 100, 300], 300, "x=300 (up to 300)"),
        ([30, 100, 300], 100, None),
        ([30, 100, 300], 500, "x=500 (up to 300)"),
        ([30, 100], 30, None),
        ([0.5, 0.8, 1.0], 1.0, None),
        (["a", "b", "c"], "c", None),
        ({"low": 10, "high": 1000, "log": True}, 12, "x=12 (from 10)"),
        ({"low": 10, "high": 1000, "log": True}, 20, None),
        ({"low": 10, "high": 1000, "log": False}, 20, "x=20 (from 10)"),
    ],
)
def test_a_best_value_at_the_edge_of_its_search_is_named(space, best, said):
    config = {"models": {"a": {"search": {"x": space}}}}
    (found,) = collect_findings(
        make_sweep(make_entry("a", 0.2, 0.2, swept={"x": best}), config=config)
    )
    assert [said in note for note in iter_boundary_notes(found)] == ([True] if said else [])
