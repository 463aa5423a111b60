"""Make the archives in this folder. It runs on the released code only: see README.md."""

import contextlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import recsweep
from recsweep.data.generate import Library, generate_library
from recsweep.runtime.local import local_ray

HERE = Path(__file__).resolve().parent
NAIS = {"epochs": 4, "embedding_size": 8, "learning_rate": 0.1, "batch_size": 64}
AGENT = {"agent_epochs": 2, "episodes_per_epoch": 128}
CHRL = {**NAIS, "agent_epochs": 2, "joint_epochs": 1}
PLUS = {**AGENT, "fallback": False}
OVER_BLEND = {**PLUS, "base_settings": {"embedding_size": 8}}
OTHER_BASE = {**AGENT, "state": "recency", "joint_epochs": 0}
GRID = {"grid_size": 4, "candidates": 200, "epochs": 3}
GRID_PLUS = {**GRID, "simulated_users": 100, "embedding_size": 8}

MODELS = {
    "popularity": ("popularity", {}),
    "global-average": ("global-average", {}),
    "item-knn": ("item-knn", {"recency_decay": 0.9}),
    "user-knn": ("user-knn", {}),
    "ease": ("ease", {"regularization": 20}),
    "fism": ("fism", {"epochs": 4, "embedding_size": 8}),
    "nais": ("nais", NAIS),
    "lightgcn": ("lightgcn", {"epochs": 4, "embedding_size": 8}),
    "blend": ("blend", {"embedding_size": 8}),
    "blend-keep-last": ("blend", {"embedding_size": 8, "keep_last": 3}),
    "hrl": ("hrl", CHRL),
    "hrl-over-ease": ("hrl", {**OTHER_BASE, "base": "ease"}),
    "chrl": ("chrl", {**CHRL, "categories": 6}),
    "chrl-over-item-knn": ("chrl", {**OTHER_BASE, "base": "item-knn", "categories": None}),
    "chrl-weighing": ("chrl", {**OTHER_BASE, **OVER_BLEND, "base": "blend", "reward": "auto"}),
    "chrl-plus": ("chrl-plus", OVER_BLEND),
    "chrl-plus-defaults": ("chrl-plus", {}),
    "chrl-plus-fallen-back": ("chrl-plus", {**OVER_BLEND, "agent_epochs": 0, "fallback": True}),
    "chrl-plus-categories": ("chrl-plus", {**OVER_BLEND, "categories": 6}),
    "chrl-plus-high-level": ("chrl-plus", {**OVER_BLEND, "levels": "high"}),
    "chrl-plus-keep-or-delete": ("chrl-plus", {**OVER_BLEND, "reward": "ranking"}),
    "chrl-plus-over-ease": ("chrl-plus", {**PLUS, "base": "ease"}),
    "chrl-plus-over-nais": ("chrl-plus", {**PLUS, **NAIS, "base": "nais"}),
    "gridworld": ("gridworld", GRID),
    "gridworld-plus": ("gridworld-plus", GRID_PLUS),
}
USED = ("item-knn", "user-knn", "lightgcn", "chrl-plus", "gridworld", "gridworld-plus")
"""These are also saved after feedback and an erasure."""

SWEEPS = {
    "search": {
        "models": {
            "item-knn": {"search": {"neighbours": {"low": 5, "high": 100, "log": True}}},
            "chrl": {"settings": {**CHRL, "epochs": 1}, "search": {"categories": [4, 8]}},
            "chrl-plus": {
                "settings": AGENT,
                "search": {"agent_learning_rate": {"low": 0.01, "high": 0.1}},
                "variants": {"keep-or-delete": {"reward": "ranking"}},
            },
            "gridworld": {"settings": GRID, "search": {"min_users": [2, 3]}},
        },
    },
    "cold-start": {
        "protocol": {"split": "cold-start"},
        "validation": True,
        "models": {
            "popularity": None,
            "user-knn": {"search": {"neighbours": [20, 50]}},
            "gridworld-plus": {"settings": GRID_PLUS, "grid": {"visited_states": [4, 8]}},
        },
    },
    "unfinished": {
        "protocol": {"split": "time"},
        "models": {"popularity": None, "ease": {"search": {"regularization": [10, 100, 300]}}},
    },
}


def write_log():
    data = generate_library("tiny", Library(readers=80, books=90, loans=900, subjects=4))
    log = data.histories
    loans = {
        "user": ["P" + user for user in data.user_ids[log.rows]],
        "item": ["B" + item for item in data.item_ids[log.items]],
        "date": np.datetime_as_string(log.times.astype("datetime64[s]"), "D"),
    }
    pd.DataFrame(loans).to_csv(HERE.parent / "loans.csv", index=False)


def pack(folder, kind):
    def anonymous(entry):
        entry.uid = entry.gid = entry.mtime = 0
        entry.uname = entry.gname = ""
        return entry

    (HERE / kind).mkdir(exist_ok=True)
    with tarfile.open(HERE / kind / f"{folder.name}.tar.xz", "w:xz") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def pack_model(folder):
    saved = recsweep.load_model(folder / "model")
    lists = {
        "all": saved.recommend_all(k=5, explain=True),
        "history": saved.recommend(history=["B3", "B7", "B11"], k=5, explain=True),
    }
    expected = {name: json.loads(table.to_json(orient="records")) for name, table in lists.items()}
    expected["histories"] = {user: saved.history(user) for user in saved.users}
    (folder / "expected.json").write_text(json.dumps(expected))
    pack(folder, "models")


def make_model(name, work):
    model, settings = MODELS[name]
    books = pd.DataFrame({"item": [f"B{n}" for n in range(1, 91)]})
    books["title"] = "Title of " + books["item"]
    log = pd.read_csv(HERE.parent / "loans.csv")
    if model == "global-average":
        log["rating"] = np.arange(len(log)) % 5 + 1
    recsweep.fit(model, log, out=work / name / "model", settings=settings, items=books, threads=1)
    pack_model(work / name)
    if name in USED:
        used = shutil.copytree(work / name, work / f"{name}-used")
        saved = recsweep.load_model(used / "model")
        saved.feedback("P2", ["B5", "B6"])
        saved.feedback("first-newcomer", ["B1", "B2", "B3"])
        saved.erase("P1")  # This folds the feedback so far into the files.
        saved.feedback("second-newcomer", ["B4", "B9"])
        pack_model(used)


def make_sweep(name, work):
    def interrupt(progress):
        if name == "unfinished" and progress.done >= 5:
            raise KeyboardInterrupt

    folder, config = work / name, {"data": "demo", "seeds": 2, "trials": 2, **SWEEPS[name]}
    with contextlib.suppress(KeyboardInterrupt):
        recsweep.tune(config, out=folder / "sweep", cpus=1, on_progress=interrupt)
    (folder / "config.json").write_text(json.dumps(config))
    # What `report` makes again, the cache, and a log that names this computer's paths.
    for spare in ("figures", "tables", "cache"):
        shutil.rmtree(folder / "sweep" / spare, ignore_errors=True)
    for spare in ("report.html", "ray.log"):
        (folder / "sweep" / spare).unlink(missing_ok=True)
    pack(folder, "sweeps")


if __name__ == "__main__":
    write_log()
    with tempfile.TemporaryDirectory() as work, local_ray(cpus=1):
        for name in MODELS:
            make_model(name, Path(work))
        for name in SWEEPS:
            make_sweep(name, Path(work))
