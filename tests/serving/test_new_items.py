"""Items that the catalogue has and nobody has borrowed, and those that too few have."""

import pandas as pd
import pytest
from content_model import SameAuthor

import recsweep
from recsweep import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Too few items", "ignore:The model found too few")
CONTENT = "content_model:SameAuthor"
AUTHORS = {"Austen": "emma sanditon", "Woolf": "waves years orlando flush", "Eco": "rose"}
BOOKS = pd.DataFrame(
    [(item, item.title(), author) for author, own in AUTHORS.items() for item in own.split()]
    + [("kim", "Kim", "Kipling"), ("dune", "Dune", "Herbert")],
    columns=["item", "title", "Author"],
)


def log(**more):
    histories = {f"p{n}": "emma waves" for n in range(3)} | {f"q{n}": "rose" for n in range(4)}
    rows = [(user, item) for user, own in (histories | more).items() for item in own.split()]
    return pd.DataFrame(rows, columns=["user", "item"]).assign(time=range(len(rows)))


@pytest.fixture
def fit(tmp_path):
    def fit_saved(model=CONTENT, data=None, out="m", **options):
        data = log() if data is None else data
        defaults = {"items": BOOKS, "reading": {"keep": "all"}}
        return recsweep.fit(model, data, out=tmp_path / out, **defaults | options)

    return fit_saved


def test_the_model_is_given_the_catalogue_and_the_threshold(fit):
    saved = fit(min_readers=4)
    for _ in range(2):
        train, context = SameAuthor.contexts.pop()
        assert (train.n_items, context.min_readers) == (3, 4) and context.items.public.all()
        titles = [item.title() for item in saved.items + saved.new_items]
        assert context.items.columns["title"].tolist() == titles and len(titles) == 9
        fit(items=None)


@pytest.mark.parametrize("least", [1, 3])
def test_a_new_item_is_listed_for_its_score_and_never_by_popularity(fit, least):
    listed = fit().recommend(history=["emma"], explain=True, min_readers=least)
    assert listed[["item", "reason"]].to_numpy().tolist() == [
        ["sanditon", "It has the same author as “Emma”."],
        ["waves", "Because of “Emma”."],
        ["rose", "By popularity." if least > 1 else "By popularity: 4 readers had it."],
    ]


def test_a_new_item_counts_in_a_history_and_in_feedback(fit):
    saved = fit()
    assert saved.similar("sanditon", popular=False)["item"].tolist() == ["emma"]
    assert saved.feedback("new", liked="years", disliked="flush").unknown == []
    for model in (saved, recsweep.load_model(saved.folder), fit(items=None)):
        assert set(model.recommend("new", popular=False)["item"]) == {"waves", "orlando"}


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
@pytest.mark.parametrize("least", [1, 3])
def test_a_model_of_ids_takes_new_items_but_cannot_use_them(fit, name, least):
    saved = fit(name, min_readers=least)
    saved.feedback("new", "years")
    saved.feedback("newer", ["years", "emma"])
    assert saved.history("new") == ["years"]
    assert set(saved.recommend("new").source) == set(saved.similar("kim").source) == {"popular"}
    assert saved.recommend("newer", explain=True)["item"].tolist() == ["waves", "rose"]
    assert set(saved.similar_all().similar_to) == set(BOOKS["item"])
    assert set(saved.similar_all(popular=False)["item"]) == {"emma", "waves"}
    saved.erase("new")
    assert recsweep.load_model(saved.folder).history("newer") == ["years", "emma"]


def test_an_item_that_was_only_rated_low_is_not_offered_to_its_reader_as_new(fit):
    data = log(me="emma sanditon").assign(rating=lambda rows: 5 - 4 * (rows["item"] == "sanditon"))
    saved = fit(data=data, min_rating=3)
    assert "sanditon" in set(saved.recommend("p0")["item"]) - set(saved.recommend("me")["item"])


@pytest.mark.parametrize("name", [CONTENT, "item-knn", "popularity"])
def test_an_item_with_too_few_readers_looks_like_one_with_none(fit, name):
    plain = fit(name, log(a="emma", b="rose"), "plain")
    rare = fit(name, log(a="flush emma orlando kim", b="rose flush"), "rare")
    requests = [
        lambda saved: saved.similar_all(explain=True),
        lambda saved: saved.recommend(["p0", "q0"], explain=True, where="Author=Woolf"),
        lambda saved: saved.recommend(history=["kim", "years"], explain=True),
        lambda saved: saved.similar_all(explain=True, reasons_exclude=BOOKS),
    ]
    # item-knn weighs a reader by the length of their history, which shifts its scores a little.
    ignored = ["score"] if name == "item-knn" else []
    for request in requests:
        pd.testing.assert_frame_equal(*(request(m).drop(columns=ignored) for m in (plain, rare)))
    assert not plain.similar_all(min_readers=1).equals(rare.similar_all(min_readers=1))


def test_a_log_as_its_own_catalogue_lists_and_admits_to_supported_items_only(fit):
    data = log(a="flush kim")
    saved = fit(data=data, items=data.merge(BOOKS))
    for model in (saved, fit(data=data, items=None)):
        lists = model.similar_all()
        assert set(lists.similar_to) == set(lists["item"]) == {"emma", "waves", "rose"}
    with pytest.raises(InputError, match="No item has 'Kipling'") as error:
        saved.recommend("p0", where="Author=Kipling")
    assert str(error.value).count("Kipling") == 1


def test_early_stopping_gets_the_catalogue_in_its_own_numbers(fit, monkeypatch):
    monkeypatch.setattr(SameAuthor, "patience", 1)
    SameAuthor.contexts.clear()
    fit(data=log(**{f"r{n}": "waves rose dune emma kim" for n in range(3)}))
    (part, search), (whole, final) = SameAuthor.contexts
    assert part.n_items < whole.n_items and search.min_readers == final.min_readers == 3
    assert "Kim" not in search.items.columns["title"][: part.n_items]
    assert sorted(search.items.columns["title"]) == sorted(BOOKS.title)


def test_a_kept_catalogue_must_fit_the_new_log(fit):
    fit()
    other = log().assign(item=lambda rows: "x" + rows["item"])
    with pytest.raises(InputError, match="holds none of the log's items"):
        fit("popularity", other, items=None, replace=True)
    assert not fit("popularity", other, items="none", replace=True).has_titles


def test_a_policy_takes_new_items_and_filters(board, tmp_path):
    ids = [*board.item_ids, "new"]
    books = pd.DataFrame({"item": ids, "Shelf": ["top", "low", "mid"] * 19})
    saved = recsweep.fit("custom_models:Recorder", board, out=tmp_path / "m", items=books)
    saved.feedback("me", liked=["new", "001"])
    listed = saved.recommend("me", k=4, where="Shelf=top", explain=True)
    assert listed["item"].tolist() == saved.similar("001", k=4, where="Shelf=top")["item"].tolist()
    assert listed.Shelf.tolist() == ["top"] * 4 and len(saved.similar("new")) == 10
