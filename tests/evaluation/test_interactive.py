"""The interactive split through `evaluate` and the report."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_logs import make_log
from synthetic_sweeps import make_entry, make_sweep

import recsweep
from recsweep import InputError
from recsweep.core.policy import Policy
from recsweep.evaluation.registry import make_protocol
from recsweep.reporting.api import write_report
from recsweep.reporting.findings import collect_findings
from recsweep.reporting.selection import select_winner
from recsweep.reporting.verdict import build_verdict

# Everyone has items 0 to 2, and one of thirty others.
LOG = make_log([[0, 1, 2, 3 + user % 30] for user in range(120)])


class Aimless(Policy):
    def fit(self, train, context):
        assert (context.split, context.environment.turns) == ("interactive", 3)

    def action_scores(self, record, allowed, rng):
        return rng.random(allowed.shape)

    def state(self):
        return {}

    def load_state(self, state): ...


def test_any_model_plays_greedily_and_the_label_names_the_rules():
    summary = recsweep.evaluate("popularity", LOG, split="interactive", turns=3, seeds=2).attrs
    assert {name: its["mean"] for name, its in summary["metrics"].items()} == {
        "return@3": 3,
        "length": 3,
    }
    assert summary["protocol"] == "interactive, 3 turns, quit rule none, no refit"
    assert summary["users"] == 12 and "count as misses" in " ".join(summary["notes"])


def test_a_policy_gets_its_environment_and_no_other_split():
    scores = recsweep.evaluate(Aimless, LOG, split="interactive", turns=3, metrics="return@2")
    assert scores.metric.tolist() == ["return@2"] and scores.value[0] < 1
    with pytest.raises(InputError, match="needs the interactive split"):
        recsweep.evaluate(Aimless, LOG)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"turns": 5}, "turns does not apply .* belongs to the interactive split"),
        ({"metrics": "length"}, "'length' is not a metric. The metrics are hr"),
        ({"split": "interactive", "metrics": "hr@5"}, "not a metric of the interactive split"),
        ({"split": "interactive", "metrics": "return@41"}, "more than the episodes' 40 turns"),
        ({"split": "interactive", "k_core": 5}, "k_core does not apply"),
        ({"split": "interactive", "quit": "bordom"}, "Did you mean 'boredom'"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        recsweep.evaluate("popularity", LOG, **keys)


def test_coat_has_its_published_rules_by_default(real_data):
    summary = recsweep.evaluate("popularity", real_data / "coat", split="interactive").attrs
    assert summary["protocol"] == "interactive, 30 turns, quit rule boredom, no refit"
    assert next(iter(summary["metrics"])) == "return@30"


def test_the_report_draws_the_turns_and_a_told_control_never_wins(tmp_path):
    protocol = make_protocol(split="interactive", turns=4, quit="boredom")

    def make_policy_entry(name, mean, told=False, **fields):
        by_turn = {"return": np.linspace(1, mean, 4).tolist(), "present": [1, 0.8, 0.7, 0.5]}
        run = {"diagnostics": {"by_turn": by_turn, "told": told}}
        return make_entry(name, mean, mean, protocol=protocol, run=run, **fields)

    rivals = (
        make_policy_entry("told", 4, True, baseline=True),
        make_policy_entry("random", 2, baseline=True),
    )
    sweep = make_sweep(*rivals, make_policy_entry("ours", 3), protocol=protocol)
    (found,) = collect_findings(sweep)
    assert (select_winner(sweep).entry, found.reference.entry) == ("ours", "random")
    assert found.get_interval(found.ranking[0])[0] > 1
    assert not any(line.startswith("Of the 2") for line in build_verdict(found).details)
    unvalidated = replace(sweep, trials=[trial for trial in sweep.trials if trial.part == "test"])
    assert build_verdict(*collect_findings(unvalidated)).headline.startswith(
        "1 of 1 configuration beats random"
    )
    page = write_report(sweep, tmp_path).read_text()
    assert "told [told the quit rule]" in page and (tmp_path / "figures/by-turn.pdf").exists()
