"""NAIS training against RecBole's, and CHRL at the paper's settings, on one core."""

import peers
from measure import Cost, run_recsweep
from steps import measure_cost, record
from threadpoolctl import threadpool_info

from recsweep import FitContext, load_data
from recsweep.algos.registry import build_model
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.runtime.threads import limit_threads

RECBOLE_NAIS = {
    "algorithm": "prod",
    "embedding_size": 16,
    "weight_size": 16,
    "beta": 0.5,
    "learner": "adagrad",
    "train_neg_sample_args": {"distribution": "uniform", "sample_num": 4},
    "train_batch_size": 256 * 5,
}
PAPER = ("targets=last", "categories=1000")
PEER_BATCHES = 20


def time_epoch(path):
    """Every interaction a target, 4 negatives, 256 targets an update, on the same fold."""
    fold = make_fold(load_data(path), make_protocol(), "test")
    model = build_model("nais", {"epochs": 1})
    with limit_threads(1):
        model.fit(fold.train.take(slice(50)), FitContext())  # loads the compiled kernels
        with measure_cost() as cost:
            model.fit(fold.train, FitContext())
    kernels = {pool["architecture"] for pool in threadpool_info() if pool.get("architecture")}
    record("an epoch", cost, note=f"BLAS kernels: {', '.join(sorted(kernels))}")
    peer = peers.time_recbole(
        fold, "NAIS", RECBOLE_NAIS, train_batches=PEER_BATCHES, rank_batches=0
    )
    cost = Cost(peer["epoch"], peer["epoch"], peer["peak_mb"])
    record("an epoch", cost, who="RecBole", sample="batches")


def time_whole_run(path):
    settings = [word for setting in PAPER for word in ("--set", setting)]
    arguments = ("--data", path, "--ranking", "sampled", *settings)
    cost = run_recsweep("evaluate", "chrl", *arguments, "--threads", 1, "--json", threads=1)
    record("evaluate", cost, score=cost.parse_json()["metrics"]["hr@10"]["mean"])
