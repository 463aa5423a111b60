import pytest

from recsweep.files import replace_atomically, write_atomically


def test_a_failed_write_keeps_the_old_content_and_leaves_no_part(tmp_path):
    path = tmp_path / "table.csv"
    write_atomically(path, "old")
    with pytest.raises(OSError), replace_atomically(path) as partial:
        partial.write_text("half of the n")
        raise OSError("No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_a_private_file_keeps_it_private(tmp_path):
    path = tmp_path / "list.csv"
    write_atomically(path, b"old", private=True)
    write_atomically(path, "new é")
    assert path.read_text(encoding="utf-8") == "new é"
    assert path.stat().st_mode & 0o777 == 0o600
