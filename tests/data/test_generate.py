import numpy as np
import pytest

from recsweep import load_data
from recsweep.data.datasets.generate import generate_log


@pytest.mark.parametrize(
    ("name", "size"), [("demo", (600, 800, 12_000)), ("school-like", (22_572, 124_468, 518_605))]
)
def test_size_and_shape(name, size):
    data = load_data(name)
    log = data.histories
    counts = np.sort(log.item_counts())
    pairs = np.unique(log.rows * log.n_items + log.items)
    assert (len(log), np.count_nonzero(counts), len(pairs)) == size
    assert len(log.items) == len(pairs)
    assert log.lengths.min() >= 4
    assert (np.diff(log.times)[np.diff(log.rows) == 0] >= 0).all()
    assert counts[-len(counts) // 5 :].sum() > 0.5 * counts.sum()
    assert data.noise.mean() == pytest.approx(0.08, abs=0.01)
    assert "generated" in data.name


def test_the_seed_alone_decides():
    assert (
        generate_log("demo").digest == generate_log("demo").digest != generate_log("demo", 1).digest
    )


def test_noise_fits_a_readers_other_books_less_well():
    data = load_data("demo")
    log = data.histories
    matrix = log.matrix().toarray()
    together = matrix.T @ matrix
    np.fill_diagonal(together, 0)
    others = (log.lengths - 1)[log.rows]
    shared = (matrix @ together)[log.rows, log.items] - others
    fit = shared / others / log.item_counts()[log.items]
    assert fit[data.noise].mean() < 0.7 * fit[~data.noise].mean()
