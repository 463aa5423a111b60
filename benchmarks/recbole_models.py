"""RecBole's models, set to do the same work as ours."""

import peers
from inputs import read_fold
from measure import Cost
from settings import get_quick_settings
from steps import record

from recsweep.algos.registry import build_model


def time_recbole(subject, directory):
    """RecBole makes an empty training pass for the closed-form models, which is left out."""
    (name, settings), fold = get_quick_settings(subject), read_fold(directory)
    our_config = build_model(name, settings).config
    closed_form = {"train_batches": 0, "rank_batches": 12}
    if name == "fism":
        sampling = {"distribution": "uniform", "sample_num": our_config.negatives}
        config = {"embedding_size": our_config.embedding_size, "learner": "adagrad"}
        config |= {"train_neg_sample_args": sampling, "eval_batch_size": 2**16}
        config["train_batch_size"] = 256 * (1 + our_config.negatives)
        peer = peers.time_recbole(fold, "FISM", config, train_batches=4, rank_batches=2)
    elif name == "lightgcn":
        config = {"embedding_size": our_config.embedding_size, "n_layers": our_config.layers}
        config["train_batch_size"] = our_config.batch_size or -(-len(fold.train.items) // 8)
        peer = peers.time_recbole(fold, "LightGCN", config, train_batches=2, rank_batches=12)
    elif name == "ease":
        peer = peers.time_recbole(
            fold, "EASE", {"reg_weight": our_config.regularization}, **closed_form
        )
    else:
        config = {"k": our_config.neighbours, "knn_method": name.removesuffix("-knn")}
        peer = peers.time_recbole(fold, "ItemKNN", config, **closed_form)
    fields = {"sample": "batches"} if peer["estimated"] else {}
    fit, rank = (
        Cost(seconds, seconds, peer["peak_mb"])
        for seconds in (peer["build"] + peer["epoch"], peer["rank"])
    )
    record("fit", fit, **(fields if peer["epoch"] else {}))
    record("full ranking", rank, score=peer.get("hr@10"), **fields)
