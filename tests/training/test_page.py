"""The page on training in epochs works as it is written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from recsweep.sweep.storage.directory import open_sweep

PAGE = (Path(__file__).parents[2] / "docs/training.md").read_text()


@pytest.mark.slow
def test_the_gru_stops_early_beats_popularity_and_has_live_curves(tmp_path):
    for text, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text)
    assert len((tmp_path / "my_gru.py").read_text().splitlines()) < 60
    for command in re.findall(r"^\$ recsweep (.*)", PAGE, re.MULTILINE):
        program = Path(sys.executable).with_name("recsweep")
        done = subprocess.run(
            [program, *command.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    directory = tmp_path / "gru-sweep"
    runs = {
        trial.entry: trial.run for trial in open_sweep(directory).trials if trial.part == "test"
    }
    gru = runs["gru"]
    assert gru.metrics["ndcg@10"] > runs["popularity"].metrics["ndcg@10"]
    assert len(gru.curves["loss"]) == gru.diagnostics["best_epoch"] < 20
    (run,) = directory.glob("tensorboard/gru/*/*0.01*/validation-seed1000000-*")
    events = EventAccumulator(str(run)).Reload()
    losses = [event.value for event in events.Scalars("loss")]
    assert losses[-1] < losses[0]
    assert len(events.Scalars("validation ndcg@10")) == len(losses) > 3
