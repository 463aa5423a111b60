from dataclasses import replace

import pytest
from synthetic_sweeps import COLD_START, make_baseline, make_sweep

import recsweep
from recsweep import InputError
from recsweep.algos.baselines.popularity import Popularity
from recsweep.evaluation.registry import make_protocol
from recsweep.serving.saved import ModelService

LOG = "Who,What,Stars\nann,a,5\nann,b,4\nbob,a,3\nbob,c,1\n"
READING = {"user": "Who", "item": "What"}


@pytest.fixture
def fit_winner(tmp_path, monkeypatch):
    def fit_sweep(sweep, sources, **arguments):
        records = zip(sweep.data, sources, strict=True)
        data = [replace(record, source=source, reading=READING) for record, source in records]
        monkeypatch.setattr(
            "recsweep.sweep.storage.directory.open_sweep", lambda _: replace(sweep, data=data)
        )
        return recsweep.fit(from_sweep="sweep", out="model", **arguments)

    monkeypatch.chdir(tmp_path)
    for name in ("one.csv", "two.csv"):
        (tmp_path / name).write_text(LOG)
    return fit_sweep


def test_the_validation_winner_brings_its_settings_reading_and_ratings(fit_winner):
    tuned = {"regularization": 7, "recency_decay": 0.5}
    sweep = make_sweep(
        make_baseline("popularity", test=0.9, validation=0.1, protocol=COLD_START),
        make_baseline("ease", test=0.1, validation=0.2, protocol=COLD_START, swept=tuned),
        protocol=COLD_START,
    )
    saved = fit_winner(sweep, ["one.csv"])
    assert (saved.about.model, saved.about.settings, saved.items) == ("ease", tuned, ["a", "b"])

    saved = fit_winner(sweep, ["one.csv"], data="two.csv", settings={"recency_decay": 1})
    assert saved.about.settings == {"regularization": 7, "recency_decay": 1}
    assert saved.about.data == "two.csv"
    with pytest.raises(InputError, match="given its data in memory"):
        fit_winner(sweep, [None])


def test_of_several_data_sets_one_must_be_named(fit_winner, tmp_path):
    sweep = make_sweep(
        make_baseline("ease", 0.2, 0.2, data="one.csv"),
        make_baseline("popularity", 0.2, 0.2, data="two.csv"),
    )
    sources = [str(tmp_path / "one.csv"), str(tmp_path / "two.csv")]
    with pytest.raises(InputError, match=r"one\.csv, two\.csv"):
        fit_winner(sweep, sources)
    assert fit_winner(sweep, sources, data="./two.csv").about.model == "popularity"


@pytest.mark.parametrize(
    ("swept", "served", "warned"), [(1, 3, True), (3, 3, False), (5, 5, False)]
)
def test_the_winner_keeps_its_task_and_a_safe_threshold(
    swept, served, warned, fit_winner, monkeypatch
):
    protocol, splits = COLD_START.model_copy(update={"min_readers": swept}), []
    fit = Popularity.fit
    monkeypatch.setattr(
        Popularity, "fit", lambda *given: (splits.append(given[2].split), fit(*given))
    )
    sweep = make_sweep(make_baseline("popularity", 0.2, 0.2, protocol=protocol), protocol=protocol)
    about = fit_winner(sweep, ["one.csv"]).about
    assert (about.min_readers, splits) == (served, ["cold-start"])
    assert any("don't describe" in note for note in about.notes) == warned


def test_an_interactive_winner_practises_under_the_sweeps_rules(fit_winner):
    protocol = make_protocol(split="interactive", turns=1, quit="patience", min_rating=3)
    sweep = make_sweep(make_baseline("popularity", 0.2, 0.2, protocol=protocol), protocol=protocol)
    trials = [replace(trial, model="custom_models:Recorder") for trial in sweep.trials]
    saved = fit_winner(replace(sweep, trials=trials), ["one.csv"])
    assert (saved.about.min_rating, saved.items) == (3, ["a", "b"])
    assert ModelService(saved.folder).load_current()[1].model.state()["turns"] == 1


def test_the_winner_brings_the_sweeps_catalogue(fit_winner, tmp_path):
    for name in ("books.csv", "newer.csv"):
        (tmp_path / name).write_text(f"Item,Heading\na,Emma\nb,Kim\nc,Dune\n{name},New\n")
    sweep = make_sweep(make_baseline("ease", 0.2, 0.2))
    record = replace(sweep.data[0], catalogue_size=4, reading_items={"title": "Heading"})
    with pytest.raises(InputError, match="give --items again"):
        fit_winner(replace(sweep, data=[record]), ["one.csv"])
    sweep = replace(sweep, data=[replace(record, catalogue="books.csv")])
    for given, new in ((None, ["books.csv"]), ("newer.csv", ["newer.csv"]), ("none", [])):
        saved = fit_winner(sweep, ["one.csv"], items=given)
        assert (saved.new_items, saved.has_titles) == (new, bool(new))
