"""`fit --append`: periods added one at a time give the model of one fit on all of them."""

import numpy as np
import pandas as pd
import pytest
from custom_models import Constant
from loan_logs import assert_same_model, drop_zeros, make_catalogue, make_year, split_months

import recsweep
from recsweep import InputError
from recsweep.serving import saved as saving
from recsweep.serving.storage.store import Store

pytestmark = pytest.mark.filterwarnings("ignore:Too few items")
YEAR = make_year()
MONTHS = split_months(YEAR)


@pytest.fixture
def fit_periods(tmp_path):
    def fit_all(periods, name="appended", model="item-knn", **options):
        saved = recsweep.fit(model, periods[0], out=tmp_path / name, threads=1, **options)
        for period in periods[1:]:
            recsweep.fit(data=period, out=saved.folder, append=True, threads=1)
        return saved

    return fit_all


@pytest.mark.parametrize("seed", range(4))
def test_twelve_appends_equal_one_fit(seed, fit_periods):
    year = make_year(seed)
    if seed % 2:  # Loans of one date that are sorted by item get shuffled.
        year = year.sort_values(["date", "item"])
    options = {"settings": {"recency_decay": 0.8}, "items": make_catalogue() if seed < 2 else None}
    expected = fit_periods([year], "whole", **options)
    assert any("shuffled" in note for note in expected.about.notes) == bool(seed % 2)
    assert_same_model(fit_periods(split_months(year), **options), expected)


def test_the_last_append_may_change_the_model(fit_periods):
    saved = fit_periods([pd.concat(MONTHS[:10]), MONTHS[10]], items=make_catalogue())
    recsweep.fit("hybrid", MONTHS[11], out=saved.folder, append=True, threads=1)
    assert_same_model(saved, fit_periods([YEAR], "whole", "hybrid", items=make_catalogue()))


@pytest.mark.parametrize("seed", range(3))
def test_exports_may_overlap_repeat_and_come_in_any_order(seed, fit_periods):
    windows = [pd.concat(MONTHS[first : first + 3]) for first in (0, 2, 2, 4, 6, 8, 10)]
    periods = [windows[index] for index in np.random.default_rng(seed).permutation(len(windows))]
    assert_same_model(fit_periods(periods), fit_periods([YEAR], "whole"))


@pytest.mark.parametrize("stripped", [(1,), (0,), (0, 2)])
def test_an_export_may_have_lost_its_zeros(stripped, fit_periods):
    thirds = [pd.concat(MONTHS[first : first + 4]) for first in (0, 4, 8)]
    periods = [drop_zeros(log) if index in stripped else log for index, log in enumerate(thirds)]
    items = None if 0 in stripped else make_catalogue()
    assert_same_model(fit_periods(periods, items=items), fit_periods([YEAR], "whole", items=items))


def test_an_export_may_spell_ids_in_another_case(fit_periods):
    year = YEAR.assign(user="P" + YEAR.user)
    again = year.tail(300).assign(user=year.user.str.lower())
    assert_same_model(fit_periods([year, again]), fit_periods([year], "whole"))


def test_ids_that_may_be_one_user_or_two_need_a_decision(fit_periods):
    year = drop_zeros(YEAR, ["user"]).replace({"user": {"7": "007"}})
    late = pd.DataFrame({"user": ["7"], "item": ["0001"], "date": [pd.Timestamp("2026-01-05")]})
    for decision, expected in (("same", {"007"}), ("different", {"007", "7"})):
        saved = fit_periods([year], decision)
        with pytest.raises(InputError, match=r"'7' and the saved model has '007'.*--ambiguous-ids"):
            recsweep.fit(data=late, out=saved.folder, append=True)
        recsweep.fit(data=late, out=saved.folder, append=True, ambiguous_ids=decision)
        assert {"007", "7"} & set(saved.users) == expected
    recsweep.fit(data=late, out=saved.folder, append=True)
    assert saved.history("7") == ["0001"]


def test_low_ratings_are_kept_for_later_periods(fit_periods):
    ratings = np.random.default_rng(0).integers(1, 6, len(YEAR))
    year = YEAR.assign(rating=np.where((YEAR.item < "0010") & (YEAR.index < 600), 1, ratings))
    periods = [year[:300], year[300:600], year[600:]]
    assert_same_model(
        fit_periods(periods, min_rating=4), fit_periods([year], "whole", min_rating=4)
    )


