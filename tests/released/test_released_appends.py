"""Appending to models of formats 1 and 2, which store no log and no reading options."""

from pathlib import Path

import pandas as pd
import pytest
from loan_logs import assert_same_model

import recsweep
from recsweep import InputError
from recsweep.serving.storage.store import Store

LOANS = pd.read_csv(Path(__file__).parent / "loans.csv")
LATER = LOANS.tail(60).assign(user=LOANS.user[:60].to_numpy())


@pytest.mark.parametrize("name", ["1/item-knn", "1/item-knn-used", "2/item-knn", "2/item-knn-used"])
def test_an_append_equals_a_refit_on_the_whole_log(unpack, name):
    directory = unpack("models", name) / "model"
    settings = recsweep.load_model(directory).about.settings
    appended = recsweep.fit(data=LATER, out=directory, append=True)
    assert appended.about.settings == settings
    directory.rename(directory.with_name("appended"))
    unpack("models", name)
    expected = recsweep.fit(data=pd.concat([LOANS, LATER]), out=directory)
    assert_same_model(recsweep.load_model(directory.with_name("appended")), expected)


@pytest.mark.parametrize("name", ["1/item-knn-used", "2/item-knn-used"])
def test_the_loans_and_the_erasure_are_protected(unpack, name):
    directory = unpack("models", name) / "model"
    with pytest.raises(InputError, match="--append"):
        recsweep.fit(data=LATER, out=directory)
    saved = recsweep.fit(data=LOANS.assign(user=LOANS.user.str.lower()), out=directory)
    assert "p2" in saved.users and not {"p1", "P1", "P2"} & set(saved.users)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"min_rating": 3}, "without some low-rated loans"),
        (
            {"notes": ["Left out 2 rows of accounts to leave out."]},
            "--read leave_out=, whose value",
        ),
    ],
)
def test_an_append_that_cannot_be_right_is_refused(unpack, changes, cause):
    store = Store(unpack("models", "2/global-average") / "model")
    manifest = store.read_manifest()
    about = manifest.about.model_copy(update=changes)
    store.commit(manifest.model_copy(update={"about": about}), {})
    with pytest.raises(InputError, match=cause):
        recsweep.fit(data=LATER.assign(rating=5), out=store.directory, append=True)
