"""Disliked items, and saved policies that take a user through an episode."""

import pandas as pd
import pytest
from checkerboard import get_block
from custom_models import Recorder

import recsweep
from recsweep import InputError
from recsweep.serving import saved as saving
from recsweep.serving.saved import ModelService

POLICY = "custom_models:Recorder"


def state(saved):
    return ModelService(saved.folder).load_current()[1].model.state()


def get_last_episode(saved, user):
    saved.recommend(user, min_readers=1)
    record = Recorder.records[-1]
    pairs = zip(record.items[0], record.responses[0], strict=True)
    return [(saved.items[item], response) for item, response in pairs]


@pytest.mark.parametrize("get_pending_limit", [32, 1])
def test_a_disliked_item_is_never_listed_and_changes_no_other(
    get_pending_limit, saved, board, monkeypatch
):
    monkeypatch.setattr(saving, "MAX_PENDING_FEEDBACK", get_pending_limit)
    first, *rest = saved.recommend("reader-000", k=4)["item"]
    history = saved.history("reader-000")
    assert saved.feedback("reader-000", disliked=first).disliked == [first]
    for model in (saved, recsweep.load_model(saved.folder)):
        assert model.recommend("reader-000", k=3)["item"].tolist() == rest
        assert model.history("reader-000") == history
    recsweep.fit("ease", board, out=saved.folder, settings=saved.about.settings)
    assert saved.recommend("reader-000", k=3)["item"].tolist() == rest


def test_a_disliked_loan_is_no_hit_until_it_is_liked_again(board, tmp_path):
    saved = recsweep.fit("popularity", board, out=tmp_path / "m")
    item = saved.history("reader-000")[0]
    number, before = saved.items.index(item), state(saved)["scores"].copy()
    saved.feedback("reader-000", disliked=item)
    assert item not in saved.history("reader-000")
    recsweep.fit("popularity", board, out=saved.folder)
    assert state(saved)["scores"][number] == before[number] - 1
    assert item not in set(saved.recommend("reader-000", k=40)["item"])

    saved.feedback("reader-000", liked=item)
    assert item in saved.history("reader-000")
    recsweep.fit("popularity", board, out=saved.folder)
    assert state(saved)["scores"][number] == before[number]


def test_erasure_removes_dislikes(saved):
    saved.feedback("picky", disliked=["001", "002"])
    assert saved.history("picky") == [] and set(saved.recommend("picky").source) == {"popular"}
    saved.erase("picky")
    assert not any(b"picky" in path.read_bytes() for path in saved.folder.iterdir())


def test_an_item_cannot_be_liked_and_disliked_at_once(saved):
    with pytest.raises(InputError, match="can't be liked and disliked"):
        saved.feedback("new", "001", "001")


def test_a_policy_sees_the_turns_in_their_order_also_after_a_refit(board, tmp_path):
    saved = recsweep.fit(POLICY, board, out=tmp_path / "m")
    turns = [("001", 0), ("002", 1), ("003", 0), ("006", 1)]
    for item, liked in turns:
        saved.feedback("new", **{"liked" if liked else "disliked": item})
    assert get_last_episode(saved, "new") == turns
    recsweep.fit(POLICY, board, out=saved.folder)
    assert get_last_episode(saved, "new") == turns

    logged = board.to_frame().query("user == 'reader-000'")
    assert get_last_episode(saved, "reader-000") == list(
        zip(logged["item"], logged.rating >= 4, strict=True)
    )


@pytest.mark.parametrize("min_readers", [1, 3])
def test_a_new_user_is_led_to_their_own_block(min_readers, board, tmp_path):
    saved = recsweep.fit(POLICY, board, out=tmp_path / "m", min_readers=min_readers)
    with pytest.warns(UserWarning, match="first turn"):
        listed = saved.recommend("new", k=1, explain=True)
    offers = []
    for _ in range(10):
        assert listed.source[0] == "model"
        offers.append(item := listed["item"][0])
        saved.feedback("new", **{"liked" if get_block(int(item)) == 2 else "disliked": item})
        listed = saved.recommend("new", k=1, explain=True)
    assert len(set(offers)) == 10 and {get_block(int(item)) for item in offers[4:]} == {2}


def test_a_policy_does_not_reveal_a_rare_books_reader(tmp_path):
    rows = {"target": "rare secret", **{f"p{n}": "x y" for n in range(5)}}
    rows |= {f"q{n}": "secret" for n in range(3)}
    log = pd.DataFrame(
        [(u, i) for u, own in rows.items() for i in own.split()], columns=["user", "item"]
    )
    saved = recsweep.fit(POLICY, log, out=tmp_path / "m", reading={"keep": "target"})
    assert saved.recommend(history="rare", k=1, min_readers=1)["item"][0] == "secret"
    pd.testing.assert_frame_equal(
        saved.recommend(history="rare", k=3), saved.recommend(history=[], k=3)
    )


def test_only_a_policy_takes_episode_settings(board, tmp_path):
    saved = recsweep.fit(POLICY, board, out=tmp_path / "m", turns=7, quit="patience")
    assert (state(saved)["turns"], saved.about.min_rating) == (7, 4)
    with pytest.raises(InputError, match="quit rules are"):
        recsweep.fit(POLICY, board, out=saved.folder, quit="never")
    with pytest.raises(InputError, match="only interactive policies"):
        recsweep.fit("ease", board, out=saved.folder, turns=7)
