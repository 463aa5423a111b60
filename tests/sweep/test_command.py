"""The command as users run it, from a directory with their own code."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from recsweep import InputError
from recsweep.sweep.storage.directory import open_sweep

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
CONFIG = """
seeds: 4
models:
  grid: {model: "algos.toy:Toy", settings: {pause: 0.1}, grid: {noise: [0, 5], fault: ["", nan]}}
  search: {model: "envs.toy:Toy", settings: {pause: 0.1}, search: {noise: {low: 0, high: 30}}}
"""


def start(directory, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "platform.tune", *arguments],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for_trials(process, directory, count):
    while process.poll() is None:
        with suppress(InputError):
            if len(trials := open_sweep(directory).trials) >= count:
                return trials
        time.sleep(0.2)
    raise AssertionError(process.communicate())


def test_a_sweep_survives_kills_of_its_driver_and_its_workers(tmp_path):
    for package in ("algos", "envs"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
        shutil.copy(ROOT / "tests/support/toy_models.py", tmp_path / package / "toy.py")
    (tmp_path / "s.yaml").write_text(CONFIG)
    command, directory = ["s.yaml", "--cpus", "2", "--out", "rough"], tmp_path / "rough"

    sweep = start(tmp_path, *command)
    wait_for_trials(sweep, directory, 3)
    for child in psutil.Process(sweep.pid).children(recursive=True):
        with suppress(psutil.Error):
            if child.name().startswith(("ray::Implicit", "ray::Stage")):
                child.kill()
    early = wait_for_trials(sweep, directory, 18)
    sweep.kill()
    assert "raylet" not in "".join(sweep.communicate())

    sweep = start(tmp_path, *command)
    wait_for_trials(sweep, directory, len(open_sweep(directory).trials) + 2)
    sweep.send_signal(signal.SIGINT)
    assert sweep.communicate()[1].endswith("the same command resumes.\n")
    assert sweep.returncode == 130

    for out in ("rough", "calm"):
        sweep = start(tmp_path, *command[:-1], out)
        printed, messages = sweep.communicate()
        assert sweep.returncode == 1 and "8 of 52 trials failed" in messages, messages
        assert f"Report: {out}/report.html" in printed
    rough, calm = (pd.read_parquet(tmp_path / out / "results.parquet") for out in ("rough", "calm"))
    assert rough.equals(calm)
    assert not rough.duplicated(["entry", "config", "seed", "metric"]).any()
    times = [trial.run.seconds for trial in open_sweep(directory).trials if trial.run]
    assert all(trial.run.seconds in times for trial in early)
    assert "FloatingPointError" in (tmp_path / "calm/ray.log").read_text()


def test_the_page_on_extending_works_as_written(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    (command,) = re.findall(r"^\$ (recsweep tune .*)", page, re.MULTILINE)
    program, *arguments = command.split()
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments, "--seeds", "1", "--cpus", "1"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Next: recsweep fit --from sweeps/mine-demo-" in done.stdout
    (directory,) = (tmp_path / "sweeps").iterdir()
    runs = {
        trial.entry: trial.run for trial in open_sweep(directory).trials if trial.part == "test"
    }
    assert runs["together"].metrics["ndcg@10"] > 0.1
    assert runs["same-words"].metrics["ndcg@10"] > 0.02  # at random, 0.005
    assert "Known targets" in done.stdout
    assert "with a catalogue" in (directory / "report.html").read_text()
    assert list(directory.glob("tables/by-target.*"))
    assert runs["short-history"].curves != runs["chrl"].curves
    assert runs["new-items"].curves != runs["gridworld"].curves
