"""The label leak: that it is the HRL code's, and that it stays inside the audit."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from revision_tasks import ITEMS, make_all_episodes, make_random_log, make_small_env
from synthetic_sweeps import make_baseline, make_entry, make_sweep
from torch.nn.functional import logsigmoid
from torch.testing import assert_close
from typer.testing import CliRunner

import recsweep
from recsweep import FitContext, InputError, Recommender
from recsweep.algos.chrl.states import CandidateEncoder
from recsweep.algos.registry import build_model
from recsweep.cli.app import app
from recsweep.evaluation.ranking import leak
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.reporting.findings import collect_findings
from recsweep.reporting.selection import select_winner
from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.results import make_results_table
from recsweep.tuning import plan_sweep

QUICK = {"epochs": 3, "agent_epochs": 1, "joint_epochs": 0, "embedding_size": 4}
STAMP = "INVALID (label leak): "


@pytest.fixture(scope="module")
def log():
    made = make_random_log(60)
    return recsweep.load_data(pd.DataFrame({"user": made.rows, "item": made.items}))


@pytest.fixture(scope="module")
def papers(ray_running, log, tmp_path_factory):
    out, data = tmp_path_factory.mktemp("papers"), dict.fromkeys(["goodbooks", "school-like"], log)
    for name, models in (("audit", "nais,chrl,chrl-early"), ("chrl-table5", "nais,chrl")):
        settings = QUICK | {"models": models}
        results = recsweep.reproduce([name], data, out=out, seeds=2, settings=settings, cpus=1)
    return out, results


def rank_with_true_labels(model, fold):
    """As the HRL code scores: each candidate's state gets the likelihood of its own label."""
    agent, network, above = model.agent, model.base.network, []
    for user, (answer, rivals) in enumerate(zip(fold.targets.items, fold.negatives, strict=True)):
        items = torch.tensor([answer, *rivals[rivals >= 0]])[:, None].long()
        copies = fold.inputs.take(np.full(len(items), user)).to()
        episodes = agent.encoder.encode(copies, items)
        p = episodes.summary[:, -1].double().exp()
        episodes.summary[1:, -1] = (1 - p[1:]).log()
        scores = network.score_candidates(copies.where(agent.select_entries(episodes)), items)[:, 0]
        above.append(int((scores > scores[0]).sum()))
    return above


def test_categories_can_stand_for_items_in_likenesses_alone():
    log, representatives = make_random_log(30), torch.arange(ITEMS) // 4 * 4
    plain, clustered = make_small_env(log), make_small_env(log, representatives)
    encoder = CandidateEncoder(plain.encoder.network, representatives, in_rewards=False)
    real, seen, mixed = map(make_all_episodes, (plain, clustered, replace(plain, encoder=encoder)))
    assert not torch.allclose(real.summary[:, -1], seen.summary[:, -1])
    assert_close(mixed.features, seen.features)
    assert_close(mixed.summary, torch.cat([seen.summary[:, :-1], real.summary[:, -1:]], 1))
    assert_close(plain.compute_value(mixed), plain.compute_value(real))


@pytest.mark.parametrize(
    ("name", "switches"), [("hrl", {}), ("chrl", {}), ("chrl", {"categories_in_rewards": False})]
)
def test_the_leak_is_the_log_likelihood_of_the_true_label(ray_running, log, name, switches):
    fold = make_fold(log, make_protocol(ranking="sampled"), "test")
    model = build_model(name, QUICK | switches)
    model.fit(fold.train, FitContext())
    high = model.agent.policy.high
    with torch.no_grad():  # Revise where the likelihood is under a half, so that the label counts.
        for weights in high.parameters():
            weights.zero_()
        high.hidden[0, -1], high.bias[0], high.output[0] = -1, logsigmoid(torch.zeros(())), 1
    honest = rank_targets(model, fold).above.tolist()
    leaked = leak.rank_with_leak(model, fold).above.tolist()
    assert leaked == rank_with_true_labels(model, fold) != honest
    assert rank_targets(model, fold).above.tolist() == honest


