"""What a saved model offers, for every model."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from checkerboard import ITEMS, USERS

import recsweep
from recsweep.algos.registry import MODELS
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.serving import saved as saving
from recsweep.serving.explanations.reasons import find_reasons
from recsweep.serving.saved import ModelService

pytestmark = pytest.mark.filterwarnings("ignore:Too few items")

WITHOUT_RAY = """
import json, sys
sys.modules["ray"] = None
import recsweep
lists = []
for directory in sys.argv[1:]:
    model = recsweep.load_model(directory)
    lists.append(model.recommend(model.users[:4], explain=True).to_json())
    model.feedback("newcomer", ["001", "005"])
    model.erase("reader-000")
print(json.dumps(lists))
"""


def load_recommender(directory):
    return ModelService(directory).load_current()[1].model


def test_the_same_seed_gives_the_same_model(fitted):
    np.testing.assert_equal(load_recommender(fitted.folder).state(), fitted.model.state())


def test_a_loaded_model_ranks_exactly_as_it_did_in_evaluation(fitted, saved):
    fold = fitted.fold
    lists = saved.recommend_all(k=ITEMS, min_readers=1).assign(
        row=lambda table: table.user.str[-3:].astype(int),
        number=lambda table: table["item"].map(int),
    )
    evaluated = fitted.model.score(fold.inputs)[lists.row, lists.number]
    unscored = np.where(evaluated == 0, 0, -np.inf)
    np.testing.assert_array_equal(np.where(lists.score.isna(), unscored, lists.score), evaluated)

    places = rank_targets(fitted.model, fold)
    ranks = lists["rank"][lists.number == fold.targets.items[lists.row]].to_numpy()
    assert len(ranks) == USERS
    assert ((places.above < ranks) & (ranks <= places.above + places.tied)).all()


def test_every_model_works_in_a_fresh_process_without_ray(fit_once, tmp_path):
    directories = [shutil.copytree(fit_once(name).folder, tmp_path / name) for name in MODELS]
    models = map(recsweep.load_model, directories)
    here = [model.recommend(model.users[:4], explain=True).to_json() for model in models]
    done = subprocess.run([sys.executable, "-c", WITHOUT_RAY, *directories], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == here


def test_everyone_gets_a_full_list_of_items_new_to_them(saved):
    lists = saved.recommend_all(k=20).groupby("user", sort=False)["item"].agg(set)
    assert lists.index.tolist() == saved.users
    for user, items in lists.items():
        assert len(items - set(saved.history(user))) == 20
    assert len(set(saved.recommend(history=["004"], k=20)["item"]) - {"004"}) == 20


@pytest.mark.filterwarnings("ignore:The model found too few")
def test_every_item_has_similar_items(saved):
    lists = saved.similar_all(k=5, exclude=["007"])
    assert lists.similar_to.value_counts().to_dict() == dict.fromkeys(saved.items, 5)
    assert (lists.similar_to != lists["item"]).all() and "007" not in set(lists["item"])


def test_reasons_are_true_to_the_history_and_name_no_reader(fitted, saved):
    shown = fitted.fold.inputs.take(slice(12))
    lists = saved.recommend(saved.users[:12], k=3, explain=True, min_readers=1)
    assert lists.reason.str.len().min() > 0
    assert not lists.reason.str.contains("reader-").any()
    items = lists["item"].map(int).where(lists.source == "model", -1).to_numpy().reshape(12, 3)
    found = find_reasons(fitted.model, shown, items)
    for row, reasons in enumerate(found):
        assert len(reasons) == (items[row] >= 0).sum()
        for item, reason in zip(items[row], reasons, strict=False):
            assert set(reason.because + reason.set_aside) <= set(shown[row])
            assert not set(reason.because) & set(reason.set_aside)
            assert not reason.group or (item in reason.group and reason.readers > 0)
    given = np.mean([bool(reasons[0].because or reasons[0].group) for reasons in found])
    assert given == 0 if fitted.name in ("popularity", "global-average") else given > 0.9


@pytest.mark.filterwarnings("ignore:The model found too few")
def test_default_lists_carry_no_score_and_no_count_of_readers(saved):
    public = saved.similar_all(k=20, explain=True)
    for lists in (public, saved.recommend(saved.users[:8], k=20, explain=True)):
        assert lists.score.isna().all() and not lists.reason.str.contains(r"\d reader").any()
    assert not public.reason.str.contains("Because|group|aside").any()
    scored = saved.similar_all(k=20, scores=True)
    assert scored["item"].equals(public["item"])
    assert scored.score.notna().equals(scored.source == "model")


def test_a_reason_names_only_a_supported_group(fitted, saved):
    histories = [set(saved.history(user)) for user in saved.users]
    lists = saved.recommend(saved.users[:20], explain=True, min_readers=5)
    for item, reason in zip(lists["item"], lists.reason, strict=True):
        without_catalogue = re.sub(r"It has [^.]*\.", "", reason)
        group = {item, *re.findall(r"item (\d+)", without_catalogue)}
        assert sum(group <= history for history in histories) >= 5, reason
    assert lists.reason.str.contains(r"item \d").any() != (
        fitted.name in ("popularity", "global-average")
    )


def test_explaining_changes_no_list(saved):
    plain, explained = (saved.recommend(saved.users[:8], explain=flag) for flag in (False, True))
    pd.testing.assert_frame_equal(plain.drop(columns="reason"), explained.drop(columns="reason"))


@pytest.mark.parametrize("get_pending_limit", [32, 2], ids=["replayed", "folded in"])
def test_feedback_shows_at_once_and_after_loading(fitted, saved, get_pending_limit, monkeypatch):
    monkeypatch.setattr(saving, "MAX_PENDING_FEEDBACK", get_pending_limit)
    first = saved.recommend("reader-000")["item"][0]
    saved.feedback("reader-000", first)
    saved.feedback("newcomer", ["002", "006", "010"])
    saved.feedback("newcomer", ["014", "018"])

    assert first not in set(saved.recommend("reader-000", k=ITEMS)["item"])
    if fitted.name not in ("popularity", "global-average"):
        assert int(saved.recommend("newcomer")["item"][0]) % 4 == 2
    users = [*saved.users[:12], "newcomer"]
    loaded = recsweep.load_model(saved.folder).recommend(users)
    pd.testing.assert_frame_equal(loaded, saved.recommend(users), check_exact=True)


def test_an_erased_user_is_gone_and_the_others_keep_their_lists(saved):
    before = saved.recommend(saved.users[:30], k=1).set_index("user")["item"]
    saved.erase("reader-005")
    assert not any(b"reader-005" in path.read_bytes() for path in saved.folder.iterdir())
    loaded = recsweep.load_model(saved.folder)
    after = loaded.recommend(before.index.drop("reader-005"), k=1).set_index("user")["item"]
    assert len(loaded.users) == USERS - 1
    assert (after.map(int) % 4 == before[after.index].map(int) % 4).mean() > 0.9


def test_nothing_in_the_model_tells_what_an_erased_user_liked(fitted, tmp_path):
    states = []
    for block in range(2):
        model = recsweep.load_model(shutil.copytree(fitted.folder, tmp_path / str(block)))
        model.feedback("newcomer", model.items[block::4])
        model.erase("newcomer")
        states.append(load_recommender(model.folder).state())
    assert states[0].keys() == states[1].keys()
    # The grid's action values, like item weights, are learned from everyone and last till a refit.
    for name in states[0].keys() - {"q"}:
        np.testing.assert_allclose(states[0][name], states[1][name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("name", ["gridworld", "gridworld-plus"])
def test_after_feedback_the_grids_rewards_equal_a_recomputation(name, fit_once, tmp_path):
    saved = recsweep.load_model(shutil.copytree(fit_once(name).folder, tmp_path / "model"))
    before = load_recommender(saved.folder).state()
    for turn, user in enumerate(saved.users[: saving.MAX_PENDING_FEEDBACK // 2 + 3]):
        listed = saved.recommend(user, k=6)["item"]
        saved.feedback(user, listed[:1])
        saved.feedback(f"newcomer-{turn % 5}", listed)

    model = load_recommender(saved.folder)
    assert not np.allclose(model.rewards, before["rewards"])
    assert not np.allclose(model.q, before["q"])
    np.testing.assert_allclose(model.rewards, model.compute_rewards(), atol=1e-9)
    if name == "gridworld":
        members = [set(model.grid.members[cell]) for cell in range(len(model.q))]
        for (cell, action), there in np.ndenumerate(model.grid.next_cells):
            if there not in (cell, -1):
                jaccard = len(members[cell] & members[there]) / len(members[cell] | members[there])
                assert model.rewards[cell, action] == pytest.approx(jaccard)
