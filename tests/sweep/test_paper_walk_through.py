"""The commands of docs/comparing-a-model.md, on small files in the benchmarks' layout."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recsweep.cli.app import main

PAGE = (Path(__file__).parents[2] / "docs/comparing-a-model.md").read_text()
# Files stand in for the named data sets, which would be downloaded.
LOCAL = re.sub(r"(data:? )(lastfm|amazon-beauty)\b", r"\1\2=\2.txt", PAGE)
LOCAL = LOCAL.replace("seeds: 3", "seeds: 1").replace("--seeds 10", "--seeds 2")
SMALLER = "--cpus 1 --set trials=1 --set epochs=1 --set embedding_size=8"
ITEMS = 61


def write_sequences(path, step):
    """Nine times in ten, an item is followed by the one that is `step` further on."""
    rng = np.random.default_rng(step)
    steps = np.where(rng.random((150, 8)) < 0.9, step, rng.integers(ITEMS, size=(150, 8)))
    rows = (rng.integers(ITEMS, size=(150, 1)) + steps.cumsum(1)) % ITEMS
    names = rng.permutation(ITEMS) + 1
    lines = [[user, *dict.fromkeys(names[row])] for user, row in enumerate(rows, 1)]
    path.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))


def test_a_model_of_ones_own_reaches_a_papers_table(ray_running, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_sequences(tmp_path / "lastfm.txt", step=7)
    write_sequences(tmp_path / "amazon-beauty.txt", step=11)
    for text, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", LOCAL, re.DOTALL):
        Path(name).write_text(text)
    for line in "".join(re.findall(r"```sh\n(.*?)```", LOCAL, re.DOTALL)).splitlines():
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(f"{line} {SMALLER}" if " tune " in line else line)[1:])
        assert ending.value.code == 0, (line, capsys.readouterr().err)

    for name in re.findall(r"^\| `(paper/\S+)`", PAGE, re.MULTILINE):
        assert Path(name).exists()
    assert "markov-undamped" in Path("paper/tables/main.tex").read_text()
    table = pd.read_csv("paper/tables/main.csv").set_index(["model", "data", "metric"])["mean"]
    for data in ("lastfm", "amazon-beauty"):
        assert table["markov", data, "hr@10"] > 0.8 > 0.4 > table["popularity", data, "hr@10"]
    assert pd.read_csv("scores.csv")["user"].nunique() == 150

    names = {}
    exec(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1], names)
    assert names["means"].loc["markov", ("lastfm", "hr@10")] == pytest.approx(
        table["markov", "lastfm", "hr@10"]
    )
