"""Whole commands, start-up and reading included."""

import json
import tempfile
from pathlib import Path

from measure import run_recsweep
from settings import QUIT_RULE, get_quick_settings
from steps import record, time_command


def time_help():
    record("--help", time_command(lambda: run_recsweep("--help")))


def time_evaluate(name, directory):
    record("evaluate", run_recsweep("evaluate", *_make_fit_options(name, directory)))


def time_interactive(name, directory):
    arguments = (*_make_fit_options(name, directory), "--split", "interactive", "--quit", QUIT_RULE)
    record("evaluate, interactive", run_recsweep("evaluate", *arguments))


def time_commands(name, directory):
    time_evaluate(name, directory)
    fit_options = _make_fit_options(name, directory)
    record("evaluate, sampled", run_recsweep("evaluate", *fit_options, "--ranking", "sampled"))
    with tempfile.TemporaryDirectory() as temp_dir:
        model, lists = Path(temp_dir, "model"), Path(temp_dir, "lists.csv")
        record("fit", run_recsweep("fit", *fit_options, "--out", model))
        cost = time_command(lambda: run_recsweep("recommend", model, "--user", 1, "--json"))
        record("recommend", cost)
        liked = cost.parse_json()["items"][0]["item"]
        record("feedback", run_recsweep("feedback", model, "--user", 1, "--liked", liked))
        record("recommend --all", run_recsweep("recommend", model, "--all", "--out", lists))


def _make_fit_options(name, directory):
    model, settings = get_quick_settings(name)
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    return model, "--data", Path(directory, "log.csv"), "--threads", 1, "--device", "cpu", *options
