"""The commands of docs/using-a-model.md, run as written but for the size of the sweep."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import recsweep
from recsweep.cli.app import main
from recsweep.reporting.selection import select_winner
from recsweep.sweep.storage.directory import open_sweep

PAGE = (Path(__file__).parents[2] / "docs" / "using-a-model.md").read_text()
SMALLER = "--seeds 1 --set trials=1 --set agent_epochs=2 --set grid_size=4 --cpus 1"


def extract_code(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def run(line, capsys):
    if not line.startswith("recsweep "):
        return subprocess.run(line, shell=True, check=True)
    with pytest.raises(SystemExit) as ending:
        main(shlex.split(f"{line} {SMALLER}" if " tune " in line else line)[1:])
    printed = capsys.readouterr()
    assert ending.value.code == 0, (line, printed.err)
    return printed


def test_the_walk_through(ray_running, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    printed = [run(line, capsys) for line in extract_code("sh").splitlines()]
    assert "matched 800 of 800 items" in printed[1].err
    assert printed[-2].out.endswith("Next: recsweep fit --from sweep --out model\n")
    sweep, model = open_sweep(Path("sweep")), recsweep.load_model("model")
    assert "hybrid" in {trial.entry for trial in sweep.trials}
    best = select_winner(sweep)
    assert (model.about.model, model.about.settings) == (best.model, best.settings)
    assert model.new_items

    books, loans, teens, today, shelf, similar = (
        pd.read_csv(f"{name}.csv", dtype=str, keep_default_na=False)
        for name in ("books", "loans", "teens", "today", "on-shelf", "similar")
    )
    lists = pd.read_excel("lists.xlsx", dtype=str, engine="calamine", keep_default_na=False)
    assert len(teens) == len(today) == 600 * 10 and len(lists) == 601 * 10
    assert lists.reason.str.contains("the same author as “").any()
    work = ["user", "title", "author"]
    assert lists.merge(loans.merge(books), on=work).empty and not lists.duplicated(work).any()
    assert set(teens.audience) == {"teens"} and not teens.subjects.str.contains("Spies").any()
    assert set(today["item"]) <= set(shelf["item"]) - {"3", "4"}
    assert set(similar.similar_to) == set(books["item"]) and set(similar.source) == {"model"}
    assert model.history("42")[-2:] == ["17", "21"] and model.history("2001") == ["33"]
    assert "43" not in model.users
    assert model.history("42")[-3] == "250" and model.history("2002") == ["21"]

    names = {}
    exec(extract_code("python"), names)
    assert model.history("42")[-1] == names["mine"]["item"][0]
    assert "44" not in model.users
