import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ray import cloudpickle

from recsweep import InputError, load_data, tune
from recsweep.core.histories import Histories
from recsweep.evaluation.registry import make_protocol
from recsweep.reporting.user_scores import export_user_scores
from recsweep.sweep.config.code import PACKAGE, hash_entry_code, import_objects
from recsweep.sweep.config.sources import hash_data
from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.lock import find_default_directory, lock_directory
from recsweep.sweep.storage.results import make_results_table
from recsweep.tuning import plan_sweep

CONFIG = {"seeds": 3, "models": {"t": {"model": "toy_models:Toy", "search": {"noise": [0, 1]}}}}


def score_constant(settings, part, seed):
    return 0.5


def get_scores(table):
    return dict(zip(table.entry, table.value, strict=True))


def read_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    files = {
        "lab/__init__.py": "",
        "lab/model.py": "from toy_models import Toy\ndef later():\n    from .parts import loss\n",
        "lab/parts.py": "import lab_constants\n",
        "lab_constants.py": "RATE = 1\n",
        "lab/plots.py": "",
    }
    (tmp_path / "lab").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("lab", "lab.model", "lab.parts", "lab_constants"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"noise": [0, 2]}, "another config: models.t.search.noise differs"),
        ({"ranking": "sampled"}, "another config: protocol.ranking differs"),
        ({"seeds": 2}, "3 seeds, which can be raised but not lowered"),
        ({"trials": 1}, "8 trials of t, which"),
        ({"data": None}, "other data: demo"),
    ],
)
def test_another_sweep_is_refused_and_nothing_changes(drive, demo, tmp_path, change, message):
    drive(CONFIG, tmp_path, score_constant)
    before = read_contents(tmp_path)
    if "data" in change:
        change = {"data": load_data(demo.to_frame().iloc[1:])}
    with pytest.raises(InputError, match=message):
        drive(CONFIG, tmp_path, score_constant, **change)
    assert read_contents(tmp_path) == before


def test_only_entries_whose_code_changed_run_again_and_nothing_is_lost(drive, own_code):
    config, out = {"models": ["lab.model:Toy", "popularity"], "seeds": 1}, own_code / "out"
    drive(config, out, score_constant)
    (own_code / "lab/plots.py").write_text("COLOUR = 'red'\n")
    (own_code / "lab_constants.py").write_text('"""Rates."""\n\nRATE = (1)  # per day\n')
    assert drive(config, out, score_constant)[1] == [] and not (out / "earlier").exists()

    (own_code / "lab_constants.py").write_text("RATE = 2\n")
    sweep, ran = drive(config, out, lambda *trial: 0.25)
    assert {key.model for key in ran} == {"lab.model:Toy"}
    assert get_scores(make_results_table(sweep)) == {"lab.model:Toy": 0.25, "popularity": 0.5}
    assert set(pd.read_parquet(out / "earlier/results-1.parquet").value) == {0.5}
    assert sweep.test_scorings == 2

    (own_code / "lab_constants.py").write_text("RATE = 1\n")
    sweep, ran = drive(config, out, score_constant)
    assert ran == [] and set(make_results_table(sweep).value) == {0.5}


@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("algos/baselines/user_knn.py", {"user-knn", "over-knn"}),
        ("algos/baselines/nais/network.py", {"nais", "hrl", "over-knn"}),
        ("algos/chrl/policy.py", {"hrl", "over-knn"}),
        ("algos/gridworld/model.py", set()),
        ("algos/registry.py", set()),
        ("reporting/page.py", set()),
        ("evaluation/ranking/metrics.py", {"popularity", "user-knn", "nais", "hrl", "over-knn"}),
    ],
)
def test_an_entrys_hash_covers_what_it_imports_and_the_scoring(demo, monkeypatch, file, changed):
    models = dict.fromkeys(["popularity", "user-knn", "nais", "hrl"])
    models["over-knn"] = {
        "model": "hrl",
        "settings": {"base": "user-knn", "joint_epochs": 0, "state": "recency"},
    }
    read = Path.read_bytes
    assert (PACKAGE / file).exists()

    def get_hashes(added):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda p: read(p) + added * (p == PACKAGE / file))
            return {(s.name, s.code) for s in plan_sweep({"models": models}, demo).studies}

    before = get_hashes(b"")
    assert get_hashes(b'# A comment.\n"A docstring."\n') == before
    assert {name for name, _ in get_hashes(b"EDITED = 1\n") - before} == changed


