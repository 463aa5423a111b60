"""Under `min_readers`, `hybrid` can't tell a rare book from a twin that nobody has borrowed."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import recsweep
from recsweep.algos.hybrid.embeddings import normalize_l2
from recsweep.serving.saved import ModelService

pytestmark = pytest.mark.filterwarnings("ignore:Too few items", "ignore:The model found too few")
PAIR = ["rare", "twin"]
MORE_TWINS = [f"twin-{number}" for number in range(9)]
THEIRS = ["001", "005", "009", "002"]


def embed_walks(graphs, size, seed=0):
    """An embedding that shows every edge but, unlike a randomised SVD, not the items' numbers."""
    graph = sum(each + each.T for each in graphs).astype(np.float64)
    columns = [np.ones(graph.shape[0])]
    for _ in range(size):
        columns.append(np.log1p(graph @ columns[-1]))
    return normalize_l2(np.column_stack(columns[1:])).astype(np.float32)


def fit(board, directory, twins):
    loans = board.to_frame()[["user", "item", "time"]]
    more = [(user, item) for user in ("reader-901", "reader-902") for item in [*THEIRS, "rare"]]
    times = loans.time.max() + pd.to_timedelta(range(len(more)), "D")
    loans = pd.concat([loans, pd.DataFrame(more, columns=["user", "item"]).assign(time=times)])
    authors = [f"Author {'ABCD'[int(item) % 4]}{int(item) // 28}" for item in board.item_ids]
    authors[1] = "Author T"
    authors += ["Author T"] * len(twins)
    books = pd.DataFrame({"item": [*board.item_ids, *twins], "Author": authors})
    return recsweep.fit("hybrid", loans, out=directory / "m", items=books)


@pytest.fixture(scope="module")
def saved(board, tmp_path_factory):
    return fit(board, tmp_path_factory.mktemp("twins"), [*PAIR, *MORE_TWINS])


def compare_in_history(saved, **options):
    for history in ([], ["001"], ["005", "001", "013"], ["002", "003"]):
        lists = [
            saved.recommend(history=[*history, item], k=30, explain=True, scores=True, **options)
            for item in PAIR
        ]
        one, other = (t.replace("rare|twin", "it", regex=True) for t in lists)
        same = one[["item", "reason"]].equals(other[["item", "reason"]])
        yield not (same and np.allclose(one.score, other.score, atol=1e-4, equal_nan=True))


def compare_in_list(saved, **options):
    for history in (["001"], THEIRS, ["002", "013"]):
        both = saved.recommend(history=history, k=60, explain=True, scores=True, **options)
        both = both[both["item"].isin(PAIR)]
        yield both.reason.nunique() > 1 or not np.isclose(*both.score, atol=1e-4)


def test_with_exact_embeddings_only_a_lower_threshold_tells_twins_apart(
    board, tmp_path, monkeypatch
):
    monkeypatch.setattr("recsweep.algos.hybrid.evidence.embed_graphs", embed_walks)
    saved = fit(board, tmp_path, PAIR)
    for probes in (compare_in_history, compare_in_list):
        assert not any(probes(saved))
        assert any(probes(saved, min_readers=2))


def test_a_rare_book_differs_from_unborrowed_twins_no_more_than_they_do(saved):
    def is_outlier(least):
        """By its score, and by its reason."""
        asked = {"available": [*PAIR, *MORE_TWINS], "k": 20, "explain": True, "min_readers": least}
        listed = saved.recommend(history=THEIRS, scores=True, **asked)
        rare, others = listed[listed["item"] == "rare"].iloc[0], listed[listed["item"] != "rare"]
        assert len(others) == 1 + len(MORE_TWINS) and others.reason.nunique() == 1
        spread = np.ptp(others.score.to_numpy()) + 1e-4
        return abs(rare.score - others.score.mean()) > spread, rare.reason != others.reason.iloc[0]

    assert not any(is_outlier(3))
    # Two readers move the score less than the embeddings' error does, but they show in the reason.
    assert is_outlier(2)[1]


def test_an_erasure_reseeds_the_embedding_and_keeps_the_fitted_counts(saved, tmp_path, monkeypatch):
    seeds = []
    monkeypatch.setattr(
        "recsweep.algos.hybrid.evidence.embed_graphs",
        lambda graphs, size, seed: seeds.append(seed) or embed_walks(graphs, size),
    )
    copy = ModelService(shutil.copytree(saved.folder, tmp_path / "m"))
    for user in saved.users[:2]:
        copy.erase({user})
        contents = copy.load_current()[1]
        support, evidence = contents.get_threshold().support, contents.model.pipeline.evidence
        counts = evidence.restrict_to(support).counts
        assert (counts == evidence.counts * support.supported).all()
        assert (counts > support.counts).any()
    assert len({0, *seeds}) == 3


def test_a_reason_from_the_catalogue_needs_no_readers(saved):
    reasons = saved.similar("twin", explain=True, k=3).reason
    assert set(reasons) == {"It has the same author as item twin."}


def test_public_reasons_come_from_the_catalogue_alone(saved):
    reasons = saved.similar("001", explain=True, k=30).reason
    assert set(reasons) == {
        "It has the same author as item 001.",
        "Suggested for readers of item 001.",
    }
    assert (
        saved.similar("001", explain=True, k=30, scores=True).reason.str.contains("Because").any()
    )


@pytest.mark.parametrize("min_readers", [1, 3])
def test_no_popular_leaves_only_items_with_evidence(saved, min_readers):
    options = {"k": 30, "min_readers": min_readers}
    expected = {"001", "rare", *MORE_TWINS}
    assert len(saved.similar("twin", **options)) == 30
    assert set(saved.similar("twin", popular=False, **options)["item"]) == expected
    assert set(saved.recommend(history="twin", popular=False, **options)["item"]) == expected


def test_no_popular_keeps_supported_pairs_and_no_others(saved):
    listed = set(saved.similar("002", k=70, popular=False)["item"])
    histories = [history for user in saved.users if "002" in (history := saved.history(user))]
    counts = Counter(item for history in histories for item in history if item != "002")
    same_author = {f"{number:03}" for number in range(6, 28, 4)}
    assert counts["rare"] == 2
    assert listed == {item for item, count in counts.items() if count >= 3} | same_author
