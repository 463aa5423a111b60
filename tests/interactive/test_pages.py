"""The examples in the manual run."""

import re
from pathlib import Path

import pytest
from checkerboard import make_checkerboard
from quick_policies import fit_policy, play_policy

from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    for page in ("interactive.md", "policies.md"):
        for name, code in re.findall(
            r"```python\n# (\S+)\n(.*?)```", (DOCS / page).read_text(), re.S
        ):
            (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)


def fit_and_play(name, **rules):
    fold = make_online_fold(
        make_checkerboard(), OnlineProtocol(turns=14, min_rating=3, **rules), "test"
    )
    return play_policy(fold, fit_policy(fold, name))


def test_the_own_policy_beats_popularity():
    assert (
        fit_and_play("my_policies:WinStay").rewards.sum() > fit_and_play("popularity").rewards.sum()
    )


def test_the_own_rules_do_what_they_say():
    plain = fit_and_play("bandit").rewards.sum(1)
    assert fit_and_play("bandit", response="my_rules:distracted").rewards.sum() < plain.sum()
    sated = fit_and_play("bandit", quit="my_rules:after_three_hits").rewards.sum(1)
    assert sated.tolist() == plain.clip(max=3).tolist()
    paid = fit_and_play("bandit", turn_reward="my_rules:penalize_misses").rewards.sum(1)
    assert paid == pytest.approx(1.1 * plain - 1.4, abs=1e-5)
