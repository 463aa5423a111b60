import numpy as np
import pytest

from recsweep.algos.gridworld.walk import visit_cells
from recsweep.algos.registry import build_model
from recsweep.core.histories import Histories
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.scoring import rank_targets

PRESETS = ["gridworld", "gridworld-plus"]


def list_visited(model, history):
    return visit_cells(
        model.grid, model.q, model.seed, history, model.grid.make_query(history)
    ).tolist()


def copy_with_settings(model, **settings):
    """The fitted model, with other settings for recommending."""
    other = build_model("gridworld", model.config.model_dump() | settings)
    other.load_state(model.state())
    return other


def test_the_list_follows_algorithm_1(fitted_grid, cold_fold):
    model = copy_with_settings(fitted_grid("gridworld"), walk_epsilon=0, start_states=5)
    grid, drawn = model.grid, model.diagnostics()["grid"]
    groups = [set(grid.items[cell].tolist()) for cell in range(144)]
    for user in range(30):
        history = set(cold_fold.train[user].tolist())
        similarity = [len(history & group) / len(history | group) for group in groups]
        starts = sorted(range(144), key=lambda c: (-similarity[c], -len(grid.members[c])))[:5]
        offered, batches = set(history), []
        for cell in starts:
            while new := groups[cell] - offered:
                batches.append(new)
                offered |= new
                down, right = drawn["moves"][drawn["policy"][cell // 12][cell % 12]]
                cell += 12 * down + right
        scores = model.score(cold_fold.train.take(np.array([user])))[0]
        ranked = [i for i in np.argsort(-scores) if np.isfinite(scores[i]) and i not in history]
        for batch in batches:
            assert set(ranked[: len(batch)]) == batch
            del ranked[: len(batch)]
        assert not ranked


def test_votes_follow_their_definition(fitted_grid, cold_fold, cold_histories):
    model = copy_with_settings(fitted_grid("gridworld-plus"), neighbours=20, overlap_weight=0.25)
    matrix, embedding = cold_fold.train.matrix().toarray(), model.grid.embedding

    def compute_cosines(history, basis):
        a, b = basis[history].sum(axis=0), matrix @ basis
        return b @ a / np.linalg.norm(a) / np.linalg.norm(b, axis=1)

    for row in np.flatnonzero(cold_histories.lengths)[:5]:
        history = cold_histories[row]
        similarity = 0.75 * compute_cosines(history, embedding.item_vectors)
        similarity += 0.25 * compute_cosines(history, np.diag(matrix.sum(axis=0) ** -0.25))
        members = np.unique(model.grid.members.take(np.array(list_visited(model, history))).items)
        voters = members[np.argsort(-similarity[members])[:20]]
        votes = (similarity[voters] - similarity[voters[-1]] + 1e-4) ** 2
        scores = model.score(cold_histories)[row]
        assert np.array_equal(np.isfinite(scores), matrix[voters].any(axis=0))
        assert np.maximum(scores, 0) == pytest.approx(
            votes @ matrix[voters] / votes.sum(), abs=1e-4
        )


@pytest.mark.parametrize("name", PRESETS)
def test_every_walk_visits_the_same_number_of_states(fitted_grid, cold_histories, name):
    routes = {}
    for walk in ("learned", "random", "none"):
        model = copy_with_settings(fitted_grid(name), walk=walk, visited_states=6)
        routes[walk] = [list_visited(model, cold_histories[row]) for row in range(40)]
        assert {len(set(route)) for route in routes[walk]} == {6}
    assert routes["learned"] != routes["random"] != routes["none"] != routes["learned"]


@pytest.mark.parametrize("name", PRESETS)
def test_scores_depend_on_the_history_alone(fitted_grid, cold_histories, name):
    model = copy_with_settings(fitted_grid(name), walk_epsilon=0.5)
    order = np.random.default_rng(0).permutation(len(cold_histories))
    assert np.array_equal(
        model.score(cold_histories)[order], model.score(cold_histories.take(order))
    )
    assert np.isfinite(model.score(Histories.from_lists([[]], model.grid.log.n_items))).sum() > 30


@pytest.mark.parametrize("name", PRESETS)
def test_every_listed_item_has_a_true_reason(fitted_grid, cold_fold, cold_histories, name):
    model, matrix = fitted_grid(name), cold_fold.train.matrix().toarray()
    grid = model.grid
    for row in range(10):
        history = cold_histories.take(np.array([row]))
        scores = model.score(history)[0]
        listed = np.flatnonzero(np.isfinite(scores))[::7]
        for item, reason in zip(listed, model.explain(history, listed), strict=True):
            assert reason.readers > 0
            assert set(reason.because) == set(reason.group) & set(history[0])
            assert (set(reason.group), reason.readers) in [
                ({*grid.items[cell], item}, matrix[:, reason.group].all(axis=1).sum())
                for cell in list_visited(model, history[0])
            ]
        unlisted = np.flatnonzero(np.isinf(scores))[:3]
        assert not any(reason.group for reason in model.explain(history, unlisted))


def test_plus_beats_the_published_method(fitted_grid, cold_fold):
    published, plus = (
        compute_metric(
            "precision@30", rank_targets(fitted_grid(name), cold_fold), cold_fold.targets
        )
        for name in PRESETS
    )
    assert plus.mean() > 1.2 * published.mean()


def test_one_history_is_embedded_exactly_as_in_a_batch(fitted_grid, cold_fold):
    embedding, some = fitted_grid("gridworld-plus").grid.embedding, cold_fold.train.take(slice(200))
    vectors, scales = zip(*(embedding.embed_one(some[row]) for row in range(200)), strict=True)
    np.testing.assert_equal((np.array(vectors), np.array(scales)), embedding.embed(some))
