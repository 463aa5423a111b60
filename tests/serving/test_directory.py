"""The saved format, and what is refused."""

import json
import shutil
import stat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors.numpy import load_file

import recsweep
from recsweep import InputError
from recsweep.serving.saved import MAX_PENDING_FEEDBACK
from recsweep.serving.storage.parts import make_file_name, read_part, write_part
from recsweep.serving.storage.store import Store

KINDS = st.sampled_from(["?", "u1", "i2", "i4", "u8", "f2", "f4", "f8"])


def get_part_path(saved, part):
    return saved.folder / Store(saved.folder).read_manifest().files[part]


@given(arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0)), st.booleans())
def test_any_array_comes_back_as_it_was(tmp_path_factory, array, transposed):
    array = array.T if transposed else array
    path = tmp_path_factory.mktemp("part") / make_file_name(array)
    write_part(array, path)
    np.testing.assert_array_equal(read_part(path), array, strict=True)
    assert make_file_name(read_part(path)) == path.name


def test_it_is_private_and_holds_only_json_and_safetensors(saved):
    saved.feedback("newcomer", "001")
    saved.erase("reader-000")
    assert stat.S_IMODE(saved.folder.stat().st_mode) == 0o700
    for path in saved.folder.iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        if path.suffix == ".safetensors":
            assert list(load_file(path)) == ["array"]
        elif path.name != ".lock":
            assert json.loads(path.read_text())


@pytest.mark.parametrize("harm", ["flip", "truncate", "empty", "delete"])
def test_damage_to_any_file_is_found(harm, saved, tmp_path):
    saved.feedback("newcomer", "001")
    for path in saved.folder.iterdir():
        content = bytearray(path.read_bytes())
        if not content:
            continue
        copy = shutil.copytree(saved.folder, tmp_path / path.name)
        if harm == "flip":
            content[content.rindex(b"001") if path.name == "model.json" else -3] ^= 1
        (copy / path.name).write_bytes({"truncate": content[:-9], "empty": b""}.get(harm, content))
        if harm == "delete":
            (copy / path.name).unlink()
        with pytest.raises(InputError, match=r"is damaged|has no model\.json"):
            recsweep.load_model(copy)


def test_a_refit_mends_damaged_weights_and_keeps_the_feedback(saved, board):
    saved.feedback("reader-000", saved.history("reader-000")[0])
    get_part_path(saved, "model/weights").write_bytes(b"damage")
    again = recsweep.fit("ease", board, out=saved.folder, settings=saved.about.settings)
    assert "Kept the feedback of 1 user." in again.about.notes


def test_a_refit_never_drops_erasures_that_it_cant_read(saved, board):
    saved.erase("reader-000")
    get_part_path(saved, "erased").write_text("{}")
    with pytest.raises(InputError, match="erase those users again"):
        recsweep.fit("ease", board, out=saved.folder)


@pytest.mark.parametrize(("harm", "kept"), [("truncate", {"first"}), ("delete", set())])
def test_a_refit_keeps_erasures_when_only_the_feedback_is_damaged(harm, kept, saved, board):
    saved.feedback("first", "001")
    saved.feedback("second", "002")
    saved.erase("reader-000")
    saved.feedback("third", "003")
    path = get_part_path(saved, "feedback")
    path.write_bytes(path.read_bytes()[:-9]) if harm == "truncate" else path.unlink()

    again = recsweep.fit("ease", board, out=saved.folder)
    assert set(again.users) == {*board.user_ids, *kept, "third"} - {"reader-000"}
    assert any("feedback file was damaged" in note for note in again.about.notes)


def test_a_newer_directory_is_neither_read_nor_replaced(saved, board):
    manifest = saved.folder / "model.json"
    manifest.write_text(manifest.read_text().replace('"format": 3', '"format": 4'))
    with pytest.raises(InputError, match="newer recsweep"):
        recsweep.load_model(saved.folder)
    with pytest.raises(InputError, match="newer recsweep"):
        recsweep.fit("ease", board, out=saved.folder)


@pytest.mark.parametrize("name", ["thesis.txt", "model.json"])
def test_fit_leaves_anything_else_alone(name, board, tmp_path):
    (tmp_path / name).write_text('{"mine": 1}')
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="not a saved model"):
            recsweep.fit("popularity", board, out=out)
        with pytest.raises(InputError, match="not a saved model"):
            recsweep.load_model(out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, '{"mine": 1}')]


def test_fit_takes_an_empty_directory_a_link_and_missing_parents(board, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "target")
    for out in ("empty", "link", "a/b/c"):
        assert len(recsweep.fit("popularity", board, out=tmp_path / out).users) == 120
    assert (tmp_path / "link").is_symlink()


def test_a_refit_keeps_the_users_own_files_and_drops_the_old_weights(saved, board):
    weights = get_part_path(saved, "model/weights")
    (saved.folder / "notes.json").write_text("mine")
    recsweep.fit("popularity", board, out=saved.folder)
    assert (saved.folder / "notes.json").read_text() == "mine"
    assert not weights.exists()


def test_feedback_neither_rewrites_nor_rereads_the_weights(saved):
    weights = get_part_path(saved, "model/weights")
    aside = weights.rename(saved.folder.parent / "aside")
    for number in range(2 * MAX_PENDING_FEEDBACK):
        saved.feedback(f"new-{number}", "001")
    assert not weights.exists()
    aside.rename(weights)
    assert len(recsweep.load_model(saved.folder).users) == 120 + 2 * MAX_PENDING_FEEDBACK