def test_a_policys_hash_covers_its_own_module(demo, monkeypatch):
    """The names of the policies `random` and `ppo` are also values of settings."""
    models = {"bandit": {}, "random": {}, "gridworld": {"settings": {"selection": "random"}}}
    config, read = {"models": models, "protocol": {"split": "interactive"}}, Path.read_bytes
    before = {(s.name, s.code) for s in plan_sweep(config, demo).studies}
    edited = {PACKAGE / f"algos/bandits/{name}.py" for name in ("bandit", "controls")}
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p) + b"EDITED = 1\n" * (p in edited))
    after = {(s.name, s.code) for s in plan_sweep(config, demo).studies}
    assert {name for name, _ in after - before} == {"bandit", "random"}


FACTORIES = """
def scaled(by):
    return lambda lists: by * lists.hits[:, 0]
def model(size):
    class Made(Toy):
        width = size
    return Made
halved, Small = scaled(0.5), model(1)
"""


def test_what_a_modules_function_made_is_imported_by_its_name(demo, own_code):
    with (own_code / "lab/model.py").open("a") as file:
        file.write(FACTORIES)
    config = {"models": ["lab.model:Small"], "objective": "lab.model:halved@1"}
    plan = plan_sweep(config, demo)
    assert list(plan.code) == ["lab.model"] and not plan.classes

    make = sys.modules["lab.model"].model
    with pytest.raises(InputError, match="Two different classes are both called"):
        plan_sweep({"models": {"a": {"model": make(1)}, "b": {"model": make(2)}}}, demo)


def test_episodes_depend_on_categories_and_own_rules_on_ids(demo):
    genres = Histories.from_lists([[n % 2] for n in range(demo.histories.n_items)], 2)
    logs = [demo, replace(demo, categories=genres), replace(demo, item_ids=demo.item_ids[::-1])]
    protocols = [{}, {"split": "interactive"}, {"split": "interactive", "response": "own:rule"}]
    digests = [{hash_data(log, make_protocol(**keys)) for log in logs} for keys in protocols]
    assert list(map(len, digests)) == [1, 2, 3]


def test_an_interactive_sweep_finds_its_log_again_for_users_scores(drive, demo, tmp_path):
    genres = Histories.from_lists([[n % 2] for n in range(demo.histories.n_items)], 2)
    log, config = replace(demo, categories=genres), {"models": ["random"], "seeds": 1}
    sweep, _ = drive(config, tmp_path / "out", score_constant, data=log, split="interactive")
    (trial,) = sweep.trials
    run = replace(trial.run, per_user={"length": np.array([3.0])})
    sweep = replace(sweep, trials=[replace(trial, run=run, users=np.array([1]))])
    export_user_scores(sweep, tmp_path / "users.csv", [log])
    assert list(pd.read_csv(tmp_path / "users.csv", dtype=str).user) == [demo.user_ids[1]]


def test_code_named_in_a_setting_is_hashed_too(own_code):
    settings = {"reward": ["lab.model:later"], "device": "cuda:0", "note": "no:such"}
    assert list(import_objects(settings)) == ["lab.model:later"]
    before = hash_entry_code(import_objects(settings))
    (own_code / "lab/__init__.py").write_text("import numpy\n")
    assert hash_entry_code(import_objects(settings)) != before


CELL = """
import functools
import numpy as np
from toy_models import Toy, ToyConfig
SCALE = 2
rounded = functools.partial(round, ndigits=4)
def helper(x):
    return rounded(np.sqrt(x) * SCALE)
class Mine(Toy):
    class Config(ToyConfig):
        size: int = 3
    @property
    def needs_ray(self):
        return False
    def score(self, histories):
        return [helper(row) for row in super().score(histories)]
"""


def test_a_notebooks_class_is_hashed_by_what_it_does(demo):
    def hash_cell(cell):
        exec(cell, scope := {"__name__": "__main__"})
        return plan_sweep({"models": [scope["Mine"]]}, demo).studies[0].code

    remarked = CELL.replace("helper(x):", 'helper(x):\n    "Why."\n    # How.')
    assert hash_cell(CELL) == hash_cell(CELL) == hash_cell(remarked)
    edits = [("SCALE = 2", "SCALE = 3"), ("sqrt", "exp"), ("False", "True"), ("row)", "-row)")]
    edits.append(("ndigits=4", "ndigits=5"))
    assert len({hash_cell(CELL), *(hash_cell(CELL.replace(*edit)) for edit in edits)}) == 6


def test_a_notebooks_class_may_have_annotations_that_only_a_type_checker_resolves(demo):
    annotated = "    weights: Tensor\n    def project(self, rows: Tensor) -> Tensor: return rows\n"
    exec(CELL + annotated, scope := {"__name__": "__main__"})
    plan = plan_sweep({"models": [scope["Mine"]]}, demo)
    [shipped] = cloudpickle.loads(cloudpickle.dumps(plan.classes)).values()
    assert shipped.project.__annotations__ == {"rows": "Tensor", "return": "Tensor"}


