import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsweep import load_data
from recsweep.algos.gridworld.biclusters.mining import mine_biclusters
from recsweep.core.histories import Histories

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
PEER_PYTHON = BENCHMARKS.parent / ".venv-peers" / "bin" / "python"


def make_random_matrix(users, items, density, seed):
    return np.random.default_rng(seed).random((users, items)) < density


def mine_matrix(matrix, miner, min_users=1, min_items=1, limit=10**6, seed=0, **options):
    log = Histories.from_lists([np.flatnonzero(row) for row in matrix], matrix.shape[1])
    shape = {"min_users": min_users, "min_items": min_items}
    return mine_biclusters(
        log, miner, **shape, limit=limit, rng=np.random.default_rng(seed), **options
    )


def list_biclusters(result):
    sample = result.sample
    return [
        (tuple(sample.members[b].tolist()), tuple(sorted(sample.items[b].tolist())))
        for b in range(len(sample))
    ]


def complete_biclusters(matrix, patterns, min_users, min_items):
    found = {
        (tuple(np.flatnonzero(matrix[:, list(items)].all(1)).tolist()), items) for items in patterns
    }
    return sorted((u, i) for u, i in found if len(u) >= min_users and len(i) >= min_items)


def is_maximal(matrix, users, items):
    return tuple(np.flatnonzero(matrix[list(users)].all(0))) == items


def make_matrix_strategy(users, items):
    return st.builds(make_random_matrix, users, items, st.floats(0.05, 1), st.integers(0, 999))


@given(
    make_matrix_strategy(st.integers(1, 150), st.integers(1, 8)),
    st.integers(1, 6),
    st.integers(1, 4),
)
def test_bimax_equals_brute_force(matrix, min_users, min_items):
    columns = range(matrix.shape[1])
    subsets = [s for size in columns for s in itertools.combinations(columns, size + 1)]
    blocks = complete_biclusters(matrix, subsets, min_users, min_items)
    expected = [block for block in blocks if is_maximal(matrix, *block)]
    result = mine_matrix(matrix, "bimax", min_users, min_items)
    assert sorted(list_biclusters(result)) == expected
    assert (result.found_count, result.complete) == (len(expected), True)


@given(
    make_matrix_strategy(st.integers(1, 14), st.integers(1, 140))
    | make_matrix_strategy(st.just(70), st.integers(1, 7)),
    st.integers(2, 5),
    st.integers(1, 4),
)
def test_bibit_equals_its_definition(matrix, min_users, min_items):
    pairs = {tuple(np.flatnonzero(a & b).tolist()) for a, b in itertools.combinations(matrix, 2)}
    result = mine_matrix(matrix, "bibit", min_users, min_items)
    assert sorted(list_biclusters(result)) == complete_biclusters(
        matrix, pairs, min_users, min_items
    )
    assert result.complete


@pytest.mark.parametrize("miner", ["bimax", "bibit"])
@pytest.mark.parametrize("budget", [10**5, 10**12])
def test_the_sample_depends_on_the_seed_alone(miner, budget):
    matrix = make_random_matrix(90, 40, 0.3, 1)
    sample = list_biclusters(mine_matrix(matrix, miner, 2, 2, 200, budget=budget))
    assert len(set(sample)) == 200
    assert (
        list_biclusters(mine_matrix(matrix, miner, 2, 2, 200, budget=budget, threads=3)) == sample
    )
    assert list_biclusters(mine_matrix(matrix, miner, 2, 2, 50, budget=budget)) == sample[:50]
    assert (
        len(
            set(list_biclusters(mine_matrix(matrix, miner, 2, 2, 200, 1, budget=budget)))
            & set(sample)
        )
        < 100
    )


def test_biclusters_of_one_shape_are_equally_likely():
    matrix = np.kron(np.eye(40, dtype=bool), np.ones((2, 2), bool))
    drawn = [
        i[0] // 2
        for s in range(200)
        for _, i in list_biclusters(mine_matrix(matrix, "bimax", 2, 2, 4, s))
    ]
    counts = np.bincount(drawn, minlength=40)
    assert np.square(counts - 20).sum() / 20 < 72  # Chi-squared, 39 degrees, p = 0.001.


def test_a_rare_shape_is_not_drowned_by_a_common_one():
    matrix = np.zeros((430, 430), bool)
    matrix[:400, :400] = np.kron(np.eye(200), np.ones((2, 2)))
    matrix[400:, 400:] = True
    assert sorted(mine_matrix(matrix, "bimax", 2, 2, limit=2).sample.members.lengths) == [2, 30]


def test_a_budget_ends_an_endless_search_with_a_spread_sample():
    matrix = ~np.eye(60, dtype=bool)  # 2**60 - 2 maximal biclusters.
    result = mine_matrix(matrix, "bimax", 2, 5, limit=300, budget=10**7)
    assert not result.complete
    assert len(result.sample) == 300
    assert all(is_maximal(matrix, *block) for block in list_biclusters(result))
    assert len(set(result.sample.items.lengths)) >= 5
    assert (
        0 < result.sample.items.item_counts().min() < result.sample.items.item_counts().max() < 250
    )


def test_bimax_counts_the_closed_item_sets_of_ml_100k(real_data):
    log = load_data(real_data / "ml-100k" / "u.data").histories
    log = log.where(log.ratings >= 3)
    result = mine_biclusters(
        log, "bimax", min_users=70, min_items=5, limit=1, rng=np.random.default_rng(0)
    )
    assert result.found_count == 2_636_812  # As counted by PyFIM 6.28.


@pytest.mark.skipif(not PEER_PYTHON.exists(), reason="needs benchmarks/peers/build.sh")
def test_bimax_equals_pyfim_on_ml_100k(real_data, tmp_path):
    log = load_data(real_data / "ml-100k" / "u.data").histories
    log = log.where(log.ratings >= 3)
    rows = tmp_path / "rows.json"
    rows.write_text(json.dumps([log[user].tolist() for user in range(len(log))]))
    command = [PEER_PYTHON, BENCHMARKS / "peers" / "closed_sets.py", rows, "100", "2", "list"]
    expected = json.loads(subprocess.check_output(command))
    result = mine_biclusters(
        log, "bimax", min_users=100, min_items=2, limit=10**6, rng=np.random.default_rng(0)
    )
    assert len(expected) > 10_000
    found = sorted((items, len(users)) for users, items in list_biclusters(result))
    assert found == sorted((tuple(sorted(items)), support) for items, support in expected)
