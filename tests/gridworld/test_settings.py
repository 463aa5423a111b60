import numpy as np
import pytest

from recsweep import InputError, evaluate
from recsweep.algos.registry import build_model
from recsweep.core.context import FitContext
from recsweep.core.histories import Histories

REWARDS = """
def size(here, there): return len(there.users) - len(here.items)
def nan(here, there): return float("nan")
def huge(here, there): return 1e308
def huge_integer(here, there): return -(10**400)
def narrow_infinity(here, there): return __import__("numpy").float32("inf")
def one_argument(here): return 1
"""


def make_block_log(count):
    """Each user has the four items of one block."""
    rows = [range(4 * (user % count), 4 * (user % count) + 4) for user in range(3 * count)]
    return Histories.from_lists(rows, 4 * count).numbered()


@pytest.fixture
def own_rewards(tmp_path, monkeypatch):
    (tmp_path / "grid_rewards.py").write_text(REWARDS)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("name", ["gridworld", "gridworld-plus"])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_defaults_shrink_the_grid_and_find_the_block(ray_running, name, count):
    model = build_model(name)
    model.fit(make_block_log(count), FitContext())
    assert model.grid.size == (3 if count == 7 else 2)
    scores = model.score(Histories.from_lists([[4 * b] for b in range(count)], 4 * count))
    for block, row in enumerate(scores.reshape(count, count, 4)):
        assert np.ptp(row[block]) == 0  # Equal items tie: no id decides.
        assert (np.delete(row, block, axis=0) < row[block, 0]).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid_size": 4}, "biclusters: 10 .* needs 16. Set grid_size to 3 or less"),
        ({"min_users": 4}, "biclusters: 0 .* Lower min_users"),
        ({"min_items": 5, "miner": "bimax"}, "biclusters: 0 .* Lower min_items"),
    ],
)
def test_too_few_biclusters_names_the_setting_to_change(settings, message):
    model = build_model("gridworld", settings)
    with pytest.raises(InputError, match=message):
        model.check(make_block_log(10))
    with pytest.raises(InputError, match=message):
        model.fit(make_block_log(10), FitContext())


def test_grid_sizes_share_their_mining(cold_fold):
    asked = []

    def cache(stage, settings, build):
        asked.append((stage, settings))
        return build()

    for size in (5, 9):
        model = build_model("gridworld", {"grid_size": size, "walk": "none"})
        model.fit(cold_fold.train, FitContext(cache=cache))
    assert asked[0] == asked[1] and asked[0][0] == "biclusters"


def test_an_own_reward_is_learned_and_kept_up_to_date(fitted_grid, cold_fold, own_rewards):
    model = fitted_grid("gridworld", reward="grid_rewards:size")
    grid, newcomer = model.grid, len(cold_fold.train)
    model.learn(newcomer, Histories.from_lists([grid.items[13]], grid.log.n_items), grid.items[13])
    assert len(grid.cells_of_user[newcomer])
    expected = grid.members.lengths[grid.next_cells] - grid.items.lengths[:, None]
    assert np.array_equal(model.rewards, expected * (grid.next_cells != np.arange(144)[:, None]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward": "jacard"}, "must be jaccard, hits"),
        ({"reward": "grid_rewards:missing"}, "Can't import"),
        ({"reward": "grid_rewards:nan"}, "returned nan"),
        ({"reward": "grid_rewards:huge"}, "not a number within"),
        ({"reward": "grid_rewards:huge_integer"}, "not a number within"),
        ({"reward": "grid_rewards:narrow_infinity"}, "not a number within"),
        ({"size_prior": 1e308}, "size_prior"),
        ({"epochs": 10**12}, "epochs"),
        ({"reward": "grid_rewards:one_argument"}, r"called as \(here, there\)"),
        ({"grid_size": 60}, "needs candidates of 3600"),
    ],
)
def test_bad_settings_are_refused_before_fitting(own_rewards, settings, message):
    with pytest.raises(InputError, match=message):
        build_model("gridworld", settings).check(make_block_log(10))


@pytest.mark.parametrize(
    "switch",
    [
        {"miner": "bimax"},
        {"selection": "cover"},
        {"placement": "optimal"},
        {"moves": 8},
        {"reward": "hits"},
        {"rule": "sarsa"},
        {"likeness": "taste"},
        {"size_prior": 0.1},
        {"look_ahead": True},
        {"walk_length": 2},
        {"ranking": "members"},
    ],
    ids=lambda switch: next(iter(switch)),
)
def test_each_switch_works_alone(fitted_grid, cold_histories, switch):
    plain, switched = (fitted_grid("gridworld", **s).score(cold_histories) for s in ({}, switch))
    assert not np.isnan(switched).any()
    assert not np.array_equal(plain, switched)


@pytest.mark.parametrize(
    ("name", "switches"),
    [
        ("gridworld", {}),
        ("gridworld", {"walk": "random", "selection": "cover"}),
        ("gridworld-plus", {"walk": "none"}),
    ],
)
def test_a_note_names_the_settings_that_change_nothing(ray_running, cold_fold, name, switches):
    def fit_gridworld(settings):
        small = {"grid_size": 6, "candidates": 200, "visited_states": 8}
        model = build_model(name, small | switches | settings)
        model.fit(cold_fold.train, FitContext())
        notes = [note for note in model.notes() if "no effect" in note]
        return model.score(cold_fold.train.take(slice(60))), notes

    plain, notes = fit_gridworld({})
    assert not notes
    changes = {"neighbours": 5, "embedding_size": 2, "overlap_weight": 0.1, "simulated_users": 9}
    changes |= {"walk_epsilon": 0.9, "walk_length": 1, "discount": 0.0}
    for key, value in changes.items():
        scores, notes = fit_gridworld({key: value})
        assert any(key in note for note in notes) == np.array_equal(scores, plain), key


def test_cold_start_accuracy_on_ml_100k(ray_running, real_data):
    def measure_precision(name):
        data = real_data / "ml-100k" / "u.data"
        result = evaluate(name, data, split="cold-start", part="validation", seeds=2)
        return result.attrs["metrics"]["precision@30"]["mean"]

    assert measure_precision("gridworld") > 0.246
    assert measure_precision("gridworld-plus") > measure_precision("user-knn")
