"""What evaluation relies on, for every model."""

import json
from dataclasses import replace

import numpy as np
from checkerboard import ITEMS, get_block

from recsweep import Histories
from recsweep.algos.registry import build_model
from recsweep.core.histories import UNSEEN_USER

IMPERSONAL = {"popularity", "global-average"}
AWKWARD = [[], [5], [7, 3, 11], list(range(ITEMS)), [ITEMS - 1, 0], []]


def close(actual, expected):
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5 * scale)


def mark_unseen(histories):
    return replace(histories, users=np.full(len(histories), UNSEEN_USER))


def test_scores_have_the_right_shape_and_are_numbers_or_never(fitted):
    for histories in (fitted.fold.inputs, Histories.from_lists(AWKWARD, ITEMS)):
        scores = fitted.model.score(histories)
        assert scores.shape == (len(histories), ITEMS)
        assert scores.dtype == np.float32
        assert (np.isfinite(scores) | (scores == -np.inf)).all()


def test_only_empty_histories_can_be_scored(fitted):
    scores = fitted.model.score(Histories.from_lists([[], []], ITEMS))
    assert not np.isnan(scores).any()
    np.testing.assert_array_equal(scores[0], scores[1])


def test_a_rows_scores_depend_on_no_other_row(fitted):
    for histories in (fitted.fold.inputs.take(slice(6)), Histories.from_lists(AWKWARD, ITEMS)):
        together = fitted.model.score(histories)
        backwards = fitted.model.score(histories.take(np.arange(len(histories))[::-1]))
        close(backwards[::-1], together)
        for row in range(len(histories)):
            close(fitted.model.score(histories.take(slice(row, row + 1)))[0], together[row])


def test_scoring_changes_neither_the_model_nor_the_histories(fitted):
    shown = fitted.fold.inputs.take(slice(None))
    before = {name: np.array(array) for name, array in fitted.model.state().items()}
    first = np.array(fitted.model.score(shown))
    np.testing.assert_array_equal(fitted.model.score(shown), first)
    np.testing.assert_array_equal(shown.items, fitted.fold.inputs.items)
    np.testing.assert_equal(fitted.model.state(), before)


def test_candidates_score_as_they_do_in_the_whole_catalogue(fitted):
    # The catalogue is smaller than the 200 items that `hrl` and `chrl` rerank.
    rng = np.random.default_rng(0)
    for histories in (fitted.fold.inputs, Histories.from_lists(AWKWARD[:3], ITEMS)):
        unseen = [np.setdiff1d(np.arange(ITEMS), histories[row]) for row in range(len(histories))]
        candidates = np.array([rng.choice(items, 9) for items in unseen])
        whole = np.take_along_axis(fitted.model.score(histories), candidates, 1)
        close(fitted.model.score_candidates(histories, candidates), whole)


def test_the_best_item_is_from_the_users_own_block(fitted):
    shown = fitted.fold.inputs
    for histories in (shown, mark_unseen(shown)):
        scores = np.array(fitted.model.score(histories))
        if fitted.name in IMPERSONAL:
            assert (scores == scores[0]).all()
            continue
        scores[shown.rows, shown.items] = -np.inf
        own = get_block(np.arange(ITEMS)) == get_block(np.arange(len(shown)))[:, None]
        ahead = np.where(own, scores, -np.inf).max(1) > np.where(own, -np.inf, scores).max(1)
        assert ahead.mean() >= 0.9


def test_state_is_numeric_and_rebuilds_the_model(fitted):
    state = fitted.model.state()
    assert all(np.asarray(array).dtype.kind in "biuf" for array in state.values())
    settings = json.loads(fitted.model.config.model_dump_json())
    copy = build_model(fitted.name, settings)
    copy.load_state({name: np.array(array) for name, array in state.items()})
    assert copy.config == fitted.model.config
    shown = fitted.fold.inputs
    np.testing.assert_array_equal(copy.score(shown), fitted.model.score(shown))


def test_notes_and_diagnostics_are_json(fitted):
    told = {"notes": fitted.run.notes, "diagnostics": fitted.run.diagnostics}
    assert json.loads(json.dumps(told, allow_nan=False)).keys() == told.keys()
    assert all(isinstance(note, str) for note in fitted.run.notes)