@pytest.mark.parametrize(
    "protocol",
    [{}, {"split": "interactive"}, {"split": "interactive", "turn_reward": "numpy:ones_like"}],
)
def test_a_sweep_prints_the_hash_that_evaluate_prints(protocol):
    plan = plan_sweep({"protocol": protocol, "models": ["popularity"], "items": "bundled"}, "demo")
    assert plan.records[0].data_hash == load_data("demo", items="bundled").digest


@pytest.mark.parametrize(
    ("before", "inside"),
    [
        ("import lab.parts", "lab.parts.loss()"),
        ("", "from lab import model, parts"),
        ("", "from lab.parts import loss"),
        ("", "import no_such_module, lab_constants"),
    ],
)
def test_a_notebooks_class_is_hashed_with_the_modules_that_it_uses(own_code, before, inside):
    cell = f"import lab.model\n{before}\nclass Mine:\n    def fit(self):\n        {inside}\n"
    exec(cell, scope := {"__name__": "__main__"})
    first = hash_entry_code({"__main__:Mine": scope["Mine"]})
    assert hash_entry_code({"__main__:Mine": scope["Mine"]}) == first
    (own_code / "lab_constants.py").write_text("RATE = 2\n")
    assert hash_entry_code({"__main__:Mine": scope["Mine"]}) != first


def test_entries_and_data_sets_come_and_go(drive, demo, tmp_path):
    more = CONFIG | {"models": CONFIG["models"] | {"ease": {}}}
    other = load_data(demo.to_frame().iloc[1:])
    first, _ = drive(CONFIG, tmp_path, score_constant)
    assert {key.model for key in drive(more, tmp_path, score_constant)[1]} == {"ease"}
    whole, ran = drive(more, tmp_path, score_constant, data=[other, demo])
    assert {key.digest for key in ran} == {other.digest} and not (tmp_path / "earlier").exists()
    assert whole.test_scorings == 1

    fewer, ran = drive(CONFIG, tmp_path, score_constant)
    assert ran == [] and make_results_table(fewer).equals(make_results_table(first))
    assert pd.read_parquet(tmp_path / "earlier/results-1.parquet").equals(make_results_table(whole))
    assert drive(more, tmp_path, score_constant, data=[other, demo])[1] == []


def test_a_second_holder_is_refused(demo, tmp_path):
    plan = plan_sweep(CONFIG, demo)
    with lock_directory(tmp_path, plan), pytest.raises(InputError, match="Another process"):
        lock_directory(tmp_path, plan).__enter__()


def test_someone_elses_files_are_not_overwritten(drive, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"would overwrite its report\.html"):
        drive(CONFIG, tmp_path, score_constant)
    assert read_contents(tmp_path) == {tmp_path / "report.html": b"mine"}


def test_the_directory_is_private_and_says_where_the_data_is(drive, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo.to_frame().to_csv("loans.csv", index=False)
    Path("staff.txt").write_text(f"{demo.user_ids[0]}\n")
    sweep, _ = drive(
        CONFIG, Path("out"), score_constant, data="loans.csv", read={"leave_out": "staff.txt"}
    )
    assert Path("out").stat().st_mode & 0o777 == 0o700
    assert "staff" not in json.dumps(sweep.config)
    monkeypatch.chdir("/")
    (record,) = sweep.data
    assert load_data(record.source, record.reading).digest == record.digest != demo.digest


def test_the_default_directory_is_one_that_can_be_resumed(drive, demo, tmp_path, monkeypatch):
    def get_directory(data=demo, **settings):
        return find_default_directory(plan_sweep(CONFIG, data, settings=settings))

    monkeypatch.chdir(tmp_path)
    drive(CONFIG, get_directory(), score_constant)
    assert get_directory().name.startswith("sweep-demo-")
    assert get_directory(seeds=5) == get_directory(models="t,ease") == get_directory()
    others = {
        get_directory(noise=1),
        get_directory(seeds=2),
        get_directory(demo.to_frame().iloc[1:]),
    }
    assert len(others | {get_directory()}) == 4


def test_a_directory_that_cannot_be_read_says_why(drive, tmp_path):
    with pytest.raises(InputError, match="not a sweep's directory"):
        open_sweep(tmp_path)
    drive(CONFIG, tmp_path, score_constant)
    whole = (tmp_path / "trials.sqlite").read_bytes()
    for damaged in (b"rubbish" * 100, whole[:5000], whole[:4096] + b"x" * (len(whole) - 4096)):
        (tmp_path / "trials.sqlite").write_bytes(damaged)
        with pytest.raises(InputError, match=r"trials\.sqlite is damaged"):
            open_sweep(tmp_path)
        with pytest.raises(InputError, match=r"trials\.sqlite is damaged"):
            tune(CONFIG, out=tmp_path)
        assert (tmp_path / "trials.sqlite").read_bytes() == damaged
    (tmp_path / "sweep.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="newer recsweep"):
        open_sweep(tmp_path)
