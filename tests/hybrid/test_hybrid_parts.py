"""The parts of `hybrid`, against known answers and plain matrix products."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from synthetic_logs import make_random_rows

from recsweep import Histories
from recsweep.algos.hybrid import content
from recsweep.algos.hybrid.config import HybridConfig
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.hybrid.kernels import dot_profiles, sum_table_rows
from recsweep.algos.hybrid.query import Query
from recsweep.algos.hybrid.retrieval import Retriever, select_top_items
from recsweep.algos.hybrid.text import compute_tf_idf, extract_stems, join_words, tokenize_cell
from recsweep.algos.hybrid.training import examples
from recsweep.algos.hybrid.training.rounds import make_rounds
from recsweep.algos.sparse.tables import from_matrix, get_arrays, to_matrix
from recsweep.core.context import FitContext

ITEMS = 60
LOG = Histories.from_lists(make_random_rows(200, ITEMS, (2, 15)), ITEMS).numbered()


@pytest.mark.parametrize(
    ("cell", "values", "words"),
    [
        ("L'Étranger /", ["l etranger"], ["l", "etrang"]),
        ("Japon--Histoire; Sexism", ["japon histoire", "sexism"], ["japon", "histoi", "sexism"]),
        ("红楼梦 2", ["红楼梦 2"], ["红", "楼", "梦", "红楼", "楼梦", "2"]),
        ("Python编程", ["python 编程"], ["python", "编", "程", "编程"]),
        ("हिंदी भाषा", ["हिंदी भाषा"], ["हिंदी", "भाषा"]),
        ("1234567; 1234568", ["1234567", "1234568"], ["1234567", "1234568"]),
        (" ; --", [], []),
    ],
)
def test_tokens(cell, values, words):
    assert (join_words(tokenize_cell(cell)), extract_stems(tokenize_cell(cell))) == (values, words)


def test_a_word_that_one_item_has_is_dropped_but_still_dilutes_it():
    vectors = compute_tf_idf([["a"], ["a", "a", "b"], []]).toarray()
    common, rare = np.log(4 / 3) + 1, np.log(4 / 2) + 1
    np.testing.assert_allclose(vectors, [[1], [common / np.hypot(common, rare)], [0]], rtol=1e-6)
    assert compute_tf_idf([[], []]).shape == (2, 0)


def test_the_catalogues_neighbours_are_squared_cosines():
    vectors = compute_tf_idf([list(map(str, row)) for row in make_random_rows(80, 150, (1, 6))])
    expected = (vectors @ vectors.T).toarray() * (1 - np.eye(80))
    found = to_matrix(content.find_cosine_neighbours(vectors, threads=1)).toarray()
    np.testing.assert_allclose(found, expected**2, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_equal_matrix_products(seed):
    rng = np.random.default_rng(seed)
    table = sparse.random_array((ITEMS, ITEMS), density=0.2, rng=rng, dtype=np.float32).tocsr()
    weights = rng.random((len(LOG.items), 3), np.float32)
    candidates = rng.random((len(LOG), ITEMS)).argsort(1)[:, :7].copy()
    given = (LOG.indptr, LOG.items, weights, candidates, ITEMS, *get_arrays(from_matrix(table)))
    for kernel, right in ((sum_table_rows, table), (dot_profiles, table @ table.T)):
        whole = np.stack([(LOG.matrix(each) @ right).toarray() for each in weights.T], axis=2)
        expected = np.take_along_axis(whole, candidates[..., None], 1)
        np.testing.assert_allclose(kernel(*given), expected, rtol=1e-5)


def test_the_first_stage_is_trained_on_the_scores_that_it_gives():
    evidence = Evidence.from_log(LOG, None, HybridConfig(embedding_size=4), FitContext())
    retriever, rng = Retriever(evidence), np.random.default_rng(0)
    for weight in retriever.parameters():
        weight.data += torch.tensor(rng.normal(size=weight.shape), dtype=torch.float32)
    query = Query.build(LOG, evidence, rng.random((len(LOG), ITEMS), np.float32))
    inputs = retriever.make_inputs(query, np.tile(np.arange(ITEMS), (len(LOG), 1)))
    trained = retriever(*map(torch.from_numpy, inputs)).detach()
    np.testing.assert_allclose(retriever.score_all(query), trained, atol=1e-4)


def test_items_that_tie_for_the_last_candidate_are_all_left_out():
    items, real = select_top_items(np.array([[1, 5, 1, 4, 1, 0], [3, 0, 2, 1, -np.inf, 0.5]]), 3)
    assert [sorted(row[mask]) for row, mask in zip(items, real, strict=True)] == [[1, 3], [0, 2, 3]]


def test_the_corrected_sample_stands_for_all_the_candidates():
    rng = np.random.default_rng(0)
    scores = np.tile(rng.normal(size=200), (4000, 1))
    is_target, real = np.zeros_like(scores, bool), np.ones_like(scores, bool)
    is_target[:, 150], real[:, :10] = True, False
    chosen, corrections = examples.sample_candidates(scores, is_target, real, rng)
    assert (chosen == 150).any(1).all()
    estimates = np.exp(np.take_along_axis(scores, chosen, 1) + corrections).sum(1)
    assert estimates.mean() == pytest.approx(np.exp(scores[0, 10:]).sum(), rel=0.01)


@pytest.mark.parametrize("split", ["leave-one-out", "time", "cold-start"])
def test_no_round_counts_its_own_targets(split):
    log = replace(LOG, times=LOG.rows + 20.0 * (np.arange(len(LOG.items)) - LOG.indptr[LOG.rows]))
    rounds = make_rounds(log, split, 10_000, np.random.default_rng(0))
    assert len(rounds) > 1

    def get_pairs(histories):
        return set(zip(histories.users[histories.rows], histories.items, strict=True))

    for counted, inputs, targets in rounds:
        assert len(targets.items) > 50
        assert not get_pairs(targets) & get_pairs(log.where(counted))
        assert not (inputs.matrix() * targets.matrix()).nnz
        if split != "cold-start":
            assert (inputs.times[inputs.indptr[1:] - 1] < targets.times[targets.indptr[:-1]]).all()
