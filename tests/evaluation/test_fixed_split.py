"""A split that the user made, with or without a validation part."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_logs import make_log, to_lists

from recsweep import FitContext, InputError, evaluate
from recsweep.algos.registry import build_model
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.evaluation.run import fit_fold, run_once
from recsweep.sweep.config.file import read_config
from recsweep.sweep.plan import make_plan

FIXED = make_protocol(split="fixed")
ROWS = [[0, 1, 2, 3, 4], [4, 3, 1, 5]]
THREE_PARTS = [[0, 0, 1, 2, 2], [0, 1, 1, 2]]
TWO_PARTS = [[0, 0, 0, 2, 2], [0, 0, 0, 2]]


def split_log(parts, rows=ROWS):
    return replace(make_log(rows), parts=np.concatenate(parts).astype(np.int8))


def get_contents(fold):
    """The training data, the inputs and the targets, in the log's own numbers."""
    parts = fold.train, fold.inputs, fold.targets
    return [[fold.items[row].tolist() for row in to_lists(part)] for part in parts]


@pytest.mark.parametrize(
    ("parts", "training", "validation"),
    [(THREE_PARTS, [[0, 1], [4]], [[2], [3, 1]]), (TWO_PARTS, [[0, 1], [4, 3]], [[2], [1]])],
)
def test_each_part_is_used_as_the_user_marked_it(parts, training, validation):
    data, both, test = split_log(parts), [[0, 1, 2], [4, 3, 1]], [[3, 4], [5]]
    assert get_contents(make_fold(data, FIXED, "validation")) == [training, training, validation]
    assert get_contents(make_fold(data, FIXED, "test")) == [both, both, test]
    once = make_protocol(split="fixed", refit=False)
    assert get_contents(make_fold(data, once, "test")) == [training, both, test]


@pytest.mark.parametrize(("parts", "task"), [(THREE_PARTS, "time"), (TWO_PARTS, "leave-one-out")])
def test_a_model_trains_for_the_task_that_the_validation_part_shows(parts, task):
    popularity = build_model("popularity")

    class QuitRuleOracle(type(popularity)):
        def fit(self, train, context):
            self.task = context.split

    fold = make_fold(split_log(parts), FIXED, "test")
    assert fit_fold(QuitRuleOracle(popularity.config), fold, FIXED, FitContext()).model.task == task


def test_a_split_with_nothing_to_validate_on_is_still_tested():
    fold = make_fold(split_log([[0, 2]] * 3, [[0, 1], [1, 0], [1, 0]]), FIXED, "test")
    assert run_once(build_model("popularity"), fold, FIXED, FitContext()).metrics["ndcg@10"] == 1


def test_sampled_ranking_needs_one_target_only_in_the_part_that_is_scored():
    sampled = make_protocol(split="fixed", ranking="sampled")
    data = split_log([[0, 0, 1, 1, 2], [0, 1, 1, 2]])
    run = run_once(
        build_model("popularity"), make_fold(data, sampled, "test"), sampled, FitContext()
    )
    assert run.negatives == [1, 2]
    with pytest.raises(InputError, match="one target for each user"):
        make_fold(data, sampled, "validation")


def test_a_log_without_parts_is_refused():
    with pytest.raises(InputError, match="already split"):
        make_fold(make_log(ROWS), FIXED, "test")


@pytest.fixture
def split_directory(tmp_path):
    """User 1's test rows hold a repeat, which is also their last row."""
    (tmp_path / "train.csv").write_text("user,item\n1,c\n1,a\n1,b\n2,b\n2,d\n2,a\n")
    (tmp_path / "test.csv").write_text("user,item\n1,d\n1,a\n2,e\n2,c\n")
    return tmp_path


def test_a_given_split_is_the_default(split_directory):
    summary = evaluate("popularity", split_directory).attrs
    explicit = evaluate("popularity", split_directory, split="fixed").attrs
    assert summary["protocol"].startswith("fixed") and summary["metrics"] == explicit["metrics"]
    assert "1 of the validation and test rows repeat" in " ".join(summary["notes"])


def test_notes_say_when_the_targets_differ_from_the_files(split_directory):
    notes = " ".join(evaluate("popularity", split_directory, split="leave-one-out").attrs["notes"])
    assert "its parts were joined" in notes and "1 of 2 users end with a repeat" in notes


def test_a_sweep_keeps_a_given_split(split_directory):
    def plan_sweep(**keys):
        config = read_config({"models": ["popularity"], "data": str(split_directory)} | keys)
        return make_plan(config, {}, 1, 0, None)

    plan = plan_sweep()
    assert plan.config.protocol == FIXED
    assert "test rows repeat" in " ".join(plan.records[0].notes)
    assert plan_sweep(protocol={"split": "leave-one-out"}).config.protocol == make_protocol()
    with pytest.raises(InputError, match="Only some of these data sets"):
        plan_sweep(data=[str(split_directory), "demo"])