def test_only_an_audits_run_reaches_the_leak():
    package = Path(recsweep.__file__).parent
    directories = [package, package / "algos", package / "envs"]  # rglob follows no links
    importing = re.compile(r"(from|import) recsweep\.evaluation\.ranking(\.| import .*\b)leak\b")
    sources = {path for directory in directories for path in directory.rglob("*.py")}
    assert [path.name for path in sources if importing.search(path.read_text())] == ["task.py"]
    configs = (package / "tune_configs").glob("*.yaml")
    assert [path.stem for path in configs if "label_leak" in path.read_text()] == ["audit"]


def test_nothing_in_the_leak_can_be_fitted_or_saved(log, tmp_path):
    own = [n for n, each in vars(leak).items() if inspect.getmodule(each) is leak]
    assert len(own) >= 3
    for name in own:
        with pytest.raises(InputError, match=f"not a subclass of recsweep.{Recommender.__name__}"):
            recsweep.fit(f"{leak.__name__}:{name}", log, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "settings",
    [
        {"ranking": "sampled", "label_leak": True},
        {"protocol": {"ranking": "sampled", "label_leak": True}},
    ],
)
def test_set_cannot_turn_the_leak_on(log, settings):
    with pytest.raises(InputError, match="can't turn on label_leak"):
        plan_sweep("chrl", log, settings=settings)


def test_a_leaked_score_wins_nothing_and_changes_no_comparison():
    leaked = dict.fromkeys(make_protocol().metrics, 0.99)
    honest, audit = (
        make_sweep(
            make_baseline("nais", 0.2, 0.2), make_entry("chrl", 0.1, 0.1, failed=[1], run=run)
        )
        for run in ({}, {"leaked": leaked})
    )
    assert select_winner(audit).entry == "nais"
    (ours,), (theirs,) = (
        collect_findings(each)[0].comparisons.values() for each in (audit, honest)
    )
    assert replace(ours, candidate=theirs.candidate, reference=theirs.reference) == theirs
    rows = make_results_table(audit).query("status == 'invalid' and metric == 'hr@10'")
    assert rows.query("split == 'test'").value.tolist() == [0.99, 0, 0.99, 0.99, 0.99]


def test_leaked_scores_are_stamped_wherever_they_go(papers):
    directory = papers[0] / "audit"
    results = pd.read_parquet(directory / "results.parquet")
    invalid = results[results.status == "invalid"]
    assert set(invalid.entry) == {STAMP + "chrl", STAMP + "chrl-early"}
    assert set(invalid.model) == {STAMP + "chrl"}
    assert len(invalid) == len(results[results.model == "chrl"]) == 16
    holding = set()
    for path in directory.glob("tables/*.csv"):
        table = pd.read_csv(path)
        if (marked := table.model.str.startswith(STAMP, na=False)).any():
            assert marked.tolist() == (table.status == "invalid").tolist()
            assert STAMP in path.with_suffix(".tex").read_text()
            holding.add(path.stem)
    assert holding == {"published", "label-leak"}
    exported = pd.read_csv(directory / "tables" / "label-leak.csv").query("status == 'invalid'")
    assert sorted(exported.value) == pytest.approx(sorted(invalid.value))
    printed = CliRunner().invoke(app, ["report", str(directory)]).output
    for words in (printed, (directory / "report.html").read_text()):
        assert STAMP + "chrl" in words
        assert "Rows marked INVALID" in words
        assert "is a stand-in" in words


def test_a_table_takes_over_the_audits_runs_without_the_leak(papers):
    out, results = papers
    audit, table = (
        {(t.entry, t.seed): t.run for t in open_sweep(out / name).trials}
        for name in ("audit", "chrl-table5")
    )
    assert len(table) == 4
    for key, run in table.items():
        assert (run.seconds, run.metrics) == (audit[key].seconds, audit[key].metrics)
        assert not run.leaked
    assert set(results[results.sweep == "chrl-table5"].status) == {"ok"}
    assert "INVALID" not in (out / "chrl-table5" / "report.html").read_text()