def test_feedback_and_erasures_apply_as_in_one_refit(fit_periods, monkeypatch):
    monkeypatch.setattr(saving.time, "time", pd.Timestamp("2025-07-01 12:00").timestamp)
    first_half, second_half = pd.concat(MONTHS[:6]), pd.concat(MONTHS[6:])
    appended, expected = (fit_periods([first_half], name) for name in ("appended", "whole"))
    for saved in (appended, expected):
        saved.feedback("00001", second_half.query("user == '00001'").item.min())
        saved.feedback("00002", disliked=saved.history("00002")[0])
        saved.feedback("00040", ["0003", "0004"])
        saved.erase("00003")
    for period in (drop_zeros(pd.concat(MONTHS[5:9])), pd.concat(MONTHS[9:])):
        recsweep.fit(data=period, out=appended.folder, append=True)
    recsweep.fit(data=YEAR, out=expected.folder)
    assert "00003" not in appended.users
    assert_same_model(appended, expected)


def test_without_times_the_appended_rows_are_the_later_ones(fit_periods):
    year = YEAR.drop(columns="date")
    saved = fit_periods([year[:500], year[400:]])
    assert any("later than the saved ones" in note for note in saved.about.notes)
    assert_same_model(saved, fit_periods([year], "whole"))


def test_a_counter_must_continue(fit_periods):
    year = YEAR.assign(time=YEAR.date.dt.day_of_year).drop(columns="date")
    saved = fit_periods([year[:500], year[450:]])
    assert_same_model(saved, fit_periods([year], "whole"))
    with pytest.raises(InputError, match="counter that starts again"):
        recsweep.fit(data=year.assign(user="1" + year.user), out=saved.folder, append=True)


@pytest.mark.parametrize(
    ("export", "cause"),
    [
        (YEAR.drop(columns="date"), "have dates, but the log has no times"),
        (YEAR.assign(rating=YEAR.index % 5), "have no ratings, but the log has ratings"),
        (YEAR.assign(item="B" + YEAR.item), "knows none of the log's items"),
        (YEAR[:9].rename(columns={"user": "item", "item": "user"}), "knows none of the log's"),
    ],
)
def test_an_export_of_another_shape_is_refused(export, cause, fit_periods):
    saved = fit_periods([YEAR])
    before = Store(saved.folder).read_manifest()
    with pytest.raises(InputError, match=cause):
        recsweep.fit(data=export, out=saved.folder, append=True)
    assert Store(saved.folder).read_manifest() == before


@pytest.mark.parametrize("has_model", [True, False])
def test_an_append_that_another_overtakes_starts_again(
    has_model, fit_periods, tmp_path, monkeypatch
):
    def append(period):
        return recsweep.fit("custom_models:Constant", period, out=tmp_path / "m", append=True)

    def append_concurrently():
        monkeypatch.undo()
        append(YEAR[300:600])

    if has_model:
        append(YEAR[:300])
    monkeypatch.setattr(Constant, "during_fit", append_concurrently)
    saved = append(YEAR[600:])
    expected = fit_periods([YEAR if has_model else YEAR[300:]], "whole", "custom_models:Constant")
    assert {user: set(saved.history(user)) for user in saved.users} == {
        user: set(expected.history(user)) for user in expected.users
    }


def test_an_erasure_during_an_append_leaves_the_saved_loans_too(fit_periods, monkeypatch):
    saved = fit_periods([YEAR[:600]], model="custom_models:Constant")
    monkeypatch.setattr(Constant, "during_fit", lambda: saved.erase("00003"))
    recsweep.fit(data=YEAR[600:], out=saved.folder, append=True)
    assert not any(b'"00003"' in path.read_bytes() for path in saved.folder.iterdir())


def test_without_data_the_saved_loans_are_fitted_again(fit_periods):
    saved = fit_periods([YEAR], items=make_catalogue())
    saved.erase("00003")
    recsweep.fit("ease", out=saved.folder, reading={"leave_out": "00004"}, threads=1)
    rest = YEAR[~YEAR.user.isin(["00003", "00004"])]
    assert_same_model(saved, fit_periods([rest], "whole", "ease", items=make_catalogue()))


def test_damaged_loans_stop_an_append_and_a_whole_refit_repairs_them(fit_periods):
    saved = fit_periods([YEAR])
    (saved.folder / Store(saved.folder).read_manifest().files["loans"]).write_text("{}")
    with pytest.raises(InputError, match="saved loans are damaged"):
        recsweep.fit(data=MONTHS[0], out=saved.folder, append=True)
    with pytest.raises(InputError, match="--replace"):
        recsweep.fit(data=MONTHS[0], out=saved.folder)
    assert_same_model(recsweep.fit(data=YEAR, out=saved.folder), fit_periods([YEAR], "whole"))
