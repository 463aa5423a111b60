"""The report of a sweep that really ran."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import recsweep
from recsweep.cli.app import app


def make_card_log():
    log = recsweep.load_data("demo").to_frame()
    return log.assign(user="card-" + log["user"])


@pytest.fixture(scope="module")
def swept(ray_running, tmp_path_factory):
    directory = tmp_path_factory.mktemp("real") / "sweep"
    config = {"protocol": {"split": "cold-start"}, "models": ["popularity", "item-knn"]}
    return directory, recsweep.tune(config, make_card_log(), out=directory, seeds=3, cpus=1)


def test_the_command_rebuilds_the_same_report(swept):
    directory, _ = swept
    page = directory / "report.html"
    first = page.read_bytes()
    page.unlink()
    done = CliRunner().invoke(app, ["report", str(directory)])
    assert done.exit_code == 0
    assert "item-knn won: it beats popularity" in done.output
    assert page.read_bytes() == first


def test_the_tables_agree_with_the_results(swept):
    directory, results = swept
    tested = results.query("split == 'test' and metric == 'precision@30'")
    seeds = tested.pivot(index="seed", columns="model", values="value")
    table = pd.read_csv(directory / "tables" / "results.csv", index_col="model")
    assert table["mean"].to_dict() == pytest.approx(seeds.mean().to_dict())
    (compared,) = pd.read_csv(directory / "tables" / "comparisons.csv").itertuples()
    differences = seeds["popularity"] - seeds["item-knn"]
    assert compared.difference == pytest.approx(differences.mean())
    assert compared.se_seeds == pytest.approx(differences.std() / np.sqrt(3))


def test_no_file_of_the_report_holds_a_user_id(swept):
    directory, _ = swept
    files = [directory / "report.html", *directory.glob("tables/*"), *directory.glob("figures/*")]
    assert len(files) > 10
    assert not [path for path in files if b"card-" in path.read_bytes()]


def test_scores_for_each_user_are_exported_on_request_with_their_ids(swept, tmp_path):
    directory, results = swept
    with pytest.raises(recsweep.InputError, match="Give it with --data"):
        recsweep.report(directory, export_scores=tmp_path / "scores.csv")
    recsweep.report(directory, export_scores=tmp_path / "scores.csv", data=[make_card_log()])
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores.user.str.startswith("card-").all()
    tested = results.query("split == 'test' and metric == 'precision@30'")
    means = scores.groupby(["entry", "seed"])["precision@30"].mean()
    assert means.to_dict() == pytest.approx(tested.set_index(["entry", "seed"]).value.to_dict())


def test_a_directory_without_a_sweep_is_refused_and_left_alone(tmp_path):
    with pytest.raises(recsweep.InputError, match="not a sweep's directory"):
        recsweep.report(tmp_path)
    assert not list(tmp_path.iterdir())
