import json
import subprocess
import sys

import pandas as pd
import pytest
from synthetic_logs import make_log, make_random_rows

import recsweep
from recsweep.algos.baselines.popularity import Popularity
from recsweep.cli.app import main


def run_command(capsys, words):
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", *words.split()])
    return stop.value.code, *capsys.readouterr()


def test_a_dataframe_goes_in_and_a_labelled_one_comes_out():
    # Both targets are the only items that their users lack.
    loans = pd.DataFrame({"user": [*"aaaabbbb"], "item": [*"xwzyzyxw"]})
    scores = recsweep.evaluate("popularity", loans, seeds=2)
    assert scores.value.tolist() == [1] * 8
    assert set(scores.seed) == {0, 1} and set(scores.split) == {"test"}
    assert set(scores.protocol) == {"leave-one-out, full ranking, with refit"}
    assert set(scores.data_hash) == {recsweep.load_data(loans).digest}


def test_json_is_alone_on_standard_output_and_an_unseeded_model_is_fitted_once(capsys):
    code, out, err = run_command(
        capsys, "odd_models:Verbose --data demo --seeds 3 --threads 1 --json"
    )
    document = json.loads(out)
    ndcg = document["metrics"]["ndcg@10"]
    assert code == 0 and err.count("fitting with 1 threads") == 1
    assert ndcg["values"] == pytest.approx([ndcg["mean"]] * 3) and ndcg["sd"] == 0
    assert document["seconds"].keys() == {"fit", "evaluate"}
    assert (document["threads"], document["device"], document["part"]) == (1, "cpu", "test")
    assert "generated" in document["data"] and "generated" in document["notes"][0]


def test_a_failed_seed_is_shown_and_counts_as_zero(capsys):
    good = recsweep.evaluate("popularity", "demo").attrs["metrics"]["hr@10"]["mean"]
    scores = recsweep.evaluate("odd_models:OddSeedsDiverge", "demo", seeds=4)
    assert scores.query("metric == 'hr@10'").status.tolist() == ["ok", "failed"] * 2
    hr = scores.attrs["metrics"]["hr@10"]
    assert hr["values"] == [good, 0, good, 0]
    assert (hr["mean"], hr["worst"], hr["collapse_rate"]) == (good / 2, 0, 0.5)
    code, out, err = run_command(capsys, "odd_models:OddSeedsDiverge --data demo --seeds 2")
    assert code == 1 and "50%" in out and "Seed 1 failed" in err


def test_cold_start_has_a_split_for_each_seed_and_measures_the_lists():
    metrics = recsweep.evaluate("popularity", "demo", split="cold-start", seeds=2).attrs["metrics"]
    assert {"precision@30", "recall@30", "coverage@30", "novelty@30"} <= metrics.keys()
    assert metrics["precision@30"]["sd"] > 0


def test_the_table_names_its_protocol_and_breaks_the_time_split_down(capsys):
    _, out, err = run_command(capsys, "ease --data demo --split time --part validation")
    assert "time, full ranking, with refit; validation data" in out and "history 2-3" in out
    assert recsweep.load_data("demo").digest in out and "The validation period runs" in err


def test_settings_reach_the_model(capsys):
    documents = [
        json.loads(run_command(capsys, f"ease --data demo --json {extra}")[1])
        for extra in ("", "--set regularization=1e1 --set recency_decay=0.5")
    ]
    assert documents[1]["settings"] == {"regularization": 10, "recency_decay": 0.5}
    assert documents[0]["metrics"] != documents[1]["metrics"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eas", "Did you mean 'ease'"),
        ("ease --set regularisation=1", "Did you mean 'regularization'"),
        ("ease --set recency_decay=2", "recency_decay: Input should be less"),
        ("ease --set recency_decay", "KEY=VALUE"),
        ("ease --set regularization=2024-13-45", "can't read the value"),
        ("ease --set regularization=1e-9", "lost in rounding"),
        ("ease --split random", "'random' is not a split"),
        ("ease --split time --ranking sampled", "sampled ranking needs one target"),
        ("ease --split cold-start --ranking sampled", "sampled ranking needs one target"),
        ("ease --cutoff 2024-01-01", "cutoff belongs to the time split"),
        ("ease --split time --cutoff 1/2/2024", "cutoff: "),
        ("ease --split time --cutoff 20240101", "cutoff: "),
        ("ease --metrics ndgc@10", "Did you mean 'ndcg'"),
        ("ease --metrics hr", "needs a cut-off"),
        ("ease --metrics hr@0", "needs a cut-off"),
        ("ease --metrics gini@5000", "at most 1,000"),
        ("ease --metrics nowhere:f", "Can't import nowhere:f"),
        ("ease --metrics coverage@10 --ranking sampled", "needs full ranking"),
        ("ease --k-core 500", "500-core"),
        ("ease --export-lists lists.txt", "must end in"),
        ("ease --seeds 0", "seeds: "),
        ("ease --threads 0", "threads: "),
        ("ease --part train", "part: "),
        ("ease --device tpu", "device is auto, cpu, cuda"),
        ("fism --device cuda:99", "no device cuda:99"),
        ("odd_models:AlwaysDiverges --seeds 2", "failed with every seed. The model gave a NaN"),
    ],
)
def test_bad_input_gets_one_message(capsys, words, message):
    code, out, err = run_command(capsys, f"{words} --data demo")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_model_that_needs_neither_loads_no_torch_and_no_ray():
    script = (
        "import sys, recsweep; recsweep.evaluate('ease', 'demo');"
        "assert not {'torch', 'ray'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


class SecondSeedRaises(Popularity):
    seeded = True

    def fit(self, train, context):
        super().fit(train, context)
        {0: 0, 2: 0}[context.seed]


def test_any_error_of_one_seed_leaves_the_others_and_names_its_place():
    scores = recsweep.evaluate(SecondSeedRaises, "demo", seeds=3)
    assert scores.query("metric == 'hr@10'").status.tolist() == ["ok", "failed", "ok"]
    (failure,) = scores.attrs["failed"]
    assert failure["error"].startswith("KeyError: 1 (test_command.py, line ")


@pytest.mark.parametrize(
    ("lengths", "items", "label"),
    [((5, 6), 10, "1 + 5 sampled"), ((5, 8), 10, "1 + 3 to 5 sampled"), ((5, 8), 150, "1 + 99")],
)
def test_the_label_gives_the_number_of_negatives_that_were_sampled(lengths, items, label):
    log = make_log(make_random_rows(200, items, lengths), items)
    assert label in recsweep.evaluate("popularity", log, ranking="sampled").attrs["protocol"]
