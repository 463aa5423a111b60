import numpy as np
import pytest

from recsweep.algos.registry import build_model
from recsweep.core.histories import Histories
from recsweep.envs.gridworld import GridworldEnv
from recsweep.envs.gridworld.rules import mask_legal_moves

PRESETS = ["gridworld", "gridworld-plus"]


def give_feedback(model, user, items, count=3):
    """The user likes the top of their list. Returns their new history and those items."""
    n_items = model.grid.log.n_items
    scores = model.score(Histories.from_lists([items], n_items))[0]
    scores[items] = -np.inf
    liked = np.argsort(-scores)[:count]
    history = Histories.from_lists([[*items, *liked]], n_items)
    model.learn(user, history, liked)
    return history, liked


def reload_model(model):
    other = build_model("gridworld", model.config.model_dump())
    other.load_state({name: array.copy() for name, array in model.state().items()})
    return other


def simulate_feedback(model, train):
    for user in (3, len(train), 3, len(train) + 1, 40):
        give_feedback(model, user, train[user % len(train)].tolist())


@pytest.mark.parametrize("name", PRESETS)
def test_feedback_leaves_a_model_like_one_built_from_its_states(fitted_grid, cold_fold, name):
    model = fitted_grid(name)
    rewards, q = model.rewards, model.q
    simulate_feedback(model, cold_fold.train)
    rebuilt = reload_model(model)
    assert not np.allclose(model.rewards, rewards) and not np.allclose(model.q, q)
    assert model.rewards == pytest.approx(rebuilt.compute_rewards(), abs=1e-12)
    some = cold_fold.train.take(slice(0, 60))
    assert np.array_equal(model.score(some), rebuilt.score(some))


def test_the_user_joins_the_states_of_the_liked_items(fitted_grid, cold_fold):
    model, newcomer = fitted_grid("gridworld"), len(cold_fold.train)
    _, liked = give_feedback(model, newcomer, cold_fold.train[0].tolist(), count=8)
    members = [model.grid.members[cell].tolist() for cell in range(144)]
    joined = [set(model.grid.items[cell]) for cell in range(144) if newcomer in members[cell]]
    assert set().union(*joined) >= set(liked)
    assert all(group & set(liked) for group in joined)
    assert np.array_equal(model.rewards, GridworldEnv.from_users(members).rewards)


def test_the_policy_turns_to_a_move_that_feedback_made_better(fitted_grid, cold_fold):
    model = fitted_grid("gridworld", discount=0.0)
    before = model.diagnostics()["grid"]["policy"]
    for user in range(40):
        give_feedback(model, len(model.grid.log), cold_fold.train[user % 4].tolist(), count=15)
    assert model.diagnostics()["grid"]["policy"] != before
    chosen = np.where(mask_legal_moves(model.grid.next_cells), model.q, -np.inf).argmax(axis=1)
    assert model.rewards[range(144), chosen] == pytest.approx(model.rewards.max(axis=1), abs=1e-3)


def test_the_hits_reward_follows_its_definition(fitted_grid):
    model = fitted_grid("gridworld-plus", simulated_users=40)
    grid, cold = model.grid, model.cold
    matrix = grid.log.matrix().toarray()
    totals, starters = np.zeros((144, 8)), np.zeros((144, 1))
    for row, owner in enumerate(cold.owners):
        assert sorted([*cold.inputs[row], *cold.hidden[row]]) == sorted(grid.log[owner])
        similarity = grid.index.compute_similarity(grid.make_query(cold.inputs[row]))
        votes = np.maximum(similarity - cold.bars[row], 0) ** 2
        votes[owner] = 0
        hits = votes / votes.sum() * matrix[:, cold.hidden[row]].sum(axis=1) / matrix.sum(axis=1)
        for start in cold.starts[row]:
            starters[start] += 1
            for action, target in enumerate(grid.next_cells[start]):
                newcomers = np.setdiff1d(grid.members[target], grid.members[start])
                totals[start, action] += hits[newcomers].sum()
    assert model.rewards == pytest.approx(totals / np.maximum(starters, 1), abs=1e-5)
    assert (
        model.rewards.max() > 0.01 and not model.rewards[~mask_legal_moves(grid.next_cells)].any()
    )


@pytest.mark.parametrize("name", PRESETS)
def test_a_forgotten_user_is_in_no_state_and_no_reward(fitted_grid, name):
    model = fitted_grid(name)
    smallest = model.grid.members.lengths.argmin()
    users, rewards = model.grid.members[smallest].tolist(), model.rewards
    for user in users:
        model.forget(user)
    state = model.state()
    assert not np.isin(users, state["members.entries"]).any()
    assert not np.isin(users, state.get("cold.owners", [])).any()
    assert not np.diff(state["log.indptr"])[users].any()
    assert not len(model.grid.items[smallest])
    assert not np.allclose(model.rewards, rewards)
    assert model.rewards == pytest.approx(reload_model(model).compute_rewards())
