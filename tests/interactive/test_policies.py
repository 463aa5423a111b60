"""What evaluation and saved models rely on, for every policy."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from checkerboard import ITEMS, make_checkerboard
from quick_policies import NONDETERMINISTIC, QUICK, fit_policy, play_policy
from sources import MODULES
from synthetic_logs import make_log, make_random_rows

from recsweep import FitContext, Histories, InputError, Policy
from recsweep.algos.registry import POLICIES, build_model, get_model_class
from recsweep.core.environment import Record, make_record
from recsweep.core.policy import mark_offered, select_slates
from recsweep.envs.interactive import InteractiveEnv
from recsweep.evaluation.online.episodes import run_episodes
from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol

pytestmark = pytest.mark.usefixtures("ray_running")

RULES = OnlineProtocol(turns=6, quit="boredom", min_rating=3)
FOLD = make_online_fold(make_checkerboard(), RULES, "test")
AWKWARD = Histories.from_lists([[], [5], [7, 3, 11], list(range(ITEMS - 1)), []], ITEMS)
RECORD = make_record(AWKWARD, np.arange(len(AWKWARD.items)) % 3 == 0)
ALLOWED = ~mark_offered(RECORD, ITEMS)


@cache
def fit_cached(name):
    return fit_policy(FOLD, name)


def score_actions(policy, record=RECORD, allowed=ALLOWED):
    return policy.action_scores(record, allowed, np.random.default_rng(0))


def test_every_policy_is_tested():
    assert QUICK.keys() == POLICIES.keys()


@pytest.mark.parametrize("name", POLICIES)
def test_state_is_numeric_and_rebuilds_the_policy(name):
    policy = fit_cached(name)
    state = policy.state()
    assert all(array.dtype.kind in "biuf" for array in state.values())
    copy = build_model(name, json.loads(policy.config.model_dump_json()))
    copy.load_state({key: np.array(array) for key, array in state.items()})
    np.testing.assert_array_equal(score_actions(copy), score_actions(policy))
    json.dumps([policy.notes(), policy.diagnostics()], allow_nan=False)


@pytest.mark.parametrize("name", POLICIES)
def test_any_mask_is_obeyed_and_any_history_is_scored(name):
    allowed = ALLOWED & (np.arange(ITEMS) % 9 == 1)
    rng = np.random.default_rng(0)
    chosen = select_slates(score_actions(fit_cached(name), RECORD, allowed), allowed, 1, rng)[0][
        :, 0
    ]
    assert allowed[np.arange(len(chosen)), chosen].all()
    listed = fit_cached(name).score(AWKWARD)
    assert (listed.shape, listed.dtype) == (ALLOWED.shape, np.float32)
    assert not np.isnan(listed).any()


@pytest.mark.parametrize("name", sorted(POLICIES.keys() - {"random"}))
def test_an_episode_is_affected_by_no_other(name):
    together = score_actions(fit_cached(name))
    for row in range(len(together)):
        width = AWKWARD.lengths[row]
        alone = Record(RECORD.users[[row]], *(x[[row], x.shape[1] - width :] for x in RECORD[1:]))
        found = score_actions(fit_cached(name), alone, ALLOWED[[row]])[0]
        np.testing.assert_allclose(found[ALLOWED[row]], together[row][ALLOWED[row]], atol=2e-3)


@pytest.mark.parametrize("name", sorted(POLICIES.keys() - NONDETERMINISTIC))
def test_the_test_users_responses_change_no_policy(name):
    data = make_checkerboard()
    log = data.histories
    tested = np.isin(log.rows, FOLD.users)
    changed = replace(log, items=np.where(tested, (log.items + 1) % ITEMS, log.items))
    fold = make_online_fold(replace(data, histories=changed), RULES, "test")
    assert (fold.held_out.responses != FOLD.held_out.responses).nnz
    np.testing.assert_equal(fit_policy(fold, name).state(), fit_cached(name).state())


@cache
def make_random_fold():
    data = make_log(make_random_rows(3000, 40, (10, 11)), 40)
    return make_online_fold(data, OnlineProtocol(turns=8), "test")


@pytest.mark.parametrize("name", [*POLICIES, "popularity", "item-knn"])
def test_without_a_signal_every_policy_is_at_chance(name):
    fold = make_random_fold()
    returns = play_policy(fold, fit_policy(fold, name)).compute_metric("return@8")
    assert abs(returns.mean() - 8 * 10 / 40) < 3.5 * returns.std() / np.sqrt(len(returns))


def test_a_policy_is_shown_its_own_episode_and_nothing_else():
    seen = []

    class Spy(Policy):
        state = load_state = None

        def action_scores(self, record, allowed, rng):
            seen.append(record)
            return np.tile(-np.arange(ITEMS), (len(allowed), 1))

    fold = make_online_fold(make_checkerboard(), OnlineProtocol(turns=4, min_rating=3), "test")
    run_episodes(Spy(None), fold.held_out)
    assert [record.items.shape[1] for record in seen] == [0, 1, 2, 3]
    assert (seen[-1].users == -1).all()
    assert (seen[-1].items == [0, 1, 2]).all()
    np.testing.assert_array_equal(seen[-1].responses, fold.held_out.responses.toarray()[:, :3])


def test_only_the_told_control_reads_the_quit_rule():
    private = [name for name in vars(FOLD.environment) if "quit" in name]
    assert private == ["_quit_rule"]
    readers = {name for name, source in MODULES.items() if b"_quit_rule" in source}
    assert readers == {InteractiveEnv.__module__, get_model_class("told").__module__}
    assert [name for name in POLICIES if get_model_class(name).told] == ["told"]


@pytest.mark.parametrize("name", POLICIES)
def test_other_splits_are_refused(name):
    with pytest.raises(InputError, match="--split interactive"):
        build_model(name).fit(FOLD.train, FitContext())
