"""The layouts of benchmark data sets."""

import pickle
import shutil

import numpy as np
import pytest

from recsweep import InputError, load_data
from recsweep.data.load import serialize_source
from recsweep.evaluation.registry import make_protocol
from recsweep.sweep.plan import strip_ids


def to_lists(histories):
    return [histories[row].tolist() for row in range(len(histories))]


@pytest.fixture
def coat(tmp_path):
    ratings = np.zeros((11, 12), int)
    ratings[np.arange(12) % 11, np.arange(12)] = 3
    np.savetxt(tmp_path / "train.ascii", ratings, "%d")
    np.savetxt(tmp_path / "coat_pseudoGT_ratingM.ascii", np.arange(132).reshape(11, 12), "%d")
    np.savetxt(tmp_path / "item_features.ascii", np.eye(12)[::-1], "%d")
    return tmp_path


def test_rewards_and_categories_follow_the_logs_numbers_to_a_worker(coat):
    data = strip_ids(load_data(coat, {"leave_out": "3"}), make_protocol())
    data = pickle.loads(pickle.dumps(data))
    assert data.rewards.shape == (10, 11)
    assert data.rewards[-1].tolist() == [120 + item for item in range(12) if item != 3]
    assert to_lists(data.categories) == [[category] for category in range(10, -1, -1)]


def test_rewards_are_part_of_the_digest(coat):
    before = load_data(coat).digest
    np.savetxt(coat / "coat_pseudoGT_ratingM.ascii", np.ones((11, 12)), "%d")
    assert load_data(coat).digest != before
    np.savetxt(coat / "coat_pseudoGT_ratingM.ascii", np.ones((11, 13)), "%d")
    with pytest.raises(InputError, match="as many rows and columns"):
        load_data(coat)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_a_sequence_on_each_line(tmp_path, separator):
    path = tmp_path / "Toys.txt"
    path.write_text("1 3 1 2\n2 2 4\n\n3 4 1 3 2\n4 1\n".replace(" ", separator))
    (tmp_path / "Toys_item2attributes.json").write_text('{"1": [7, 5, 7], "4": [5], "9": [1]}')
    data = load_data(path)
    assert to_lists(data.histories) == [[2, 0, 1], [1, 3], [3, 0, 2, 1], [0]]
    assert to_lists(data.categories) == [[0, 1], [], [], [0]]


def test_damaged_categories_do_not_stop_the_log(tmp_path):
    (tmp_path / "u.data").write_text("1\t2\t5\t881250949\n")
    (tmp_path / "u.item").write_text("2|Up|||x|yes\n")
    data = load_data(tmp_path / "u.data")
    assert data.categories is None
    assert "categories can't be read" in data.notes[-1]


def test_a_name_for_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "year=2024.csv").write_text("user,item\n1,2\n")
    assert load_data("year=2024.csv").name == "year=2024.csv"
    assert load_data("year=*.csv").name == "year=*.csv"
    assert load_data("Ours=year=2024.csv").name == "Ours"
    assert load_data("Small=demo").name == "Small (generated)"
    assert serialize_source("Ours=year=2024.csv") == f"Ours={tmp_path}/year=2024.csv"
    assert serialize_source("Small=demo") == "Small=demo"


@pytest.mark.parametrize(
    ("name", "directory", "counts"),
    [
        ("coat", "coat", (290, 300, 6_960, 33)),
        ("amazon-beauty", "amazon-beauty", (22_363, 12_101, 198_502, 637)),
        ("lastfm", "lastfm", (1_090, 3_646, 52_551, 388)),
    ],
)
def test_named_sets_from_the_cache(real_data, tmp_path, monkeypatch, name, directory, counts):
    monkeypatch.setenv(
        "RECSWEEP_CACHE", str(shutil.copytree(real_data / directory, tmp_path / "c"))
    )
    data = load_data(name)
    log = data.histories
    assert (len(log), log.n_items, len(log.items), data.categories.n_items) == counts
    assert data.reading["shuffled"] == (name == "coat")


@pytest.mark.parametrize(
    ("log", "genres"), [("ml-100k/u.data", 19), ("ml-1m/ratings_order.dat", 18)]
)
def test_movielens_genres(real_data, log, genres):
    categories = load_data(real_data / log).categories
    assert (categories.n_items, categories.lengths[0]) == (genres, 3)
