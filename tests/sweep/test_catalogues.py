"""A catalogue's way through a sweep."""

import pickle

import pandas as pd
import pytest

from recsweep import InputError
from recsweep.cluster.request import make_request
from recsweep.sweep.storage.lock import lock_directory, make_manifest
from recsweep.tuning import plan_sweep

CONFIG = {"models": ["popularity"], "seeds": 1}


@pytest.fixture
def books(tmp_path):
    table = {"Code": ["1", "2", "secret-id"], "Title": ["Emma", "Kim", "Dune"]}
    pd.DataFrame(table | {"Branch": "secret branch", "Author of last hold": list("xyz")}).to_csv(
        tmp_path / "secret.csv", index=False
    )
    return tmp_path / "secret.csv"


def test_a_directory_records_its_catalogue_and_takes_no_other(drive, books, tmp_path):
    given = {"items": str(books), "read_items.item": "Code"}
    sweep, _ = drive(CONFIG, tmp_path / "out", lambda *_: 0.5, **given)
    (record,) = sweep.data
    assert (record.catalogue, record.reading_items) == (str(books), {"item": "Code"})
    assert record.catalogue_size == 801
    assert drive(CONFIG, tmp_path / "out", lambda *_: 0.5, **given)[1] == []
    books.write_text(books.read_text().replace("Emma", "Persuasion"))
    for changed in (given, {}):
        with pytest.raises(InputError, match="other data"):
            drive(CONFIG, tmp_path / "out", lambda *_: 0.5, **changed)


@pytest.mark.parametrize("in_memory", [False, True])
def test_only_the_features_go_to_a_cluster_or_into_the_config(books, in_memory, tmp_path):
    items = pd.read_csv(books) if in_memory else books
    plan = plan_sweep(CONFIG, "demo", items=items, reading_items={"item": "Code"})
    with lock_directory(tmp_path / "out", plan) as database:
        sent = make_request(plan, database).plan
    assert b"secret" not in sent
    assert "secret" not in str(make_manifest(plan)["config"])
    (log,) = pickle.loads(sent).data.values()
    assert log.catalogue.features.columns["title"][[0, -1]].tolist() == ["Emma", "Dune"]
    assert list(log.catalogue.features.columns) == ["title"]
    assert log.digest == plan.records[0].digest


def test_each_data_set_may_have_its_own_catalogue():
    plan = plan_sweep(CONFIG, ["ids=demo", "both=demo"], items=["none", "bundled"])
    assert [(r.catalogue, r.catalogue_size) for r in plan.records] == [(None, 0), ("bundled", 920)]
    with pytest.raises(InputError, match=r"one for each data set \(1\)"):
        plan_sweep(CONFIG, "demo", items=["none", "bundled"])
