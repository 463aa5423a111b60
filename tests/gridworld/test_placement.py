import itertools

import numpy as np
import pytest

from recsweep.algos.gridworld.biclusters.placement import assign_cells, project_to_grid
from recsweep.algos.gridworld.build import select_cover
from recsweep.algos.sparse.rows import insert_column, make_rows, replace_row, transpose_rows
from recsweep.core.histories import Histories
from recsweep.envs.gridworld.rules import make_coordinates


def build_rows(lists, width):
    made = Histories.from_lists(lists, width)
    return make_rows(made.indptr, made.items, width)


def to_lists(made):
    return [made[row].tolist() for row in range(len(made))]


def sum_distances(points, order):
    return np.linalg.norm(points[list(order)] - make_coordinates(2), axis=1).sum()


def test_greedy_gives_each_point_in_turn_the_nearest_free_cell():
    points = np.array([[0.1, 0.4], [0, 0], [1, 1], [0.9, 0.9]])
    assert assign_cells(points, 2, "greedy").tolist() == [0, 1, 3, 2]


@pytest.mark.parametrize("seed", range(5))
def test_optimal_placement_beats_every_other(seed):
    points = np.random.default_rng(seed).random((4, 2))
    best = min(sum_distances(points, order) for order in itertools.permutations(range(4)))
    assert sum_distances(points, assign_cells(points, 2, "optimal")) == pytest.approx(best)


def test_a_shuffled_lattice_is_laid_out_again():
    rng = np.random.default_rng(0)
    lattice = rng.permutation(make_coordinates(5))
    vectors = lattice * [2, 1] @ np.linalg.qr(rng.normal(size=(30, 2)))[0].T
    placed = lattice[
        assign_cells(project_to_grid(vectors @ vectors.T, 5, 0), 5, "optimal")
    ].reshape(5, 5, 2)
    for axis in (0, 1):
        assert (np.abs(np.diff(placed, axis=axis)).sum(axis=2) == 1).all()


def test_covering_prefers_new_users_rare_items_and_like_minds():
    alike = np.ones((6, 1))
    same_item = build_rows([[0]] * 6, 1)
    repeats = build_rows([[0, 1], [0, 1], [2, 3], [2, 3], [4, 5]], 6)
    assert sorted(select_cover(repeats, same_item, alike, 3) // 2) == [0, 1, 2]
    pairs = build_rows([[0, 1], [2, 3], [4, 5]], 6)
    assert select_cover(pairs, build_rows([[0]] * 5 + [[0, 1]], 2), alike, 1).tolist() == [2]
    assert select_cover(pairs, same_item, np.eye(2)[[0, 1, 0, 0, 0, 1]], 1).tolist() == [1]


def test_editing_ragged_rows():
    start = build_rows([[0, 2], [], [0]], 3)
    assert to_lists(transpose_rows(start)) == [[0, 2], [], [0]]
    assert to_lists(replace_row(start, 0, np.array([1]))) == [[1], [], [0]]
    assert to_lists(replace_row(start, 4, np.array([1]))) == [[0, 2], [], [0], [], [1]]
    assert to_lists(insert_column(start, 1, np.arange(3))) == [[0, 1, 2], [1], [0, 1]]
    assert to_lists(start) == [[0, 2], [], [0]]
