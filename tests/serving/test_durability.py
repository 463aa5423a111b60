"""Crashes, full disks and several users at once."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import recsweep
from recsweep import InputError
from recsweep.serving.storage import store
from recsweep.serving.storage.store import Store

HERE = Path(__file__).parent
WRITER = """
import sys, recsweep
model = recsweep.load_model(sys.argv[1])
print(flush=True)
input()
for number in range(int(sys.argv[2]), 48, 2):
    model.feedback("shared", model.items[number])
    model.feedback(f"own-{number}", model.items[number])
"""


def state(directory):
    if not directory.exists():
        return None
    model = recsweep.load_model(directory)
    return model.about.model, model.recommend_all().to_json()


def find_orphan_files(directory):
    needed = {
        *Store(directory).read_manifest().files.values(),
        "model.json",
        ".lock",
        directory.name,
    }
    return {path.name for path in directory.parent.rglob("*")} - needed


@pytest.mark.parametrize(
    "case", ["first fit", "fit", "append", "feedback", "folding_feedback", "erase"]
)
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(case, board, tmp_path):
    start, work = tmp_path / "start", tmp_path / "work"
    start.mkdir()
    if case != "first fit":
        recsweep.fit("popularity", board, out=start / "model", min_rating=5).feedback(
            "early", "003"
        )
    command = [sys.executable, HERE / "killing.py", case.split()[-1], start, work]
    subprocess.run(
        command, check=True, env=os.environ | {"PYTHONPATH": str(HERE.parent / "support")}
    )

    left = [work / str(step) / "model" for step in range(len(list(work.iterdir())))]
    old, new = state(start / "model"), state(left[-1])
    states = [state(directory) for directory in left]
    changed_at = states.index(new)
    assert changed_at >= 1
    assert states == [old] * changed_at + [new] * (len(left) - changed_at)
    for directory in left[changed_at - 1 : changed_at + 1]:
        if case == "append":
            march = board.to_frame().head(10).assign(user="reader-999")
            recsweep.fit(data=march, out=directory, append=True)
            assert state(directory) == new
        else:
            recsweep.fit("popularity", board, out=directory)
        assert not find_orphan_files(directory)


def test_two_processes_lose_no_feedback(saved):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, saved.folder, first], **pipes)
        for first in "01"
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate(timeout=120)
        assert writer.returncode == 0
    assert sorted(saved.history("shared")) == saved.items[:48]
    assert [saved.history(f"own-{number}")[0] for number in range(48)] == saved.items[:48]


def test_threads_may_share_one_model(saved):
    def use(item):
        saved.feedback("shared", item)
        return item in set(saved.recommend("shared", k=5)["item"])

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(use, saved.items[:40]))
    assert sorted(recsweep.load_model(saved.folder).history("shared")) == saved.items[:40]


def test_a_reader_overtaken_by_a_refit_gets_the_new_model(saved, board, monkeypatch):
    read_part = store.read_part

    def refit_first(path):
        monkeypatch.undo()
        recsweep.fit("popularity", board, out=saved.folder)
        return read_part(path)

    monkeypatch.setattr(store, "read_part", refit_first)
    overtaken = recsweep.load_model(saved.folder)
    assert overtaken.about.model == "popularity"
    assert overtaken.recommend("reader-000").equals(saved.recommend("reader-000"))


@pytest.mark.parametrize("operation", ["feedback", "erase", "fit"])
def test_a_full_disk_changes_nothing_on_disk_or_in_memory(operation, saved, board, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = state(saved.folder)
    monkeypatch.setattr(store, "write_atomically", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        {
            "feedback": lambda: saved.feedback("newcomer", "001"),
            "erase": lambda: saved.erase("reader-001"),
            "fit": lambda: recsweep.fit("popularity", board, out=saved.folder),
        }[operation]()
    assert state(saved.folder) == before == ("ease", saved.recommend_all().to_json())
    assert not find_orphan_files(saved.folder)
